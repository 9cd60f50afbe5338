"""The command line. Results go to stdout, and progress and errors to stderr."""

import signal
import sys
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

app = typer.Typer(
    help="Proves invariants of GPU kernel dispatch against the real source.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

TARGET_HELP = "A folder with ggml in or below it, or a source archive of one."
Rules = Annotated[
    list[str] | None, typer.Option("--rule", metavar="RULE", help="Only this rule. Repeatable.")
]
Defines = Annotated[
    list[str] | None, typer.Option("-D", metavar="NAME=VALUE", help="A CMake option of the tree.")
]
Format = Annotated[Literal["text", "json"], typer.Option("--format")]


@app.command()
def check(
    target: Annotated[
        Path | None, typer.Argument(help=f"{TARGET_HELP} Left out: our own kernels.")
    ] = None,
    op: Annotated[
        list[str] | None, typer.Option("--op", metavar="OP", help="Only this op. Repeatable.")
    ] = None,
    rule: Rules = None,
    arch: Annotated[
        list[str] | None,
        typer.Option("--arch", metavar="ARCH", help="As in sm_89 or gfx1100. Repeatable."),
    ] = None,
    define: Defines = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="EXPR", help="Narrows the domain, as in 'hsk == 128 and nb <= 8'."),
    ] = None,
    scope: Annotated[Literal["host", "kernel"] | None, typer.Option()] = None,
    output: Format = "text",
    test_lines: Annotated[
        bool, typer.Option("--test-lines", help="Show each witness as test-backend-ops input.")
    ] = False,
) -> None:
    """Prove the rules for every input, or find inputs that break them."""
    from kernspec import checking, reports

    if scope == "kernel":
        fail("nothing was checked: every rule so far has host scope", NOTHING_CHECKED)
    conditions = where or []
    with progress_bars() as watcher:
        outcome = checking.check(
            target,
            ops=op or (),
            rules=rule or (),
            architectures=arch or (),
            options=assignments("-D", define),
            where=" and ".join(f"({each})" if conditions[1:] else each for each in conditions),
            watcher=watcher,
        )
    print(reports.as_json(outcome) if output == "json" else reports.as_text(outcome, test_lines))
    raise typer.Exit(outcome.status)


@app.command()
def explain(
    target: Annotated[Path, typer.Argument(help=TARGET_HELP)],
    arch: Annotated[str, typer.Option("--arch", metavar="ARCH", help="As in sm_89 or gfx1100.")],
    case: Annotated[
        list[str] | None, typer.Argument(help="As in 'FLASH_ATTN_EXT(hsk=128,kv=512,nb=1)'.")
    ] = None,
    cases: Annotated[Path | None, typer.Option(metavar="FILE", help="Cases, one a line.")] = None,
    rule: Rules = None,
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

    numbers = assignments("--machine", machine)
    for name, value in numbers.items():
        if not (value.isascii() and value.isdigit() and len(value) < 10):
            raise InputError(f"--machine {name}={value} is not a whole number")
    with progress_bars() as watcher:
        outcome = explaining.explain(
            target,
            [*(case or ()), *(read_cases(cases) if cases else ())],
            architecture=arch,
            rules=rule or (),
            options=assignments("-D", define),
            machine={name: int(value) for name, value in numbers.items()},
            environment=assignments("--env", env),
            watcher=watcher,
        )
    print(reports.as_json(outcome) if output == "json" else reports.as_text(outcome))
    raise typer.Exit(outcome.status)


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
        stages: dict[str, str] = {}

        def log(job: str, stage: str, share: float) -> None:
            if stages.get(job) != stage:
                stages[job] = stage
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
    from kernspec.reports import printable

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
