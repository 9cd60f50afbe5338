"""From what was proved of each kernel, and what runs have shown, to the results of a rule."""

from collections.abc import Iterable, Iterator, Sequence

from attrs import evolve

from kernspec.proofs.inside.doubting import BOUNDS, FITS
from kernspec.proofs.inside.outcomes import Failure, Lead, Line, Outcome, Outcomes
from kernspec.proofs.inside.proving import is_provable
from kernspec.proofs.inside.searching import Open
from kernspec.proofs.results import NOT_PROVED, OUT_OF_TIME, Result
from kernspec.proofs.solving.goals import NOWHERE
from kernspec.proofs.verdicts import Tally
from kernspec.spec.rules import Rule
from kernspec.spec.trace import Location, without_template_arguments

IF_INDICES_FIT = "For inputs whose indices fit."
NO_PROOF = Failure(None, "kernspec has no proof of this rule")


class Findings:
    def __init__(
        self, tally: Tally, rules: Sequence[Rule], outcomes: Outcomes, launching: Rule
    ) -> None:
        """The tally knows where `launching` applies: on the cards where any kernel runs."""
        self.launching = launching
        self.tally, self.rules, self.outcomes = tally, rules, outcomes
        for rule in (each for each in rules if not is_provable(each)):
            own = Outcome(failures={"": NO_PROOF})
            outcomes |= {(rule.name, "", card): own for card in tally.everywhere}
        self.searched: set[int] = set()  # cards on which kernels have run

    def open_on(self, card: int) -> Open | None:
        own = [(key[1], e) for key, e in self.outcomes.items() if key[2] == card and e.failures]
        gaps = (each for rule in self.rules for each in self.tally.found("gap", rule))
        is_all = any(not family for family, _ in own)
        is_all |= any(card in (*reached, *may) for _, reached, may in gaps)

        def has(name: str) -> bool:
            family = without_template_arguments(name)
            return is_all or any(each == family and e.has_no_proof(name) for each, e in own)

        leads = [lead for _, each in own for lead in leads_of(each)]
        return Open(has, leads) if own or is_all else None

    def reopen(self, faults: Iterable[tuple[str, int, Location]]) -> bool:
        """Given the rules, cards and lines of faults. Whether any proof can now go further."""
        lines: dict[tuple[str, int], set[Line]] = {}
        for rule, card, at in faults:
            lines.setdefault((rule, card), set()).add((at.file, at.line))
        own = (
            (each, lines.get((key[0], key[2]), ()))
            for key, each in self.outcomes.items()
            if key[0] in BOUNDS
        )
        return any([each.reopen(faulty) for each, faulty in own])  # noqa: C419, as all must be told

    def cards_of(self, result: Result) -> list[int]:
        cards = self.tally.architectures
        return [at for at, card in enumerate(cards) if card.name in result.archs]

    def was_searched(self, result: Result) -> bool:
        """For an unknown result: that it is no more than a failed proof, and kernels have run."""
        has_run = self.searched.issuperset(self.cards_of(result))
        return (
            result.message.startswith(NOT_PROVED) and OUT_OF_TIME not in result.message and has_run
        )

    def has_lost(self, result: Result, before: "Findings") -> bool:
        """Whether an unknown result is of a kernel that is new, or had a proof."""
        for key in ((result.rule, str(result.cause[0]), card) for card in self.cards_of(result)):
            old, new = before.outcomes.get(key, Outcome()), self.outcomes[key]
            if not old.failures or any(map(new.has_no_proof, old.proved - old.failures.keys())):
                return True
        return False

    def results(self, rule: Rule) -> Iterator[Result]:
        """Each family of kernels that lacks a proof is named."""
        tally, own = self.tally, {k: e for k, e in self.outcomes.items() if k[0] == rule.name}
        found = [each for each in tally.results(rule) if each.verdict in ("violated", "unknown")]
        yield from found
        failed = {at for each in found for at in self.cards_of(each)}
        failed |= {key[2] for key, each in own.items() if each.failures}
        clean = set(tally.everywhere) - failed
        launching = {key[2] for key, each in own.items() if each.proved}
        examples = list(tally.found("applies", self.launching))
        shown = {card for _, reached, _ in examples for card in reached}
        if cards := clean & {card for _, _, undecided in examples for card in undecided} - shown:
            yield tally.unknown(
                rule, examples[0][0], cards, "no input was found that launches a kernel"
            )
        clean, launching = clean - cards, launching & shown
        claim = rule.statement + ("" if rule.name == FITS else f" {IF_INDICES_FIT}")
        if cards := clean & launching:
            yield tally.result(rule, "proved", cards, claim)
        if cards := clean - launching:
            yield tally.result(rule, "not-applicable", cards, "no input launches a kernel")
        doubts: dict[tuple[str, str, Location | None], set[int]] = {}
        for (_, family, card), each in own.items():
            if each.failures:
                doubts.setdefault(doubt_of(family, each), set()).add(card)
        for (family, message, at), cards in doubts.items():
            result = tally.placed(tally.result(rule, "unknown", cards, message), at or NOWHERE)
            yield evolve(result, reason=message, cause=(family, message))


def leads_of(outcome: Outcome) -> list[Lead]:
    """Of the first instance that failed, and of the last."""
    failures = list(outcome.failures.values())
    return [lead for each in dict.fromkeys((0, len(failures) - 1)) for lead in failures[each].leads]


def doubt_of(family: str, outcome: Outcome) -> tuple[str, str, Location | None]:
    """The family, the message and the place. All that time ran out for are one doubt."""
    name, failure = next(iter(outcome.failures.items()))
    if failure.reason == OUT_OF_TIME:
        return "", f"{NOT_PROVED} for some kernels: {OUT_OF_TIME}", None
    what = f" for {family}" if family else ""
    if not outcome.is_given_up and (proved := outcome.proved - outcome.failures.keys()):
        count = len(outcome.failures)
        what = f" for {count} of {count + len(proved)} instances, such as {name}"
    return family, f"{NOT_PROVED}{what}: {failure.reason}", failure.at
