"""Works on many ops of one build. The backends start once, and each op goes on from there in a
process of its own, so that what one op has learnt or broken has no bearing on another."""

import re
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TypeVar

from kernspec.impl.cache import saved_fault
from kernspec.impl.clang import CompileError
from kernspec.impl.workers import Progress, run_all
from kernspec.proofs.results import OUT_OF_TIME
from kernspec.proofs.targets import Backend
from kernspec.spec.errors import InputError

Outcome = TypeVar("Outcome")
# An error about a name of the toolkit is a gap in the stand-in headers, not a fault of the tree.
TOOLKIT_NAME = re.compile(r"['\s](cu|CU|hip|HIP|roc|nv|thrust|__)[\w:./]*'")
OVERTIME = 1.5  # for an op to finish the goal that it is at, and to make its witnesses small


def for_each_op(
    backends: Sequence[Backend],
    seconds: Mapping[str, float],
    work: Callable[[str, Progress], Outcome],
    workers: int,
    progress: Progress,
) -> dict[str, Outcome | str]:
    """`seconds` names the ops. Where one cannot be followed, the reason is its outcome."""
    ops = list(seconds)
    progress("compiling", 0.0)
    for backend in backends:
        backend.start()

    def job(op: str, tell: Progress) -> Outcome | str:
        with ExitStack() as running:
            for backend in backends:
                running.enter_context(backend)
            try:
                return work(op, tell)
            except CompileError as error:
                if not (ops[1:] and TOOLKIT_NAME.search(str(error))):
                    raise
                return f"the stand-in headers do not suffice for {error}"
            except InputError:
                raise
            except Exception:
                if not ops[1:]:
                    raise
                saved = saved_fault(traceback.format_exc())
                return f"kernspec failed. Please report it with {saved}"

    shares = dict.fromkeys(ops, 0.0)

    def watch(op: str, stage: str, share: float) -> None:
        shares[op] = share
        progress(op if ops[1:] else stage, sum(shares.values()) / len(ops))

    limits = {op: OVERTIME * each for op, each in seconds.items()}
    done = run_all({op: partial(job, op) for op in ops}, watch, workers, limits)
    return {op: done.get(op, OUT_OF_TIME) for op in ops}
