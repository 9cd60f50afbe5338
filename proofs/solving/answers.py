"""Z3's answers. They are kept on disk, because ops, their forms and vendors ask much the same."""

import pickle
import time
from collections.abc import Callable, Iterable, Mapping

from kernspec.impl import cache
from kernspec.impl.identity import code_digest
from kernspec.proofs.solving.encoding import MONOMIALS, Method
from kernspec.proofs.solving.naming import is_told_by_names, name_of
from kernspec.proofs.solving.refuting import is_refuted
from kernspec.proofs.solving.relevance import bears_on
from kernspec.proofs.solving.smt import Outcome, solve
from kernspec.proofs.solving.specialising import by_types, specialised
from kernspec.spec.terms import Bool, all_of, both
from kernspec.spec.terms.logic import conjuncts
from kernspec.spec.terms.nodes import Valuation

Input = Mapping[str, int]
WORTH_KEEPING = 0.004  # seconds of work


def key_of(method: Method, question: tuple[Bool, ...]) -> str:
    return cache.digest(code_digest(), method.name, *map(name_of, question))


def earlier(method: Method, question: tuple[Bool, ...]) -> Input | Outcome | None:
    packed = cache.lookup("answers", key_of(method, question))
    return pickle.loads(packed) if packed and is_told_by_names(question) else None


def kept(
    method: Method, question: tuple[Bool, ...], work: Callable[[], Input | Outcome]
) -> Input | Outcome:
    if (answer := earlier(method, question)) is not None:
        return answer
    start = time.monotonic()
    found = work()
    spent = time.monotonic() - start
    may_be_cut_short = found is Outcome.UNDECIDED and 1000 * spent >= method.patience
    if spent > WORTH_KEEPING and not may_be_cut_short and is_told_by_names(question):
        cache.store("answers", key_of(method, question), pickle.dumps(found))
    return found


class Answers:
    def __init__(self) -> None:
        self.known: dict[tuple[Bool, Method], Input | Outcome] = {}

    def solve(self, condition: Bool, method: Method) -> Input | Outcome:
        """An input is only a lead."""

        def work() -> Input | Outcome:
            found = solve(asked, method)
            return found.inputs if isinstance(found, Valuation) else found

        if (condition, method) not in self.known:
            (asked,) = (condition,) if method.coarse else specialised(condition)
            self.known[condition, method] = kept(method, (asked,), work)
        return self.known[condition, method]

    def refute(self, condition: Bool, fault: Bool) -> Input | Outcome:
        """By algebra, which multiplies out the parts of the condition that are the `fault`'s."""

        def attempt(some: Bool, own: Bool) -> Input | Outcome:
            def work() -> Outcome:
                return Outcome.IMPOSSIBLE if is_refuted(some, own) else Outcome.UNDECIDED

            return kept(MONOMIALS, (some, own), work)

        def is_ruled_out(case: tuple[Bool, ...]) -> bool:
            whole, own = case
            near = all_of([own, *(each for each in conjuncts(whole) if bears_on(each, own))])
            return any(attempt(e, own) is Outcome.IMPOSSIBLE for e in dict.fromkeys((near, whole)))

        if (condition, MONOMIALS) not in self.known:
            own = all_of(each for each in conjuncts(fault) if both(condition, each) is condition)
            is_proved = all(map(is_ruled_out, by_types(condition, own)))
            self.known[condition, MONOMIALS] = (
                Outcome.IMPOSSIBLE if is_proved else Outcome.UNDECIDED
            )
        return self.known[condition, MONOMIALS]

    def was_ruled_out(self, condition: Bool, methods: Iterable[Method]) -> bool:
        """By any process, as far as the disk tells."""
        return any(earlier(each, specialised(condition)) is Outcome.IMPOSSIBLE for each in methods)
