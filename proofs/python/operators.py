"""Python's arithmetic and comparisons, on values of which some may be symbolic."""

import bisect
import operator
from collections.abc import Callable
from enum import Enum
from functools import partial
from typing import Any

from kernspec.proofs.python.joining import for_each, joined, value_by_value
from kernspec.proofs.python.objects import (
    COLLECTIONS,
    MAPPINGS,
    VIEWS,
    equals_only_itself,
    has_identity,
    is_plain,
    is_understood,
    record_of,
    was_made,
)
from kernspec.proofs.python.paths import Untraceable, current
from kernspec.proofs.python.values import (
    Number,
    OneOf,
    Real,
    Span,
    Stream,
    Symbolic,
    Text,
    Truth,
    alternatives,
    condition_of,
    lifted,
    merged,
    opposite,
    picked,
    settled,
    term_of,
)
from kernspec.spec import terms
from kernspec.spec.ops.vocabulary import LARGEST_FLOAT, bits_float
from kernspec.spec.terms import Bool, Int, all_of, any_of, choose, high, low

LARGEST_SHIFT = 256  # also of an exponent
FITS_A_FLOAT = 2**1000
CHANGEABLE = (list, set, dict)


def run_natively(operation: Callable[..., Any], *operands: Any) -> Any:
    """For an operation whose result is new, if it is a collection."""
    result = operation(*map(understood, operands))
    return current().own(result) if type(result) in CHANGEABLE else result


def understood(value: Any) -> Any:
    if not is_understood(type(value)):
        raise Untraceable(f"an operation on a {type(value).__name__}, which has its own")
    return value


def arithmetic(name: str, left: Any, right: Any) -> Any:
    """`name` is that of a function in `operator`."""
    if not isinstance(left, Symbolic) and not isinstance(right, Symbolic):
        if name == "mod" and type(left) is str and not is_plain(right):
            raise Untraceable("%-formatting of a symbolic value")
        return run_natively(getattr(operator, name), left, right)
    if type(left) is OneOf or type(right) is OneOf:
        return for_each(partial(arithmetic, name), left, right)
    kinds = {type(left), type(right)}
    if kinds <= {bool, Truth} and name in ("and_", "or_"):
        return lifted((all_of if name == "and_" else any_of)(map(condition_of, (left, right))))
    if kinds <= {int, bool, Number, Truth} and not (kinds <= {bool, Truth} and name == "xor"):
        term = on_integers(name, term_of(left), term_of(right))  # type: ignore[arg-type]
        if term is not None:
            return lifted(term)
    if name in ("add", "sub", "mul", "truediv") and all(map(is_float_operand, (left, right))):
        if name == "truediv":
            current().raise_if(condition_of(compared("eq", right, 0)), ZeroDivisionError)
        return Real()
    if name == "add" and kinds <= {str, Text}:
        return Text()
    return value_by_value(f"{name.strip('_')} of", partial(arithmetic, name), left, right)


def is_float_operand(value: Any) -> bool:
    term = term_of(value)
    if term is None:
        return type(value) in (float, Real)
    return max(-low(term), high(term)) < FITS_A_FLOAT


def updated(name: str, left: Any, right: Any) -> Any:
    """`left += right`, and its like."""
    if not always(lambda each: type(each) not in CHANGEABLE, left):
        left = picked(left)
    if type(left) not in CHANGEABLE:
        return arithmetic(name, left, right)
    current().change(left)
    if type(right) not in (Stream, Span):
        right = understood(settled(right, "a change to a collection by"))
    return getattr(operator, f"i{name.strip('_')}")(left, right)


def on_integers(name: str, left: Int, right: Int) -> Int | None:
    if name in ("add", "sub", "mul"):
        return getattr(operator, name)(left, right)  # type: ignore[no-any-return]
    if name in ("floordiv", "mod"):
        current().raise_if(right == 0, ZeroDivisionError)
        divide, sign = (terms.divide, 1) if name == "floordiv" else (terms.remainder, -1)
        if low(right) >= 0:
            return divide(left, right)
        return choose(right < 0, sign * divide(0 - left, 0 - right), divide(left, right))
    if name == "and_" and isinstance(left, int):
        left, right = right, left
    if not isinstance(right, int):
        return None
    if name in ("lshift", "rshift") and 0 <= right <= LARGEST_SHIFT:
        return left * (1 << right) if name == "lshift" else left // (1 << right)
    if name == "pow" and right == 2:
        return left * left
    if name == "and_" and right >= 0 and (right + 1).bit_count() == 1:
        return left % (right + 1)
    if name == "and_" and right < 0 and right.bit_count() == 1:
        return left // -right * -right
    return None


def unary(name: str, value: Any) -> Any:
    if name == "not_":
        return opposite(truth(value))
    if not isinstance(value, Symbolic):
        return run_natively(getattr(operator, name), value)
    term = term_of(value)
    if term is not None:
        return lifted({"neg": 0 - term, "pos": term, "invert": -1 - term}[name])
    if type(value) is Real and name != "invert":
        return Real()
    return value_by_value(f"{name} of", partial(unary, name), value)


def truth(value: Any) -> Any:
    """As `bool` does, with no fork."""
    if type(value) is Truth:
        return value
    if type(value) is Number or type(value) is Real:
        return compared("ne", value, 0)
    if type(value) is OneOf:
        return for_each(truth, value)
    return bool(value if isinstance(value, Symbolic) else understood(value))


def compared(name: str, left: Any, right: Any) -> Any:
    """`name` is "eq", "ne", "lt", "le", "gt" or "ge"."""
    operation = getattr(operator, name)
    left_term, right_term = term_of(left), term_of(right)
    if left_term is not None and right_term is not None:
        return lifted(operation(left_term, right_term))
    if type(left) is OneOf or type(right) is OneOf:
        if name in ("eq", "ne") and always(is_name, left, right):
            same = matching(operator.eq, left, right)
            return same if name == "eq" else opposite(same)
        return for_each(partial(compared, name), left, right)
    if is_plain(left) and is_plain(right):
        return run_natively(operation, left, right)
    if type(left) is Real and left.bits is not None and type(right) in (int, float):
        return lifted(real_against(name, left.bits, right))
    if type(right) is Real and type(left) in (int, float):
        return compared(MIRRORED[name], right, left)
    if type(left) is type(right) and type(left) in (tuple, list):
        return joined(in_order, lambda: in_order(name, left, right))
    if name in ("eq", "ne") and (pair := comparable_fields(left, right)):
        return compared(name, *pair)
    if name in ("eq", "ne") and are_unlike(left, right):
        return name == "ne"
    if Real in (type(left), type(right)):
        raise Untraceable("a test of a float that was computed from symbolic values")
    if not isinstance(left, Symbolic) and not isinstance(right, Symbolic):
        raise Untraceable(f"a comparison of a {type(left).__name__} with symbolic values in it")
    return value_by_value("this comparison of", partial(compared, name), left, right)


MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


def is_name(value: Any) -> bool:
    """A text, or an object that equals only itself: what is mostly compared."""
    return type(value) is str or (equals_only_itself(type(value)) and has_identity(value))


def always(test: Callable[[Any], bool], *values: Any) -> bool:
    return all(test(each) for value in values for _, each in alternatives(value))


def matching(test: Callable[[Any, Any], bool], left: Any, right: Any) -> Any:
    lefts, rights = alternatives(left), alternatives(right)
    return lifted(any_of(terms.both(a, b) for a, x in lefts for b, y in rights if test(x, y)))


def are_unlike(left: Any, right: Any) -> bool:
    """Whether they are unequal whatever their values."""
    if not all(isinstance(each, Symbolic) or is_understood(type(each)) for each in (left, right)):
        return False
    for one, other in ((left, right), (right, left)):
        if one is None or (isinstance(one, Enum) and equals_only_itself(type(one))):
            return True
        if type(one) in (Number, Truth, Real) and type(other) in (str, tuple, list):
            return True
    return False


def comparable_fields(left: Any, right: Any) -> tuple[Any, Any] | None:
    kind = type(left)
    record = None if isinstance(left, Symbolic) or kind is not type(right) else record_of(kind)
    if record is None or record.compared is None or not is_understood(kind):
        return None
    return tuple(tuple(getattr(x, name) for name in record.compared) for x in (left, right))  # type: ignore[return-value]


def in_order(name: str, left: Any, right: Any) -> Any:
    """As tuples and lists compare: by the first items that differ, or else by length."""
    if name in ("eq", "ne") and len(left) != len(right):
        return name == "ne"
    for one, other in zip(left, right, strict=False):
        if not same_item(one, other):
            return name == "ne" if name in ("eq", "ne") else compared(name, one, other)
    return getattr(operator, name)(len(left), len(right))


def same_item(one: Any, other: Any) -> Any:
    """Collections try identity first, which makes a difference for a NaN."""
    return (one is other and type(one) is float) or compared("eq", one, other)


def real_against(name: str, bits: Int, number: float) -> Bool:
    if number != number:
        return name == "ne"
    patterns = range(LARGEST_FLOAT + 1)
    below = bits < bisect.bisect_left(patterns, number, key=bits_float)
    above = bits >= bisect.bisect_right(patterns, number, key=bits_float)
    holds = {"lt": below, "gt": above, "ne": terms.either(below, above)}
    opposites = {"ge": "lt", "le": "gt", "eq": "ne"}
    return holds[name] if name in holds else terms.negate(holds[opposites[name]])


def identical(left: Any, right: Any) -> Any:
    if type(left) is OneOf or type(right) is OneOf:
        if always(has_identity, left, right):
            return matching(operator.is_, left, right)
        return for_each(identical, left, right)
    if left is None or right is None:
        return left is right
    for one, other in ((left, right), (right, left)):
        if has_identity(one) and not isinstance(other, Symbolic):
            return one is other
    raise Untraceable("a test of the identity of a number, a symbolic value or a new object")


def contained(item: Any, collection: Any) -> Any:
    kind = type(collection)
    if kind is OneOf:
        return for_each(partial(contained, item), collection)
    if is_plain(item) and (kind in MAPPINGS or is_plain(collection)):
        return run_natively(operator.contains, collection, item)
    term = term_of(item)
    if kind in (range, Span) and term is not None:
        start, stop, step = collection.start, collection.stop, collection.step
        inside = (start <= term, term < stop) if step > 0 else (stop < term, term <= start)
        return lifted(all_of([*inside, (term - start) % abs(step) == 0]))
    if kind in COLLECTIONS or kind in MAPPINGS or kind in VIEWS:
        if kind not in (tuple, list):
            require_hashable(item)
        return lifted(any_of([condition_of(same_item(each, item)) for each in collection]))
    if not isinstance(item, Symbolic) and not isinstance(collection, Symbolic):
        raise Untraceable(f"a search in a {kind.__name__} with symbolic values")
    return value_by_value("a search for or in", contained, item, collection)


def require_hashable(key: Any) -> None:
    """For a key that is looked for by comparison, as it has no hash in a trace."""
    for _, each in alternatives(key):
        if type(each) is tuple:
            for part in each:
                require_hashable(part)
        elif type(each) not in (Number, Truth, Real) and (
            was_made(each) or isinstance(each, Symbolic) or type(each).__hash__ is None
        ):
            raise Untraceable(f"a hash of a {type(each).__name__}")


def looked_up(entries: Any, key: Any) -> tuple[Bool, Any]:
    """When the key is among the pairs' keys, and the value then."""
    require_hashable(key)
    known = current().known
    options = [(condition_of(same_item(each, key)), value) for each, value in entries]
    options = [each for each in options if terms.both(known, each[0]) is not False]
    return any_of(when for when, _ in options), merged(options) if options else None
