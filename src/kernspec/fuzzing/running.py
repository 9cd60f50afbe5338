"""`fuzz`: starts or resumes a campaign, replays one case, or writes a plan."""

import os
import secrets
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from attrs import asdict, evolve

from kernspec.fuzzing import plans as planning
from kernspec.fuzzing.campaign import Limits, Supervisor, saved_for
from kernspec.fuzzing.cluster import remote_lanes
from kernspec.fuzzing.domain import EXPERTS, Machine, domains_for
from kernspec.fuzzing.folder import Folder
from kernspec.fuzzing.lanes import Lane, Runs
from kernspec.fuzzing.protocol import Single
from kernspec.fuzzing.results import Campaign, Coverage, Setup
from kernspec.impl import cache
from kernspec.impl.workers import Watcher
from kernspec.proofs.cases import op_of
from kernspec.reports.formats import write
from kernspec.spec.architectures import ARCHITECTURES
from kernspec.spec.errors import InputError, known
from kernspec.targets import cards_named, is_python, open_target, request_options

PathName = str | os.PathLike[str]
DEFAULT_SECONDS = 60.0
MOST_WORKERS = 16  # by default; each holds a context on the card
PLANNED_IN_A_TREE = ("FLASH_ATTN_EXT",)


def fuzz(
    target: PathName | None = None,
    *,
    backend: str | None = None,
    ggml_lib: PathName | None = None,
    ops: Iterable[str] = (),
    architectures: Iterable[str] = (),
    options: Mapping[str, str] | None = None,
    where: str = "",
    seconds: float | None = None,
    cases: int | None = None,
    findings: int | None = None,
    shrinking: float = DEFAULT_SECONDS,
    seed: int | None = None,
    plan: PathName | None = None,
    folder: PathName | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    sanitizer: str | None = None,
    replay: str | None = None,
    watcher: Watcher = lambda *_: None,
) -> Campaign:
    """Fuzzes our kernels, a Python dispatcher's, or the build `ggml_lib` of the tree `target`.

    It ends after so many `seconds`, `cases` or `findings`. A `folder` that holds a campaign is
    resumed. With `replay`, only that case is run. Raises `InputError` for bad input.
    """
    is_tree = target is not None and not is_python(target)
    if is_tree and ggml_lib is None:
        raise InputError(f"fuzzing {target} needs --ggml-lib, the folder that it was built in")
    if ggml_lib and target is not None and not is_tree:
        raise InputError("--ggml-lib runs a ggml, and TARGET names a Python dispatcher: give one")
    setup = Setup(
        None if target is None or is_tree else str(Path(target).absolute()),
        None if ggml_lib is None else str(Path(ggml_lib).resolve()),
        *(backend, tuple(ops), tuple(architectures), where, seed or 0, sanitizer),
    )
    if replay is not None:
        return replayed(setup, replay)
    given = None if plan is None else planning.read_plans(Path(plan))
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    home = Folder(cache.root() / "campaigns" / name if folder is None else Path(folder))
    with closing(home.journal), ExitStack() as held:
        setup = resumed(home, setup, seed)
        lanes = held.enter_context(lanes_for(setup, workers, cluster))
        machine = lanes[0].machine()
        budget = seconds or (DEFAULT_SECONDS if cases is None else 1e9)
        limits = Limits(budget, cases or sys.maxsize, findings or sys.maxsize, shrinking)
        supervisor = Supervisor(setup, machine, home, limits)
        home.save_setup(setup)
        if (plans := home.plans()) is None:
            plans = given or plans_for(setup, target, machine, options, supervisor.domains, watcher)
            home.save_plans(plans)
        for lane in lanes:
            lane.follow(plans)
        began, error = time.monotonic(), None
        try:
            supervisor.run(lanes, partial(watcher, "fuzz"))
        finally:
            with supervisor.lock:
                supervisor.stopping.set()
        for failure in supervisor.errors[:1]:
            if not isinstance(failure, InputError):
                raise failure
            error = str(failure)
        return Campaign(
            *(machine.name, setup.seed, supervisor.total.cases, supervisor.total.skipped),
            round(time.monotonic() - began, 1),
            supervisor.coverage(plans),
            tuple(each.finding for each in supervisor.saved.values()),
            *(str(home.path), tuple(notes_on(machine, plans)), error),
        )


def resumed(home: Folder, asked: Setup, seed: int | None) -> Setup:
    """What is left out is taken from the folder."""
    if (earlier := home.setup()) is None:
        return evolve(asked, seed=secrets.randbelow(10**6) if seed is None else seed)
    for name, value in asdict(asked, recurse=False).items():
        is_given = seed is not None if name == "seed" else bool(value)
        if is_given and value != (old := getattr(earlier, name)):
            raise InputError(f"the campaign in {home.path} has {name} {old!r}: name a new folder")
    return earlier


@contextmanager
def lanes_for(setup: Setup, workers: int | None, cluster: str | None) -> Iterator[list[Runs]]:
    if cluster:
        with remote_lanes(cluster, setup) as remote:
            yield remote
        return
    cores = min(len(os.sched_getaffinity(0)), MOST_WORKERS)
    with ExitStack() as held:
        count = workers or cores
        yield [held.enter_context(closing(Lane(setup, cores // 4))) for _ in range(count)]


def plans_for(
    setup: Setup,
    target: PathName | None,
    machine: Machine,
    options: Mapping[str, str] | None,
    ops: Iterable[str],
    watcher: Watcher,
) -> planning.Plans:
    if setup.ggml_lib is None:
        if find_spec("z3") is None:
            return {}
        return planning.solved(open_target(setup.dispatcher), list(ops), machine.cards, {}, watcher)
    cards = tuple(each for each in machine.cards if each.name in ARCHITECTURES)
    if target is None or not cards:
        return {}
    wanted = [op for op in ops if op in PLANNED_IN_A_TREE]
    built_with = request_options(target, options)
    return planning.solved(open_target(target), wanted, cards, built_with, watcher)


def save_plan(
    path: Path,
    target: PathName | None,
    ops: Iterable[str],
    architectures: Iterable[str],
    options: Mapping[str, str],
    watcher: Watcher,
) -> planning.Plans:
    if not (names := list(architectures)):
        raise InputError("--save-plan needs --arch: the card that the plan will run on")
    opened = open_target(target)
    offered = list(opened.ops) if target is None or is_python(target) else PLANNED_IN_A_TREE
    wanted = [known("op that can be planned", op, offered) for op in ops] or offered
    built_with = request_options(target, options)
    plans = planning.solved(opened, wanted, cards_named(names), built_with, watcher)
    write(path, planning.as_text(plans), "w")
    return plans


def notes_on(machine: Machine, plans: planning.Plans) -> Iterator[str]:
    cards = {card.name for card in machine.cards}
    if not any(case.arch in cards for plan in plans.values() for case in plan.cases):
        yield "No plan has cases for this card, so all cases were random."
    if not machine.sees_launches:
        yield "Launches were not observed, which takes CUDA and CUPTI, so coverage is by op."


def replayed(setup: Setup, case: str) -> Campaign:
    op, began = "MUL_MAT" if op_of(case) == EXPERTS else op_of(case), time.monotonic()
    setup = evolve(setup, ops=(op,))
    with closing(Lane(setup)) as lane:
        domain = domains_for(setup, machine := lane.machine())[op]
        point = domain.point(case, 0)
        for holds, why in domain.plain.conditions(domain.plain.concrete(point)):
            if not holds:
                raise InputError(f"{case} is not a valid input: {why}")
        tally = lane.run(Single(op, point))
    line = tally.test_file_line
    found = (saved_for(setup, domain, f, False, line).finding for f in tally.failures.values())
    coverage = Coverage(dict(tally.routes), len(tally.kernels))
    notes = () if tally.cases else ("The subject refuses this case, or it is too large to run.",)
    seconds = round(time.monotonic() - began, 1)
    return Campaign(
        machine.name, point["seed"], tally.cases, 0, seconds, coverage, tuple(found), None, notes
    )
