"""The ops of a tree, each in the forms that its constructors give it.

A form is an `Op` with its own parameters. Constructors share one if they take the same tensors and
whole numbers, and then `via` chooses among them.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from attrs import frozen

from kernspec.proofs.ggml.constructors import (
    INTEGERS,
    LISTED,
    SETTER,
    Argument,
    Constructors,
    Function,
)
from kernspec.spec.ops import tensors
from kernspec.spec.ops.contracts import CONTRACTS, Contract
from kernspec.spec.ops.vocabulary import (
    ElementType,
    Inputs,
    Op,
    Parameter,
    Shape,
    float_bits,
)
from kernspec.spec.terms import Bool, implies

KINDS = {"ggml_type": "type", "ggml_prec": "precision"}  # any other enumeration is its own kind
MOST_FLOAT_BITS = 0xFF80_0000  # minus infinity
BUFFER = Parameter("in_compute_buffer", "flag", "whether operands lie in a compute buffer")


@frozen(eq=False)
class Form:
    op: Op
    constructors: tuple[Function, ...] = ()  # none for attention, which the harness builds itself
    setters: tuple[Function, ...] = ()
    operands: tuple[str, ...] = ()
    has_contract: bool = True
    not_understood: str = ""  # why it leaves some of the op's inputs out
    is_built: bool = True
    followers: tuple[
        Function, ...
    ] = ()  # calls that make later nodes, with our names for arguments
    fusion: str = ""  # their name in spec/ops/fusions.py

    @property
    def symbol(self) -> str:
        return f"kernspec_build_{self.constructors[0].name}_{self.fusion}"

    def is_optional(self, operand: str) -> bool:
        return any(each.name == f"has_{operand}" for each in self.op.parameters)


def flag_of(setter: Function) -> str:
    return str(SETTER.findall(setter.name)[0])


def with_own_names(setter: Function) -> Function:
    """`ggml_x_set_y(node, value)` has the parameter `y`, and one of two has `y_value`."""
    stem, several = flag_of(setter).partition("_")[2], len(setter.arguments) > 1
    renamed = (
        each._replace(name=f"{stem}_{each.name}" if several else stem) for each in setter.arguments
    )
    return setter._replace(arguments=tuple(renamed))


def forms_of(constructors: Constructors, op: str) -> list[Form]:
    groups: dict[object, list[Function]] = {}
    for each in constructors.of(op):
        shaping = tuple(
            a for a in each.arguments if a.type in ("", "ggml_tensor", "ggml_type", *INTEGERS)
        )
        groups.setdefault((each.name.endswith("_inplace"), shaping), []).append(each)
    setters = tuple(map(with_own_names, constructors.setters_of(op)))
    if not groups:
        nothing = Op(op, (), (), lambda *_: iter(()), ())
        return [Form(nothing, not_understood=f"ggml.h has no constructor of {op}", is_built=False)]
    return [form_of(op, tuple(group), setters) for group in groups.values()]


def form_of(
    op: str,
    group: tuple[Function, ...],
    setters: tuple[Function, ...],
    further: Sequence[Argument] = (),
) -> Form:
    """`further` arguments are those of the nodes that follow."""
    contract = CONTRACTS.get(op, Contract(()))
    arguments = list(dict.fromkeys(a for each in (*group, *setters) for a in each.arguments))
    arguments += further
    names = [each.name for each in arguments]
    doubts = (
        f"{each.name} takes `{argument.name}`, whose values kernspec cannot tell"
        for each in (*group, *setters)
        for argument in each.arguments
        if not argument.type or names.count(argument.name) > 1
    )
    doubt = next(doubts, "")
    operands = tuple(each.name for each in arguments if each.type == "ggml_tensor")
    # The flag that says whether an operand is there, if it need not be.
    flags = {name: f"has_{name}" for name in operands if name in contract.optional}
    flags |= {
        a.name: flag_of(each) for each in setters for a in each.arguments if a.name in operands
    }
    via = {each.name.removeprefix("ggml_"): number for number, each in enumerate(group)}
    parameters = [Parameter("via", "constructor", "the function that builds it", next(iter(via)))]
    for argument in arguments:
        parameters += parameters_of(argument)
    for flag in dict.fromkeys([*flags.values(), *map(flag_of, setters)]):
        parameters.append(Parameter(flag, "flag", "whether it is given"))
    declared = Op(
        op,
        (*parameters, BUFFER),
        contract=(),
        conditions=partial(
            conditions, operands, flags, [p.name for p in parameters if p.kind == "float"]
        ),
        shapes=tuple(Shape(tensors.sizes(each), f"type_{each}") for each in operands),
        layouts=tuple(layout for each in operands for layout in tensors.usual_layouts(each)),
        kin=(
            tuple(f"type_{each}" for each in operands),
            *zip(*map(tensors.sizes, operands), strict=True),
        ),
        clauses=contract.clauses,
        aliases=contract.aliases,
        enumerations={"constructor": via, "order": tensors.ORDER_NAMES},
        expand=partial(expanded, operands),
    )
    return Form(declared, group, setters, operands, op in CONTRACTS, doubt, is_built=not doubt)


def parameters_of(argument: Argument) -> Iterator[Parameter]:
    name, kind = argument.name, argument.type
    if kind == "ggml_tensor":
        yield from tensors.parameters(name)
    elif kind in INTEGERS:
        # Strides and offsets in bytes are ordinary at 0, and counts at 1.
        ordinary = 0 if kind == "size_t" or re.fullmatch(r"[lr]?p\d|pad\d|mode", name) else 1
        for each in [f"{name}[{at}]" for at in range(LISTED)] if argument.listed else [name]:
            yield Parameter(each, "size", "an argument", ordinary, *INTEGERS[kind])
    elif kind == "float":
        ordinary = float_bits(0.0 if name in ("max_bias", "start", "p0", "p1") else 1.0)
        yield Parameter(name, "float", "an argument", ordinary, 0, MOST_FLOAT_BITS)
    elif kind == "bool":
        yield Parameter(name, "flag", "an argument")
    elif kind:
        yield Parameter(
            name, KINDS.get(kind, kind), "an argument", "f32" if kind == "ggml_type" else ""
        )


def conditions(
    operands: Sequence[str],
    flags: Mapping[str, str],
    floats: Sequence[str],
    given: Inputs,
    types: Mapping[int, ElementType],
) -> Iterator[tuple[Bool, str]]:
    for operand in operands:
        present = given[flags[operand]] == 1 if operand in flags else True
        for holds, reason in tensors.conditions(operand, given, types):
            yield implies(present, holds), reason
    for name in floats:  # an infinity is a bound that callers do give
        is_number = implies(given[name] > float_bits(float("inf")), given[name] >= 1 << 31)
        yield is_number, f"{name} is not a number"


def expanded(
    operands: Sequence[str], point: Mapping[str, int], types: Mapping[int, ElementType]
) -> dict[str, int]:
    return {
        name: value
        for each in operands
        for name, value in tensors.expanded(each, point, types).items()
    }
