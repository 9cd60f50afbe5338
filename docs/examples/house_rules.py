from kernspec.declare import Claim, rule, trace


@rule("small-blocks")
def blocks_have_at_most_128_threads(run):
    """No kernel is launched with more than 128 threads a block."""
    for launch in run.events(trace.Launch):
        x, y, z = launch.block
        yield Claim(x * y * z <= 128, launch, "launches blocks of {n} threads", {"n": x * y * z})
