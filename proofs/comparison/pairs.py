"""One form of an op in two versions, over one space of inputs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from attrs import evolve

from kernspec.proofs.solving.implied import Values, common, spanning
from kernspec.proofs.solving.space import Space
from kernspec.proofs.targets import Lifted, Subject


class Pair(NamedTuple):
    before: Subject
    after: Subject
    old: Lifted
    new: Lifted
    extras: list[Space]  # inputs that only the later version can be given, such as a new type


def partner(subject: Subject, others: Sequence[Subject]) -> Subject | None:
    """The form whose inputs mean the same."""

    def is_alike(other: Space) -> bool:
        kinds = {axis.parameter.kind for axis in own.axes.values()} & own.names.keys()
        meanings = ((numbered(own, kind), numbered(other, kind)) for kind in kinds)
        return own.axes.keys() == other.axes.keys() and all(
            ours[number] & theirs[number]
            for ours, theirs in meanings
            for number in ours.keys() & theirs.keys()
        )

    own = subject.space
    return next((each for each in others if is_alike(each.space)), None)


def numbered(space: Space, kind: str) -> dict[int, set[str]]:
    names: dict[int, set[str]] = {}
    for name, number in space.names.get(kind, {}).items():
        names.setdefault(number, set()).add(name)
    return names


def paired(before: Subject, after: Subject) -> Pair:
    (old_valid, old_supported), (new_valid, new_supported) = before.spaces(), after.spaces()
    wholes = (before.space, after.space)
    valid = covering(wholes, [old_valid, new_valid])
    supported = covering(wholes, [each for each in (old_supported, new_supported) if each])
    old, new = (
        subject.follow(own_valid or subject.space, own_supported)
        for subject, own_valid, own_supported in zip((before, after), valid, supported, strict=True)
    )
    return Pair(before, after, old, new, list(extras(before.space, new_supported)))


def covering(wholes: Sequence[Space], parts: Sequence[Space]) -> list[Space | None]:
    """Each whole, narrowed alike to the inputs of any part that all of the wholes have."""
    values: dict[str, Values] = {}
    for name in wholes[0].axes if parts else ():
        first, *others = (part.axes[part.ties.get(name, name)].values for part in parts)
        values[name] = spanning(first, others[0]) if others else first
        for whole in wholes:
            values[name] = common(values[name], whole.axes[name].values)
    if not (values and all(values.values())):
        return [None] * len(wholes)
    ties = dict(parts[0].ties.items() & parts[-1].ties.items())
    shapes = tuple(each for each in parts[0].shapes if each in parts[-1].shapes)
    return [evolve(whole.narrowed(values, ties), shapes=shapes) for whole in wholes]


def extras(old: Space, supported: Space | None) -> Iterator[Space]:
    for name, axis in supported.axes.items() if supported else ():
        known, values = old.axes[name].values, axis.values
        if isinstance(values, range):
            unknown: Values = range(max(values.start, known[-1] + 1), values.stop)
        else:
            unknown = tuple(each for each in values if each not in known)
        if supported and unknown:
            yield supported.narrowed({name: unknown})
