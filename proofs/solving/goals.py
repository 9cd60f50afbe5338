"""Goals: the things that some input may bring about. A rule is proved when none of its can be."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from kernspec.spec.rules import Claim, Rule
from kernspec.spec.terms import Bool, both, negate
from kernspec.spec.trace import Event, Frame, Gap, Location, Trace, Unseen

NOWHERE = Location("", 0, "")


class Goal(NamedTuple):
    """Named alike in a symbolic trace and in a concrete one."""

    kind: Literal["breaks", "applies", "leaves open", "gap"]
    rule: str  # empty for a gap that makes every rule unknown
    site: Location = NOWHERE
    text: str = ""


class Occasion(NamedTuple):
    """A step at which a goal is reached if `condition` holds."""

    frame: Frame
    position: int
    condition: Bool
    claim: Claim | None = None


def site_of(frame: Frame, position: int) -> Location:
    return (frame.steps[position].at or NOWHERE).site


def occasions(trace: Trace, rules: Sequence[Rule]) -> Iterator[tuple[Goal, Occasion]]:
    def at(event: Event, condition: Bool, claim: Claim | None = None) -> list[Occasion]:
        places = () if condition is False else trace.places[event]
        return [Occasion(frame, position, condition, claim) for frame, position in places]

    for gap in trace.events(Gap):
        for each in at(gap, True):
            yield Goal("gap", "", site_of(*each[:2]), gap.reason), each
    for rule in rules:
        for unseen in trace.events(Unseen):
            for each in at(unseen, not set(unseen.kinds).isdisjoint(rule.needs)):
                yield Goal("gap", rule.name, site_of(*each[:2]), unseen.reason), each
        applies, met = Goal("applies", rule.name), set[tuple[Event, Bool]]()
        for claim in rule.claims(trace):
            if (claim.at, claim.premise) not in met:
                met.add((claim.at, claim.premise))
                yield from ((applies, each) for each in at(claim.at, claim.premise))
            for each in at(claim.at, both(claim.premise, negate(claim.holds)), claim):
                site = site_of(*each[:2])
                if rule.finding_per == "function":
                    site = site._replace(line=0)
                yield Goal("breaks", rule.name, site, claim.otherwise), each
        for claim in rule.leaves_open(trace) if rule.leaves_open else ():
            for each in at(claim.at, both(claim.premise, negate(claim.holds)), claim):
                yield Goal("leaves open", rule.name, NOWHERE, claim.otherwise), each


def goals_of(trace: Trace, rules: Sequence[Rule]) -> dict[Goal, list[Occasion]]:
    found: dict[Goal, list[Occasion]] = {}
    for goal, occasion in occasions(trace, rules):
        found.setdefault(goal, []).append(occasion)
    return found
