"""Z3's answers. They are kept on disk, because ops, their forms and vendors ask much the same."""

import pickle
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from kernspec.impl import cache
from kernspec.impl.identity import code_digest
from kernspec.proofs.solving.encoding import MONOMIALS, Method
from kernspec.proofs.solving.naming import is_told_by_names, name_of
from kernspec.proofs.solving.refuting import refuted_part
from kernspec.proofs.solving.smt import Outcome, solve
from kernspec.spec.terms import Bool, all_of, both
from kernspec.spec.terms.logic import conjuncts
from kernspec.spec.terms.nodes import Valuation

Input = Mapping[str, int]
Found = TypeVar("Found")
WORTH_KEEPING = 0.004  # seconds of work


def kept(
    method: Method, question: tuple[Bool, ...], work: Callable[[], Found | Outcome]
) -> Found | Outcome:
    if not is_told_by_names(question):
        return work()
    key = cache.digest(code_digest(), method.name, *map(name_of, question))
    if (packed := cache.lookup("answers", key)) is not None:
        earlier: Found | Outcome = pickle.loads(packed)
        return earlier
    start = time.monotonic()
    found = work()
    spent = time.monotonic() - start
    may_be_cut_short = found is Outcome.UNDECIDED and 1000 * spent >= method.patience
    if spent > WORTH_KEEPING and not may_be_cut_short:
        cache.store("answers", key, pickle.dumps(found))
    return found


class Answers:
    def __init__(self) -> None:
        self.known: dict[tuple[Bool, Method], Input | Outcome] = {}
        self.refuted: list[Bool] = []  # conditions that algebra has ruled out

    def solve(self, condition: Bool, method: Method) -> Input | Outcome:
        """An input is only a lead."""

        def work() -> Input | Outcome:
            found = solve(condition, method)
            return found.inputs if isinstance(found, Valuation) else found

        if (condition, method) not in self.known:
            self.known[condition, method] = kept(method, (condition,), work)
        return self.known[condition, method]

    def refute(self, condition: Bool, fault: Bool) -> Input | Outcome:
        def work() -> set[bytes] | Outcome:
            core = refuted_part(condition, fault)
            return Outcome.UNDECIDED if core is None else set(map(name_of, conjuncts(core)))

        if (condition, MONOMIALS) not in self.known:
            found = kept(MONOMIALS, (condition, fault), work)
            if isinstance(found, set):
                self.refuted.append(all_of(c for c in conjuncts(condition) if name_of(c) in found))
            outcome = Outcome.IMPOSSIBLE if isinstance(found, set) else found
            self.known[condition, MONOMIALS] = outcome
        return self.known[condition, MONOMIALS]

    def was_refuted(self, condition: Bool) -> bool:
        return any(both(condition, core) is condition for core in self.refuted)
