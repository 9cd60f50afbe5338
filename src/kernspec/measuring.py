"""`resources`: the registers, spills and occupancy of what a target launches on AMD cards."""

import os
from collections.abc import Iterable, Mapping
from functools import partial

from kernspec.impl import clang
from kernspec.impl.workers import Progress, Watcher, run_all
from kernspec.proofs.cases import fields_of, op_of
from kernspec.proofs.results import NO_DEVICE_CODE, Resources
from kernspec.spec.architectures import Architecture, architecture_named
from kernspec.spec.errors import InputError, known
from kernspec.spec.rules import RULES
from kernspec.targets import Named, open_target, ops_for, request_options


def resources(
    target: Named = None,
    *,
    architectures: Iterable[str],
    cases: Iterable[str] = (),
    ops: Iterable[str] = (),
    where: str = "",
    options: Mapping[str, str] | None = None,
    watcher: Watcher = lambda *_: None,
) -> Resources:
    """Compiles the kernels that `cases` launch, and all that `ops` may launch `where` it holds.

    It needs no GPU and no ROCm. Raises `InputError` for bad input.
    """
    cards = list(dict.fromkeys(map(architecture_named, architectures)))
    cases, ops = list(cases), list(ops)
    if not cards or any(each.vendor != "hip" for each in cards):
        raise InputError("resources needs AMD cards, such as gfx1100: only NVIDIA can assemble PTX")
    if not (cases or ops):
        raise InputError("give a --case or an --op")
    if where and not ops:
        raise InputError("--where needs --op")
    opened, options = open_target(target), request_options(target, options)
    ops = ops and ops_for(opened, ops, RULES, where)
    for case in cases:
        fields_of(case)
        known("op", op_of(case), opened.ops)
    workers = len(os.sched_getaffinity(0))
    compiler = f"the clang of ziglang {clang.version()} with stand-in headers; ROCm's may differ"

    def job(card: Architecture, progress: Progress) -> Resources:
        from kernspec.proofs.inside.resources import Launches

        progress("compiling", 0.0)
        (backend,) = opened.backends((card,), options, workers)
        with backend:
            if (inside := backend.inside()) is None:
                raise InputError(NO_DEVICE_CODE)
            launches = Launches(inside)
            for case in cases:
                launches.add_case(case)
            for op in ops:
                launches.add_op(op, where, progress)
            kernels = tuple(launches.measured(workers, progress))
            return Resources(
                compiler, kernels, tuple(f"on {card.name}, {e}" for e in launches.doubts)
            )

    parts = run_all({each.name: partial(job, each) for each in cards}, watcher, 1).values()
    kernels = tuple(kernel for each in parts for kernel in each.kernels)
    return Resources(compiler, kernels, tuple(dict.fromkeys(d for e in parts for d in e.unknown)))
