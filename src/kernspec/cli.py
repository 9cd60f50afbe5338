"""The command line. Results go to stdout, and progress and errors to stderr."""

import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import typer

from kernspec.spec.errors import InputError

BAD_INPUT, NOTHING_CHECKED, INTERRUPTED = 2, 3, 130
SECONDS_A_LINE = 10  # of a log, for a stage that counts

app = typer.Typer(
    help="Proves invariants of GPU kernel dispatch against the real source.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

TARGET_HELP = "A folder with ggml in or below it, a source archive of one, or file.py:name."
Rules = Annotated[
    list[str] | None, typer.Option("--rule", metavar="RULE", help="Only this rule. Repeatable.")
]
Scope = Annotated[
    Literal["host", "kernel", "both"] | None,
    typer.Option(help="Up to each launch, which is the default, or inside the kernels."),
]
Defines = Annotated[
    list[str] | None, typer.Option("-D", metavar="NAME=VALUE", help="A CMake option of the tree.")
]
Format = Annotated[Literal["text", "json"], typer.Option("--format")]


Ops = Annotated[
    list[str] | None, typer.Option("--op", metavar="OP", help="Only this op. Repeatable.")
]
Cards = Annotated[
    list[str] | None,
    typer.Option("--arch", metavar="ARCH", help="As in sm_89 or gfx1100. Repeatable."),
]
Conditions = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="EXPR", help="Narrows the domain, as in 'nb <= 8'."),
]
Seconds = Annotated[
    float | None,
    typer.Option("--time", min=0.1, help="Seconds for each op. Default: 20 if no op is named."),
]
RuleFiles = Annotated[
    list[Path] | None,
    typer.Option("--rules-from", metavar="FILE.py", help="Check its rules too. Repeatable."),
]
Model = Annotated[
    Path | None, typer.Option(metavar="FILE.gguf", help="Only attention, with this model's heads.")
]
SettingsFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="In place of the target's kernspec.toml.")
]


@app.command()
def check(
    target: Annotated[
        Path | None,
        typer.Argument(help=f"{TARGET_HELP} Left out: our own kernels, or . with --base."),
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="REV|PATH", help="Fail only for what is new since this.")
    ] = None,
    op: Ops = None,
    rule: Rules = None,
    arch: Cards = None,
    define: Defines = None,
    where: Conditions = None,
    model: Model = None,
    rules_from: RuleFiles = None,
    scope: Scope = None,
    seconds: Seconds = None,
    settings: SettingsFile = None,
    output: Annotated[
        Literal["text", "json", "github", "sarif", "junit"], typer.Option("--format")
    ] = "text",
    test_lines: Annotated[
        bool, typer.Option("--test-lines", help="Show each witness as test-backend-ops input.")
    ] = False,
) -> None:
    """Prove the rules for every input, or find inputs that break them."""
    from kernspec import checking, targets
    from kernspec.reports.formats import check_report

    target = Path() if target is None and base is not None else target
    with progress_bars() as watcher:
        outcome = checking.check(
            target,
            base=base,
            model=model,
            rule_files=rules_from or (),
            ops=op or (),
            rules=rule or (),
            architectures=arch or (),
            options=assignments("-D", define),
            where=targets.conjunction(*where or ()),
            scope=scope,
            seconds=seconds,
            settings=settings,
            watcher=watcher,
        )
    print(check_report(outcome, output, target, test_lines))
    raise typer.Exit(outcome.status)


@app.command()
def diff(
    base: Annotated[str, typer.Argument(help="A path, or a git revision.")],
    head: Annotated[str, typer.Argument(help="Likewise. `.` includes uncommitted changes.")],
    op: Ops = None,
    arch: Cards = None,
    define: Defines = None,
    where: Conditions = None,
    seconds: Seconds = None,
    settings: SettingsFile = None,
    output: Annotated[Literal["text", "json", "markdown"], typer.Option("--format")] = "text",
    test_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the examples for test-backend-ops --test-file."),
    ] = None,
) -> None:
    """Show which inputs a change reroutes, and prove that no others have changed."""
    from kernspec import diffing, targets
    from kernspec.reports.formats import difference_report, write_test_file

    with progress_bars() as watcher:
        outcome = diffing.diff(
            base,
            head,
            ops=op or (),
            architectures=arch or (),
            options=assignments("-D", define),
            where=targets.conjunction(*where or ()),
            seconds=seconds,
            settings=settings,
            watcher=watcher,
        )
    print(difference_report(outcome, output))
    if test_file:
        write_test_file(outcome, test_file)
    raise typer.Exit(outcome.status)


@app.command()
def explain(
    target: Annotated[Path, typer.Argument(help=TARGET_HELP)],
    arch: Annotated[str, typer.Option("--arch", metavar="ARCH", help="As in sm_89 or gfx1100.")],
    case: Annotated[
        list[str] | None, typer.Argument(help="As in 'FLASH_ATTN_EXT(hsk=128,kv=512,nb=1)'.")
    ] = None,
    cases: Annotated[Path | None, typer.Option(metavar="FILE", help="Cases, one a line.")] = None,
    model: Model = None,
    context: Annotated[
        int | None, typer.Option(min=1, help="Keys, with --model. Default: the model's own.")
    ] = None,
    rule: Rules = None,
    scope: Scope = None,
    define: Defines = None,
    machine: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=NUMBER", help="As in multiprocessors=132 or occupancy=2."),
    ] = None,
    env: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="An environment variable.")
    ] = None,
    output: Format = "text",
) -> None:
    """Show the route, scratch and launches of cases, and the rules that they break."""
    from kernspec import explaining, reports
    from kernspec.case_files import read_cases
    from kernspec.reports.text import as_text, cache_table

    numbers = assignments("--machine", machine)
    for name, value in numbers.items():
        if not (value.isascii() and value.isdigit() and len(value) < 10):
            raise InputError(f"--machine {name}={value} is not a whole number")
    with progress_bars() as watcher:
        outcome = explaining.explain(
            target,
            [*(case or ()), *(read_cases(cases) if cases else ())],
            architecture=arch,
            model=model,
            context=context,
            scope=scope,
            rules=rule or (),
            options=assignments("-D", define),
            machine={name: int(value) for name, value in numbers.items()},
            environment=assignments("--env", env),
            watcher=watcher,
        )
    text = cache_table(outcome) if model else as_text(outcome)
    print(reports.as_json(outcome) if output == "json" else text)
    raise typer.Exit(outcome.status)


@app.command()
def resources(
    arch: Annotated[
        list[str], typer.Option("--arch", metavar="ARCH", help="As in gfx1100. Repeatable.")
    ],
    target: Annotated[
        Path | None, typer.Argument(help=f"{TARGET_HELP} Left out: our own kernels.")
    ] = None,
    case: Annotated[
        list[str] | None,
        typer.Option("--case", metavar="CASE", help="The kernels of this case. Repeatable."),
    ] = None,
    cases: Annotated[Path | None, typer.Option(metavar="FILE", help="Cases, one a line.")] = None,
    op: Annotated[
        list[str] | None,
        typer.Option("--op", metavar="OP", help="All that this op may launch. Repeatable."),
    ] = None,
    where: Conditions = None,
    define: Defines = None,
    output: Format = "text",
) -> None:
    """Compile kernels for AMD cards, and show their registers, spills and occupancy."""
    from kernspec import measuring, reports, targets
    from kernspec.case_files import read_cases
    from kernspec.reports.text import resource_table

    with progress_bars() as watcher:
        outcome = measuring.resources(
            target,
            architectures=arch,
            cases=[*(case or ()), *(read_cases(cases) if cases else ())],
            ops=op or (),
            where=targets.conjunction(*where or ()),
            options=assignments("-D", define),
            watcher=watcher,
        )
    print(reports.as_json(outcome) if output == "json" else resource_table(outcome))
    raise typer.Exit(outcome.status)


@app.command()
def fuzz(
    target: Annotated[
        Path | None,
        typer.Argument(help="file.py:name, or the tree of --ggml-lib. Left out: our own kernels."),
    ] = None,
    backend: Annotated[
        str | None, typer.Option(metavar="cuda|hip|cpu", help="Or a ggml device, as in Vulkan0.")
    ] = None,
    ggml_lib: Annotated[Path | None, typer.Option(metavar="DIR", help="A built ggml.")] = None,
    seconds: Annotated[
        float | None,
        typer.Option("--time", min=0.1, max=1e9, help="Seconds to search. Default: 60."),
    ] = None,
    cases: Annotated[int | None, typer.Option(min=1, help="End after so many cases.")] = None,
    findings: Annotated[int | None, typer.Option(min=1, help="End after so many findings.")] = None,
    shrink: Annotated[float, typer.Option(min=0, help="Seconds to shrink each finding.")] = 60,
    seed: Annotated[int | None, typer.Option(min=0, help="Default: a new one.")] = None,
    op: Ops = None,
    arch: Cards = None,
    define: Defines = None,
    where: Conditions = None,
    campaign: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the campaign here, or resume it.")
    ] = None,
    plan: Annotated[Path | None, typer.Option(metavar="FILE", help="From --save-plan.")] = None,
    save_plan: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only write the solver's cases for --arch.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, max=256, help="Default: one a core.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler.")
    ] = None,
    sanitizer: Annotated[
        Literal["memcheck", "racecheck", "initcheck", "synccheck"] | None,
        typer.Option(help="Run under this tool of compute-sanitizer."),
    ] = None,
    replay: Annotated[str | None, typer.Option(metavar="CASE", help="Run only this.")] = None,
    output: Annotated[Literal["text", "json", "junit"], typer.Option("--format")] = "text",
) -> None:
    """Run kernels on many cases against a float64 reference, and shrink what fails."""
    from kernspec import targets
    from kernspec.fuzzing import running
    from kernspec.reports.campaigns import campaign_report

    options = assignments("-D", define)
    with progress_bars() as watcher:
        if save_plan:
            running.save_plan(save_plan, target, op or (), arch or (), options, watcher)
            return
        outcome = running.fuzz(
            target,
            backend=backend,
            ggml_lib=ggml_lib,
            ops=op or (),
            architectures=arch or (),
            options=options,
            where=targets.conjunction(*where or ()),
            seconds=seconds,
            cases=cases,
            findings=findings,
            shrinking=shrink,
            seed=seed,
            plan=plan,
            folder=campaign,
            workers=workers,
            cluster=cluster,
            sanitizer=sanitizer,
            replay=replay,
            watcher=watcher,
        )
    print(campaign_report(outcome, output))
    if outcome.error:
        raise InputError(outcome.error)
    raise typer.Exit(outcome.status)


@app.command()
def docs(
    folder: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="For the site.")],
    target: Annotated[
        Path | None, typer.Argument(help=f"{TARGET_HELP} Left out: our own kernels.")
    ] = None,
    op: Ops = None,
    arch: Cards = None,
    define: Defines = None,
    where: Conditions = None,
    model: Model = None,
    rules_from: RuleFiles = None,
) -> None:
    """Write a site of the rules, formats and ops, and of what the target does with them."""
    from kernspec import targets
    from kernspec.site import building

    with progress_bars() as watcher:
        index = building.docs(
            target,
            folder,
            ops=op or (),
            architectures=arch or (),
            options=assignments("-D", define),
            where=targets.conjunction(*where or ()),
            model=model,
            rule_files=rules_from or (),
            watcher=watcher,
        )
    print(index)


@app.command()
def bench(
    ggml_lib: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A built ggml, to time beside ours.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the sampled shapes and the data.")] = 0,
    only: Annotated[
        str, typer.Option(metavar="WORDS", help="Only shapes with these, as in 'q4_0 nb=1'.")
    ] = "",
    output: Format = "text",
) -> None:
    """Time our kernels on this machine's GPU, and check every timed result."""
    if find_spec("cupy") is None:
        raise InputError("bench needs a GPU and CuPy: install kernspec[cuda13] or kernspec[cuda12]")
    from kernspec import reports
    from kernspec.benchmark import running, table

    with progress_bars() as watcher:
        outcome = running.bench(ggml_lib, seed=seed, only=only, progress=partial(watcher, "bench"))
    print(reports.as_json(outcome) if output == "json" else table.as_markdown(outcome))
    raise typer.Exit(outcome.status)


def assignments(option: str, given: list[str] | None) -> dict[str, str]:
    for each in given or ():
        if "=" not in each[1:]:
            raise InputError(f"{option} {each} is not of the form NAME=VALUE")
    return {name: value for name, _, value in (each.partition("=") for each in given or ())}


@contextmanager
def progress_bars() -> Iterator[Callable[[str, str, float], None]]:
    """Bars on a terminal; elsewhere a line for each stage."""
    if not sys.stderr.isatty():
        stages: dict[str, tuple[str, float]] = {}

        def log(job: str, stage: str, share: float) -> None:
            last, when = stages.get(job, ("", 0.0))
            is_count = stage[:1].isdigit() and last[:1].isdigit()
            if stage != last and not (is_count and time.monotonic() < when + SECONDS_A_LINE):
                stages[job] = stage, time.monotonic()
                print(f"{job}: {stage}", file=sys.stderr, flush=True)

        yield log
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TextColumn

    columns = TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[stage]}")
    # Workers are forked, so there must be no thread that draws.
    with Progress(
        *columns, console=Console(stderr=True), transient=True, auto_refresh=False
    ) as bars:
        tasks: dict[str, TaskID] = {}

        def draw(job: str, stage: str, share: float) -> None:
            if job not in tasks:
                tasks[job] = bars.add_task(job, total=1, stage=stage)
            bars.update(tasks[job], completed=share, stage=stage, refresh=True)

        yield draw


def fail(message: str, status: int) -> None:
    from kernspec.reports.text import printable

    print(f"kernspec: {printable(message)}", file=sys.stderr)
    sys.exit(status)


def main() -> None:
    signal.signal(signal.SIGINT, lambda *_: fail("interrupted", INTERRUPTED))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except InputError as error:
        fail(str(error), BAD_INPUT)
    except Exception as error:
        from kernspec.impl.cache import saved_fault

        saved = saved_fault("".join(traceback.format_exception(error)))
        fail(
            f"nothing was checked: kernspec failed. Please report it with {saved}", NOTHING_CHECKED
        )
