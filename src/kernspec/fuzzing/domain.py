"""The cases of one op on one machine: the op's parameters, and the conditions of a run."""

import ast
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from attrs import evolve, frozen

from kernspec.fuzzing.data import DATA
from kernspec.fuzzing.results import Setup
from kernspec.impl.dispatch.declaration import Operation
from kernspec.impl.dispatch.interface import Operand
from kernspec.impl.ggml.codec import format_for
from kernspec.impl.ggml.operations import operations
from kernspec.proofs.cases import Speller, fields_of
from kernspec.proofs.ggml.attention_cases import AttentionSpeller
from kernspec.proofs.ggml.backend_tests import BackendTests
from kernspec.proofs.ggml.catalogue import Catalogue
from kernspec.proofs.plans.inputs import conditions_of, plan_space
from kernspec.proofs.solving.space import ARCHITECTURE, Point, Space, space_of
from kernspec.proofs.targets import Cards
from kernspec.spec.errors import InputError, known
from kernspec.spec.ops.vocabulary import DENSE, MULTIPROCESSORS, Op, Parameter, bits_float
from kernspec.spec.semantics import MASKINGS, Semantics
from kernspec.spec.where import Where
from kernspec.targets import conjunction, dispatchers_named

LARGEST_OPERAND = 2**28  # bytes, and values
# A view's axes from the innermost out, each with the spare room that follows it. The last layout
# has rows that start at any block, which no ggml graph makes.
LAYOUTS = {
    "given": None,
    "spare": ((1, 3), (2, 0), (3, 0)),
    "cache": ((2, 0), (1, 5), (3, 0)),
    "swapped": ((1, 0), (3, 1), (2, 0)),
    "odd": ((1, 0), (2, 0), (3, 0)),
}
CONDITIONS = {"data": tuple(DATA), "masking": MASKINGS}
SEED = Parameter("seed", "seed", "of the data", 0, 0, 2**32 - 1)
ORDER = Parameter("backwards", "flag", "whether guards precede buffers, and threads run backwards")
EXPERTS = "MUL_MAT_ID"  # a name for MUL_MAT with experts


@frozen
class Machine:
    """What a worker has found out about its subject."""

    name: str
    backend: str
    cards: Cards
    multiprocessors: int = 0  # 0 where a case may choose
    sees_launches: bool = True
    catalogue: Catalogue | None = None  # of a built ggml, as is all that follows
    absent: tuple[str, ...] = ()  # parameters that it has no way to set
    mask_step: int = 1


def conjuncts(condition: ast.expr) -> list[str]:
    if isinstance(condition, ast.BoolOp) and isinstance(condition.op, ast.And):
        return [part for each in condition.values for part in conjuncts(each)]
    return [ast.unparse(condition)]


class Domain:
    def __init__(self, operation: Operation, machine: Machine, where: str) -> None:
        self.operation, self.machine, op = operation, machine, operation.op
        if operation.semantics is None:
            raise InputError(f"{op.name} has no reference, so there is nothing to compare with")
        self.name, self.semantics = op.name, operation.semantics
        self.views = [p.name.removesuffix("_nb1") for p in op.parameters if p.name.endswith("_nb1")]
        self.plain = self.space_for(op, where)  # without the conditions
        self.space = self.space_for(self.with_conditions(op), where)
        self.demands = [Where(each, op) for each in conjuncts(Where(where, op).tree)]
        self.formats = dict(zip(self.space.types, operation.formats, strict=True))
        self.conditions = [name for name in self.space.axes if name not in self.plain.axes]
        self.texts = {k: {n: t for t, n in [*v.items()][::-1]} for k, v in self.space.names.items()}

    semantics: Semantics

    def with_conditions(self, op: Op) -> Op:
        layouts = tuple(LAYOUTS)[: -1 if self.machine.catalogue else None]
        kinds = {**CONDITIONS, "arrangement": layouts}
        names = {kind: {name: n for n, name in enumerate(each)} for kind, each in kinds.items()}
        own = [name for name in CONDITIONS if name == "data" or "mask" in self.operation.operands]
        more = (
            *(Parameter(name, name, "", "") for name in own),
            *(Parameter(f"{view}_layout", "arrangement", "", "") for view in self.views),
        )
        parameters = (*op.parameters, *more, ORDER, SEED)
        return evolve(op, parameters=parameters, enumerations={**op.enumerations, **names})

    def space_for(self, op: Op, where: str) -> Space:
        cards, catalogue = self.machine.cards, self.machine.catalogue
        if catalogue is None:
            return plan_space(evolve(self.operation, op=op), cards, where)
        types, absent = catalogue.types, set(self.machine.absent)
        return space_of(
            op, cards, types, catalogue.names, absent, Where(where, op), [MULTIPROCESSORS]
        )

    @cached_property
    def speller(self) -> Speller:
        if self.machine.catalogue and self.name == "FLASH_ATTN_EXT":
            return AttentionSpeller(self.plain, self.machine.catalogue, BackendTests({}, True))
        return Speller(self.plain)

    def ordinary(self, card: int) -> Point:
        point = self.space.ordinary(card)
        return point | {"multiprocessors": self.machine.multiprocessors or point["multiprocessors"]}

    def given(self, point: Point) -> dict[str, Any]:
        """As the op's own code sees its parameters."""
        given: dict[str, Any] = {}
        for name, axis in self.space.axes.items():
            kind, value = axis.parameter.kind, point[name]
            if kind in self.texts:
                given[name] = (self.formats if kind == "type" else self.texts[kind])[value]
            else:
                given[name] = bits_float(value) if kind == "float" else value
        return given

    def arguments(self, given: dict[str, Any]) -> dict[str, Any]:
        own = self.operation.op.parameters
        return self.operation.arguments(**{each.name: given[each.name] for each in own})

    def met(self, point: Point) -> list[Where]:
        """The parts of `where` that hold."""
        inputs = self.plain.concrete(point)
        return [each for each in self.demands if each.holds(inputs, self.plain.names)]

    def resolved(self, point: Point) -> Point | None:
        """With strides in place of layouts, and tidy. None if it is no valid input."""
        point = {**point, **self.semantics.tidy(point)}
        if not all(holds for holds, _ in conditions_of(self.plain, self.plain.concrete(point))):
            return None
        try:
            if views := [each for each in self.views if point[f"{each}_layout"]]:
                arguments = self.arguments(given := self.given(point))
                for view in views:
                    layout, point[f"{view}_layout"] = point[f"{view}_layout"], 0
                    if view not in self.semantics.inside(given):
                        point |= self.strides(view, arguments[view], layout)
            return point
        except InputError:
            return None

    def strides(self, view: str, operand: Operand, layout: int) -> Point:
        name = self.texts["arrangement"][layout]
        odd = int(name == "odd")
        blocks = operand.shape[-1] // operand.format.values + odd
        found = {f"{view}_view": 1, f"{view}_offset": odd or blocks}
        for axis, spare in LAYOUTS[name] or ():
            found[f"{view}_nb{axis}"] = blocks
            blocks *= operand.shape[-1 - axis] + spare
        return found

    def operands(
        self, arguments: dict[str, Any], most: int = LARGEST_OPERAND
    ) -> dict[str, Operand]:
        """Raises `InputError` if one is too large to make."""
        found = {name: arguments[name] for name in self.operation.operands if arguments.get(name)}
        for name, operand in found.items():
            if max(operand.extent, math.prod(operand.shape)) > most:
                raise InputError(f"{name} is too large to run")
        return found

    def case(self, point: Point) -> str:
        case = self.speller.exact_case(point)
        return case.replace(self.name, EXPERTS, 1) if point.get("n_mats") else case

    def case_with_conditions(self, point: Point) -> str:
        """All that a replay needs, but for the card."""
        ordinary, speller = self.ordinary(point[ARCHITECTURE]), Speller(self.space)
        names = (*self.conditions, "multiprocessors")
        more = (f",{n}={speller.text(n, point[n])}" for n in names if point[n] != ordinary[n])
        return f"{self.case(point)[:-1]}{''.join(more)})"

    def point(self, case: str, card: int, speller: Speller | None = None) -> Point:
        fields, own = fields_of(case), Speller(self.space)
        names = [name for name in (*self.conditions, "multiprocessors") if name in fields]
        conditions = {name: own.value(name, fields.pop(name)) for name in names}
        point, ordinary = (speller or self.speller).point(fields, card), self.ordinary(card)
        return ordinary | point | {"multiprocessors": ordinary["multiprocessors"]} | conditions

    def free_axes(self) -> Iterator[str]:
        """Those that a fuzzer chooses. Strides come from layouts, or from the solver."""
        fixed = {f"{view}_{name}" for view in self.views for name in ("view", "offset")}
        fixed |= {ARCHITECTURE, *["multiprocessors"] * bool(self.machine.multiprocessors)}
        for name, axis in self.space.axes.items():
            if name not in fixed and axis.values[0] != DENSE and axis.values[1:]:
                yield name


def domains_for(setup: Setup, machine: Machine) -> dict[str, Domain]:
    """Of the ops that are asked for, or else of all that `where` can speak of."""
    offered: tuple[Operation, ...]
    if machine.catalogue:
        formats = tuple(map(format_for, machine.catalogue.types.values()))
        offered = operations(formats, machine.mask_step)
    else:
        offered = dispatchers_named(setup.dispatcher)
    by_name, where = {each.op.name: each for each in offered}, setup.where
    names = [*by_name, *[EXPERTS] * ("MUL_MAT" in by_name)]
    chosen = [known("op", name, names) for name in setup.ops] or [
        name for name, each in by_name.items() if not Where(where, each.op).strangers
    ]
    found: dict[str, Domain] = {}
    for name in chosen or by_name:
        if name == EXPERTS:
            only = conjunction(where, "n_mats > 0")
            found.setdefault("MUL_MAT", Domain(by_name["MUL_MAT"], machine, only))
        else:
            found[name] = Domain(by_name[name], machine, where)
    for domain in found.values():
        domain.plain.where(domain.plain.concrete(domain.ordinary(0)))  # refuses what it cannot read
    return found
