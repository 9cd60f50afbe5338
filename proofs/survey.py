"""Checks many ops of one build. The backend starts once, and each op goes on from there in a
process of its own, so that what one op has learnt or broken has no bearing on another."""

import re
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from kernspec.impl.cache import saved_fault
from kernspec.impl.clang import CompileError
from kernspec.impl.workers import Progress, run_all
from kernspec.proofs.analysis import check_op
from kernspec.proofs.results import Check
from kernspec.proofs.targets import Backend
from kernspec.proofs.verdicts import Tally
from kernspec.spec.errors import InputError
from kernspec.spec.rules import Rule
from kernspec.spec.trace import Event

Outcome = TypeVar("Outcome")
# An error about a name of the toolkit is a gap in the stand-in headers, not a fault of the tree.
TOOLKIT_NAME = re.compile(r"['\s](cu|CU|hip|HIP|roc|nv|thrust|__)[\w:./]*'")


def for_each_op(
    ops: Sequence[str], job: Callable[[str, Progress], Outcome], workers: int, progress: Progress
) -> dict[str, Outcome]:
    shares = dict.fromkeys(ops, 0.0)

    def watch(op: str, stage: str, share: float) -> None:
        shares[op] = share
        progress(op if ops[1:] else stage, sum(shares.values()) / len(ops))

    return run_all({op: partial(job, op) for op in ops}, watch, at_once=workers)


def check_ops(
    backend: Backend,
    ops: Sequence[str],
    all_rules: Sequence[Rule],
    where: str,
    lacks: Mapping[type[Event], str],
    workers: int,
    progress: Progress,
) -> dict[str, Check]:
    progress("compiling", 0.0)
    backend.start()

    def job(op: str, tell: Progress) -> Check:
        rules = [rule for rule in all_rules if rule.speaks_of(op)]
        with backend:
            try:
                return check_op(backend, op, rules, where, lacks, tell)
            except CompileError as error:
                if not (ops[1:] and TOOLKIT_NAME.search(str(error))):
                    raise
                reason = f"the stand-in headers do not suffice for {error}"
            except InputError:
                raise
            except Exception:
                if not ops[1:]:
                    raise
                reason = (
                    f"kernspec failed. Please report it with {saved_fault(traceback.format_exc())}"
                )
        tally = Tally(op, backend.architectures, backend.file)
        tally.doubt(reason)
        return Check({}, (), tuple(each for rule in rules for each in tally.results(rule)))

    return for_each_op(ops, job, workers, progress)
