"""From the text of an instruction to the object that runs it."""

import re
from collections.abc import Callable
from functools import partial, reduce

from kernspec.proofs.cpp.ir.syntax import NAME, NotUnderstood, closing, split
from kernspec.proofs.cpp.ir.types import Array, Scalar, Structure, Type
from kernspec.proofs.cpp.symbolic import floats, integers
from kernspec.proofs.cpp.symbolic import instructions as made
from kernspec.proofs.cpp.symbolic.instructions import Instruction, Operand, Phi, Pure, Terminator
from kernspec.proofs.cpp.symbolic.integers import signed, unsigned
from kernspec.proofs.cpp.symbolic.program import Unit, Value, wrapped
from kernspec.spec.terms import (
    Bool,
    Int,
    add,
    both,
    choose,
    either,
    equal,
    multiply,
    negate,
    subtract,
)
from kernspec.spec.terms.arithmetic import opaque
from kernspec.spec.terms.logic import branch
from kernspec.spec.trace import Gap

FLAGS = re.compile(
    r"(?:(?:nsw|nuw|nusw|exact|disjoint|nneg|samesign|inbounds|volatile|atomic|contract|fastcc) )*"
)
LINE = re.compile(rf"\s*(?:(%{NAME}) = )?(?:tail |notail )?(\w+) ?(.*)", re.DOTALL)
ORDERING = re.compile(r" (?:monotonic|acquire|release|acq_rel|seq_cst|unordered)\b")
LABEL = re.compile(rf"label %({NAME})")
CALLEE = re.compile(rf"[%@]{NAME}(?=\()|null(?=\()")
UNDEFINED = ("undef:", "poison:")  # operands that have another value at each use
OVERSIZED_SHIFT = Gap("a shift by a negative amount, or by the width or more")
UNFITTING_FLOAT = Gap("a float that does not fit the integer it is converted to")
EXACT: dict[str, Callable[[Int, Int], Int]] = {"add": add, "sub": subtract, "mul": multiply}
LOGICAL: dict[str, Callable[[Bool, Bool], Bool]] = {
    "and": both,
    "or": either,
    "xor": lambda a, b: branch(a, negate(b), b),
}


class Decoder:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.types = unit.module.types
        self.spellings: dict[Operand, tuple[Type, str]] = {}
        self.constants: dict[Operand, Value] = {}
        self.decoded: dict[str, Instruction | Phi | Terminator] = {}  # instances share most lines

    def decode(self, line: str) -> Instruction | Phi | Terminator:
        if line not in self.decoded:
            match = LINE.match(line)
            assert match
            result, opcode, rest = match[1] or "", match[2], match[3]
            flags = FLAGS.match(rest)
            assert flags
            try:
                self.decoded[line] = self.read(result, opcode, flags[0], rest[flags.end() :])
            except NotUnderstood as error:
                self.decoded[line] = made.Unmodelled(result, str(error))
        return self.decoded[line]

    def operand(self, kind: Type, text: str) -> Operand:
        if text.startswith("%"):
            return text
        key = f"{text}:{kind}"
        self.spellings[key] = (kind, text)
        return key

    def constant(self, key: Operand) -> Value:
        if key.startswith(UNDEFINED):
            return self.unit.constant(*self.spellings[key])
        if key not in self.constants:
            self.constants[key] = self.unit.constant(*self.spellings[key])
        return self.constants[key]

    def typed(self, text: str) -> tuple[Type, Operand]:
        kind, rest = self.types.typed(text)
        return kind, self.operand(kind, rest)

    def pair(self, text: str) -> tuple[int, Operand, Operand]:
        first, second = split(text)
        kind, left = self.typed(first)
        return width(kind), left, self.operand(kind, second)

    def read(
        self, result: str, opcode: str, flags: str, text: str
    ) -> Instruction | Phi | Terminator:
        if opcode in integers.WRAPPING:
            return self.arithmetic(result, opcode, "nsw" in flags, text)
        if opcode in ("sdiv", "srem", "udiv", "urem"):
            bits, left, right = self.pair(text)
            division = made.SignedDivision if opcode[0] == "s" else made.UnsignedDivision
            return division(result, left, right, bits, opcode.endswith("rem"))
        if opcode in CASTS:
            source, _, target = text.rpartition(" to ")
            kind, value = self.typed(source)
            widths = width(kind), width(self.types.named(target))
            cast = CASTS[opcode](*widths)
            if opcode in ("fptosi", "fptoui"):
                unfitting = partial(floats.known_not_to_fit, *widths, opcode == "fptosi")
                return made.Partial(result, cast, (value,), unfitting, UNFITTING_FLOAT)
            return Pure(result, cast, (value,))
        if opcode in floats.ARITHMETIC:
            first, *others = split(text)
            kind, value = self.typed(first)
            bits = width(kind)
            operands = (value, *(self.operand(kind, each) for each in others))
            return Pure(
                result, lambda *given: floats.calculate(opcode, given, bits, bits), operands
            )
        reader = getattr(self, f"read_{opcode}", None)
        if reader is None:
            raise NotUnderstood(f"the LLVM instruction {opcode}")
        decoded: Instruction | Phi | Terminator = reader(result, text)
        return decoded

    def arithmetic(self, result: str, opcode: str, no_signed_wrap: bool, text: str) -> Instruction:
        bits, left, right = self.pair(text)
        if bits == 1:
            if opcode not in LOGICAL:
                raise NotUnderstood(f"{opcode} on a truth value")
            return Pure(result, LOGICAL[opcode], (left, right))
        if no_signed_wrap and opcode in EXACT:
            return made.SignedArithmetic(result, left, right, bits, EXACT[opcode])
        if opcode in ("shl", "lshr", "ashr") and not is_below(right, bits):
            return made.Partial(
                result,
                lambda a, b: wrapped(integers.shifted(opcode, a, b, bits), bits),
                (left, right),
                lambda _, amount: integers.known_oversized(amount, bits),
                OVERSIZED_SHIFT,
            )
        operation = integers.WRAPPING[opcode]
        return Pure(result, lambda a, b: wrapped(operation(a, b, bits), bits), (left, right))

    def read_icmp(self, result: str, text: str) -> Instruction:
        predicate, _, operands = text.partition(" ")
        bits, left, right = self.pair(operands)
        compare = integers.PREDICATES[predicate]
        if bits == 1:
            return Pure(
                result, lambda a, b: compare(choose(a, 1, 0), choose(b, 1, 0), 1), (left, right)
            )
        return Pure(result, lambda a, b: compare(a, b, bits), (left, right))

    def read_fcmp(self, result: str, text: str) -> Instruction:
        predicate, _, operands = text.partition(" ")
        bits, left, right = self.pair(operands)
        return Pure(result, lambda a, b: floats.compare(predicate, a, b, bits), (left, right))

    def read_select(self, result: str, text: str) -> Instruction:
        (kind, condition), *arms = map(self.typed, split(text))
        width(kind)
        return made.Select(result, condition, arms[0][1], arms[1][1])

    def read_freeze(self, result: str, text: str) -> Instruction:
        return Pure(result, lambda value: value, (self.typed(text)[1],))

    def read_extractvalue(self, result: str, text: str) -> Instruction:
        whole, *path = split(text)
        indices = [int(each.split()[-1]) for each in constant_indices(path)]
        return Pure(
            result, lambda value: reduce(tuple.__getitem__, indices, value), (self.typed(whole)[1],)
        )

    def read_insertvalue(self, result: str, text: str) -> Instruction:
        whole, part, *path = split(text)
        indices = [int(each.split()[-1]) for each in constant_indices(path)]
        operands = (self.typed(whole)[1], self.typed(part)[1])
        return Pure(result, lambda value, new: replaced(value, indices, new), operands)

    read_extractelement = read_extractvalue
    read_insertelement = read_insertvalue

    def read_alloca(self, result: str, text: str) -> Instruction:
        kind, *others = split(text)
        if any(not each.startswith("align") for each in others):
            raise NotUnderstood("an array of variable length")
        return made.Allocate(result, self.types.named(kind).size)

    def read_getelementptr(self, result: str, text: str) -> Instruction:
        source, base, *path = split(text)
        kind: Type = Array(self.types.named(source), 0, 1)
        offset, indices = 0, []
        for step in path:
            assert not isinstance(kind, Scalar)
            index_kind, index = self.types.typed(step)
            if isinstance(kind, Structure) or index.lstrip("-").isdigit():
                start, kind = kind.member(int(index))
                offset += start
            else:
                kind = kind.element
                indices.append((self.operand(index_kind, index), width(index_kind), kind.size))
        return made.Address(result, self.typed(base)[1], offset, tuple(indices))

    def read_load(self, result: str, text: str) -> Instruction:
        kind, address, *_ = split(ORDERING.sub("", text))
        return made.Load(result, self.typed(address)[1], self.types.named(kind))

    def read_store(self, result: str, text: str) -> Instruction:
        value, address, *_ = split(ORDERING.sub("", text))
        return made.Store(result, self.typed(address)[1], *self.typed(value))

    def read_atomicrmw(self, result: str, text: str) -> Instruction:
        name, _, operands = ORDERING.sub("", text).partition(" ")
        address, value, *_ = split(operands)
        kind, operand = self.typed(value)
        operation = integers.WRAPPING.get(name)
        if operation is None and name != "xchg":
            raise NotUnderstood(f"the atomic operation {name}")

        def update(old: Value, new: Value) -> Value:
            return operation(old, new, width(kind)) if operation else new

        return made.Update(result, self.typed(address)[1], kind, operand, update)

    def read_cmpxchg(self, result: str, text: str) -> Instruction:
        operands = ORDERING.sub("", text).removeprefix("weak ").removeprefix("volatile ")
        address, expected, new = map(self.typed, split(operands)[:3])
        return made.CompareExchange(result, address[1], width(new[0]), expected[1], new[1])

    def read_fence(self, result: str, text: str) -> Instruction:
        return Pure(result, lambda: None, ())

    def read_call(self, result: str, text: str) -> Instruction:
        callee = CALLEE.search(text)
        if callee is None or " asm " in text:
            raise NotUnderstood("inline assembly")
        given = split(text[callee.end() + 1 : closing(text, callee.end())])
        arguments = tuple(self.typed(each)[1] for each in given if not each.startswith("metadata"))
        return made.Call(result, self.operand(self.types.named("ptr"), callee[0]), arguments)

    def read_phi(self, result: str, text: str) -> Phi:
        kind, rest = self.types.typed(text)
        edges = (split(edge[1:-1]) for edge in split(rest))
        return Phi(result, kind, {label[1:]: self.operand(kind, value) for value, label in edges})

    def read_br(self, result: str, text: str) -> Terminator:
        labels = LABEL.findall(text)
        if len(labels) == 1:
            return made.Jump(labels[0])
        return made.Branch(self.typed(split(text)[0])[1], *labels)

    def read_switch(self, result: str, text: str) -> Terminator:
        kind, value = self.typed(split(text)[0])
        cases = re.findall(rf"i\d+ (-?\d+), label %({NAME})", text.partition("[")[2])
        numbered = tuple((int(number), label) for number, label in cases)
        if width(kind) == 1:
            raise NotUnderstood("a switch on a truth value")
        return made.Switch(value, width(kind), numbered, LABEL.findall(text)[0])

    def read_ret(self, result: str, text: str) -> Terminator:
        return made.Return(None if text == "void" else self.typed(text)[1])

    def read_unreachable(self, result: str, text: str) -> Terminator:
        return made.Unreachable()


def width(kind: Type) -> int:
    if not isinstance(kind, Scalar):
        raise NotUnderstood("arithmetic on vectors")
    return kind.bits


def is_below(operand: Operand, limit: int) -> bool:
    text = operand.partition(":")[0]
    return text.isdigit() and int(text) < limit


def constant_indices(path: list[str]) -> list[str]:
    if any("%" in each for each in path):
        raise NotUnderstood("a vector with a variable index")
    return path


def replaced(whole: Value, indices: list[int], part: Value) -> Value:
    if not indices:
        return part
    index = indices[0]
    return (*whole[:index], replaced(whole[index], indices[1:], part), *whole[index + 1 :])


Cast = Callable[[Value], Value]


def resize(source: int, target: int) -> Cast:
    if target == 1:
        return lambda value: equal(unsigned(value, 1), 1)
    if source == 1:
        return lambda value: choose(value, 1, 0)
    if source < target:
        return lambda value: unsigned(value, source)
    return lambda value: wrapped(value, target)


def extend_sign(source: int, target: int) -> Cast:
    if source == 1:
        return lambda value: choose(value, -1, 0)
    return lambda value: signed(value, source)


def to_float(extend: Callable[[int, int], Cast]) -> Callable[[int, int], Cast]:
    def cast(source: int, target: int) -> Cast:
        whole, convert = extend(source, source + 1), floats.integer_to_float(target)
        return lambda value: opaque(convert, (whole(value),), 0, (1 << target) - 1)

    return cast


def from_float(source: int, target: int) -> Cast:
    convert, fit = floats.float_to_integer(source, target), resize(target + 1, target)
    return lambda value: fit(opaque(convert, (value,), 0, (1 << target) - 1))


def between_floats(source: int, target: int) -> Cast:
    return lambda value: floats.calculate("fpext", (value,), source, target)


CASTS: dict[str, Callable[[int, int], Cast]] = {
    **dict.fromkeys(("trunc", "zext", "ptrtoint", "inttoptr", "bitcast"), resize),
    "sext": extend_sign,
    "sitofp": to_float(extend_sign),
    "uitofp": to_float(resize),
    "fptosi": from_float,
    "fptoui": from_float,
    "fpext": between_floats,
    "fptrunc": between_floats,
}
