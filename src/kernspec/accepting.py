"""Marks the findings that a project has accepted, and tells which acceptances are stale."""

from collections.abc import Callable, Iterator, Sequence

from attrs import evolve

from kernspec.jobs import Request
from kernspec.proofs.results import MAY_HAVE_GROWN, Check, Result
from kernspec.proofs.targets import Target
from kernspec.spec.acceptance import Acceptance
from kernspec.targets import conjunction, ops_for

Run = Callable[[Request], Check]


def covers(acceptance: Acceptance, result: Result, target: Target) -> bool:
    """As far as the site goes."""
    given = zip(
        (acceptance.rule, acceptance.op, acceptance.file, acceptance.function),
        (result.rule, result.op, result.file, result.function),
        strict=True,
    )
    # A fault that is accepted whatever its inputs may also have gained some.
    may_have_grown = result.message.startswith(MAY_HAVE_GROWN) and not acceptance.where
    return (
        (result.verdict == ("unknown" if acceptance.unknown else "violated") or may_have_grown)
        and result.change != "fixed"
        and all(wanted in ("", own) for wanted, own in given)
        and " ".join(acceptance.code.split()) in target.line(result.file or "", result.line or 0)
        and bool(cards_of(acceptance, result))
    )


def cards_of(acceptance: Acceptance, result: Result) -> list[str]:
    return [each for each in result.archs if each in (acceptance.architectures or result.archs)]


def with_acceptances(
    check: Check, accepted: Sequence[Acceptance], target: Target, request: Request, run: Run
) -> Check:
    for each in (each for each in accepted if each.op in target.ops):
        ops_for(target, [each.op], request.rules, each.where)  # which refuses a misspelt field
    acceptor = Acceptor(accepted, target, request, run)
    results = tuple(part for result in check.results for part in acceptor.parts(result))
    stale = (
        each for each in accepted if each not in acceptor.used and acceptor.was_checked(each, check)
    )
    notes = (f"stale: no finding matches the acceptance of {each}" for each in stale)
    return evolve(check, results=results, notes=(*check.notes, *notes))


class Acceptor:
    def __init__(self, accepted: Sequence[Acceptance], target: Target, request: Request, run: Run):
        self.accepted, self.target, self.request, self.run = accepted, target, request, run
        self.used: set[Acceptance] = set()

    def parts(self, result: Result) -> Iterator[Result]:
        """The finding on the cards where it is accepted, and what remains of it."""
        matching = [each for each in self.accepted if covers(each, result, self.target)]
        groups: dict[tuple[Acceptance, ...], list[str]] = {}
        for card in result.archs:
            groups.setdefault(tuple(a for a in matching if card in cards_of(a, result)), []).append(
                card
            )
        for own, cards in groups.items() if matching else [((), list(result.archs))]:
            part = evolve(result, archs=tuple(cards))
            self.used.update(
                a
                for a in own
                if not a.where or result.new is not None or self.within(part, a.where)
            )
            left = [part]
            if any(not each.where for each in own):
                left = []
            elif own and result.new is not False:
                left = self.within(part, f"not ({' or '.join(f'({a.where})' for a in own)})")
            yield from left
            if done := tuple(card for card in cards if not any(card in r.archs for r in left)):
                yield evolve(part, archs=done, accepted=" ".join(each.reason for each in own))

    def within(self, result: Result, where: str) -> list[Result]:
        """The finding for only these inputs, and whatever is unknown about them."""
        op, request = result.op, self.request
        narrower = evolve(request, where={op: conjunction(request.where[op], where)})
        found = (each for each in self.run(narrower).results if each.rule == result.rule)
        return [
            evolve(each, archs=cards)
            for each in found
            if each.new is not False and (each.verdict == "unknown" or each.cause == result.cause)
            if (cards := tuple(card for card in each.archs if card in result.archs))
        ]

    def was_checked(self, acceptance: Acceptance, check: Check) -> bool:
        """Whether this run would have shown a finding that it covers, had there been one."""
        ops = [acceptance.op] if acceptance.op else list(self.target.ops)
        cards = {card.name for card in self.request.cards}
        return (
            acceptance.rule in (rule.name for rule in self.request.rules)
            and all(
                op in self.request.where and op not in check.untouched
                for op in ops
                if op in self.target.ops
            )
            and cards.issuperset(acceptance.architectures)
        )
