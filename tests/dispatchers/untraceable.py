"""Functions of `a`, `b` and `x`, each with a gap on the line that says why."""

import contextlib
import itertools
import math
import os
import random

import attrs

SEEN = []
COUNTER = itertools.count()
calls = 0


class Sly:
    def __eq__(self, other):
        return type(other) is int

    __hash__ = None


@attrs.frozen
class Checked:
    size: int = attrs.field(converter=lambda size: size if type(size) is int else 0)


SLY = Sly()


def to_float(a, b, x):
    return float(a)  # float() of


def hashed(a, b, x):
    return {a, b}  # a hash of


def sliced(a, b, x):
    return "text"[:a]  # a slice


def repeated(a, b, x):
    return [0] * a  # mul of


def in_c(a, b, x):
    return math.isqrt(abs(a))  # isqrt() of


def by_chance(a, b, x):
    return random.random()  # written in C


def by_environment(a, b, x):
    return os.environ["HOME"]  # which has its own


def unbounded(a, b, x):
    while a * b != 7:  # a loop
        a += 1


def recursive(a, b, x):
    return a * b == 7 or recursive(a + 1, b, x)  # nest


def identity(a, b, x):
    return a is b  # identity


def typed(a, b, x):
    return isinstance(x, float)  # the type of


def exactly_typed(a, b, x):
    return type(a > b) is bool  # the type of


def matched(a, b, x):
    match a:  # a match on
        case int():
            return 1


def swallowed(a, b, x):
    try:  # swallow
        return a // b
    except BaseException:
        return 0


def suppressed(a, b, x):
    with contextlib.suppress(ZeroDivisionError):  # swallow
        return a // b


def remembering(a, b, x):
    SEEN.append(1)  # outlives


def counting(a, b, x):
    global calls  # global
    calls += 1


def advancing(a, b, x):
    return next(COUNTER)  # an iterator


def own_operator(a, b, x):
    return (a, b) == (SLY, b)  # comparison


def converted(a, b, x):
    return Checked(a)  # not a plain one


def computed_float(a, b, x):
    return x * a > 1  # a float that was computed


def compared_text(a, b, x):
    return f"{a}" == "3"  # a text with symbolic values
