"""Makes retargeted IR tell kinds.h how numbers are made, moved and used.

A register's tags are a pointer to one tag for each of its bytes. Copies, masks and shifts carry
them along. Whatever else makes a value leaves it untyped, and no use of that is a fault.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kernspec.proofs.cpp.ir.module import Definition, Module
from kernspec.proofs.cpp.ir.rewrite import BY_VALUE
from kernspec.proofs.cpp.ir.syntax import NAME, closing, split, without_attachments
from kernspec.proofs.cpp.ir.types import Scalar, Type, split_type

KINDS = ("untyped", "f16", "bf16", "f32", "f64", "an integer", "quantized codes")  # as in kinds.h
UNTYPED, F16, BF16, F32, F64, INTEGER, CODES = range(len(KINDS))
FLOATS = {"half": F16, "bfloat": BF16, "float": F32, "double": F64}
WIDEST_VALUE = 4096  # bytes
COMPUTED = [
    f"getelementptr (i64, ptr @kernspec_computed, i64 {kind * WIDEST_VALUE})"
    for kind in range(len(KINDS))
]
NO_TAGS = COMPUTED[UNTYPED]
# Calls that stand for what an instruction does with its operands. They are taken out here.
FACTOR, MATRICES = "@kernspec_factor", "@kernspec_matrix_load"
DECLARED = """
@kernspec_computed = external hidden global i64
@kernspec_returned = external hidden global ptr
declare ptr @kernspec_loaded(ptr, i64, ptr)
declare void @kernspec_stored(ptr, i64, ptr)
declare void @kernspec_copied(ptr, i64, ptr)
declare ptr @kernspec_kept(ptr, i64, ptr)
declare ptr @kernspec_shifted(ptr, i64, ptr, i64, i64)
declare ptr @kernspec_inserted(ptr, i64, ptr, ptr, i64, i64)
declare ptr @kernspec_masked(ptr, i64, ptr, ptr, i64, i64, i64)
declare ptr @kernspec_matrices(ptr, i64, i32, i64)
declare void @kernspec_used(ptr, i64, i64)
"""
ON_FLOATS = ("fadd", "fsub", "fmul", "fdiv", "frem", "fneg", "fcmp", "fpext", "fptrunc")
TO_INTEGER, FROM_INTEGER = ("fptosi", "fptoui"), ("sitofp", "uitofp")
PRODUCTS = ("@kernspec_mul_i32", "@kernspec_mul_i64", "@kernspec_multiply")
INSTRUCTION = re.compile(
    rf"  (?:(%{NAME}) = )?(?:tail )?(\w+) (?:(?:contract|fast|nnan|ninf|nsz|arcp|afn|reassoc"
    r"|nuw|nsw|nneg|exact|disjoint|atomic|volatile|weak|[ou](?:eq|ne|g[te]|l[te])|ord|uno) )*(.*)"
)
CALLEE = re.compile(rf" ([@%]{NAME})\(")
PLUMBING = re.compile(r"\bptr (?:%kernspec\.top|@kernspec_top)\b")


class Value(NamedTuple):
    type: str
    text: str = ""

    @property
    def float_kind(self) -> int:
        return FLOATS.get(self.type.removesuffix(">").rpartition(" ")[2], UNTYPED)

    @property
    def is_data(self) -> bool:
        return self.type not in ("ptr", "void", "i1") and not self.type.endswith(" i1>")

    @property
    def is_word(self) -> bool:
        return self.type in ("i8", "i16", "i32", "i64")


class Instruction(NamedTuple):
    line: int
    result: str
    operation: str
    operands: str


def value_of(text: str) -> Value:
    """bfloat is a type that `split_type` does not know, and that has the size of this one."""
    kind, rest = split_type(re.sub(r"(?<![\w.%@])bfloat\b", "i016", text))
    return Value(kind.replace("i016", "bfloat"), rest.replace("i016", "bfloat"))


def with_kinds(text: str) -> str:
    module = Module(text)
    functions = (Tagging(module, each).text() for each in module.definitions.values())
    return "\n".join([module.preamble, DECLARED, *functions, module.metadata_text])


class Tagging:
    """Of one function. After its own parameters it gets their tags, and room for its result's."""

    def __init__(self, module: Module, definition: Definition) -> None:
        self.module, self.definition = module, definition
        self.lines = definition.body.split("\n")
        matches = (INSTRUCTION.match(without_attachments(each)[0]) for each in self.lines)
        self.instructions = [Instruction(at, *m.groups("")) for at, m in enumerate(matches) if m]
        self.makers = {each.result: each for each in self.instructions if each.result}
        self.known: dict[str, str] = {}  # the tags of registers
        self.rooms: list[str] = []
        self.before: dict[int, list[str]] = {}  # new lines
        self.waiting: list[Instruction] = []  # phis whose tags are asked for
        self.count = 0

    def text(self) -> str:
        header = self.header()
        for each in self.instructions:
            self.follow(each)
        joined: dict[int, list[tuple[str, str, int]]] = {}
        while self.waiting:
            phi = self.waiting.pop()
            end = next(
                at for at in range(phi.line, len(self.lines)) if " = phi " not in self.lines[at]
            )
            joined.setdefault(end, []).append(self.join(phi))
        for end, own in joined.items():  # in two steps, as one phi may be another's operand
            lines = [
                self.call_with_room(f"{new}.kept", "kept", n, f"ptr {old}") for old, new, n in own
            ]
            lines += [self.call_with_room(new, "kept", n, f"ptr {new}.kept") for _, new, n in own]
            self.before[end] = lines + self.before.get(end, [])
        body = (e for at, line in enumerate(self.lines) for e in (*self.before.get(at, ()), line))
        label = [next(body)] if not self.lines[0].startswith(" ") else []
        return "\n".join([header + " {", *label, *self.rooms, *body, "}"])

    def header(self) -> str:
        header, more = self.definition.header, []
        if not self.takes_tags(self.definition.symbol):
            return header
        first = int(not self.lines[0].startswith(" "))
        for each in self.definition.parameters:
            value, name = value_of(each), self.name()
            if copied := BY_VALUE.search(each):
                self.copy(first, each.rpartition(" ")[2], self.size(Value(copied[1])), name)
            self.known[value.text] = name
            more += [f"ptr {name}"] * bool(copied or value.is_data)
        if value_of(re.sub(r"^define (?:internal )?", "", header)).is_data:
            more.append("ptr %kernspec.room")
        return with_arguments(header, header.index(self.definition.symbol + "("), more)

    def takes_tags(self, callee: str) -> bool:
        definition = self.module.definitions.get(callee)
        return "..." not in definition.header if definition else callee[0] == "%"

    def name(self) -> str:
        self.count += 1
        return f"%kernspec.tags{self.count}"

    def type(self, value: Value) -> Type:
        return self.module.types.named(re.sub(r"(?<![\w.%])bfloat\b", "half", value.type))

    def size(self, value: Value) -> int:
        kind = self.type(value)
        return kind.stored if isinstance(kind, Scalar) else kind.size

    def add(self, line: int, text: str) -> None:
        self.before.setdefault(line, []).append(text)

    def room(self, size: int) -> str:
        self.rooms.append(f"{(name := self.name())} = alloca [{size} x i64]")
        return name

    def call_with_room(self, name: str, helper: str, size: int, rest: str) -> str:
        return f"{name} = call ptr @kernspec_{helper}(ptr {self.room(size)}, i64 {size}, {rest})"

    def after(self, made: Instruction, text: str) -> str:
        self.add(made.line + 1, f"{(name := self.name())} = {text}")
        return name

    def helped(self, made: Instruction, helper: str, value: Value, rest: str) -> str:
        name = self.name()
        self.add(made.line + 1, self.call_with_room(name, helper, self.size(value), rest))
        return name

    def copy(self, line: int, to: str, size: int, source: str = "null") -> None:
        self.add(line, f"call void @kernspec_copied(ptr {to}, i64 {size}, ptr {source})")

    def use(self, at: Instruction, value: Value, kind: int) -> None:
        if (tags := self.tags(value.text)) not in COMPUTED:
            self.add(
                at.line, f"call void @kernspec_used(ptr {tags}, i64 {self.size(value)}, i64 {kind})"
            )

    def multiply(self, at: Instruction, factors: list[Value]) -> None:
        """A constant factor spreads bits, or hashes them."""
        for each in factors if all(e.is_word and e.text[0] == "%" for e in factors) else ():
            self.use(at, each, INTEGER)

    def follow(self, at: Instruction) -> None:
        """Adds what an instruction does besides making a value."""
        _, result, operation, operands = at
        if operation == "call":
            self.call(at)
        elif operation == "store" and not PLUMBING.search(operands):
            value, address = map(value_of, split(operands)[:2])
            if value.is_data:
                given = (
                    f"ptr {pointer(address)}, i64 {self.size(value)}, ptr {self.tags(value.text)}"
                )
                self.add(at.line, f"call void @kernspec_stored({given})")
        elif operation in ("atomicrmw", "cmpxchg"):
            address, value = map(value_of, split(operands[operands.index("ptr ") :])[:2])
            self.copy(at.line, address.text, self.size(value))
        elif operation == "alloca":
            self.copy(at.line + 1, result, self.size(value_of(operands)))
        elif operation in (*ON_FLOATS, *TO_INTEGER):
            for each in alike(operands):
                self.use(at, each, each.float_kind)
        elif operation in FROM_INTEGER and (value := alike(operands)[0]).is_word:
            self.use(at, value, INTEGER)
        elif operation == "mul":
            self.multiply(at, alike(operands))
        elif operation == "ret" and self.takes_tags(self.definition.symbol):
            self.give_back(at, value_of(operands))

    def give_back(self, at: Instruction, value: Value) -> None:
        if not value.is_data:
            return
        if (tags := self.tags(value.text)) not in COMPUTED:
            given = f"ptr %kernspec.room, i64 {self.size(value)}, ptr {tags}"
            self.add(at.line, f"{(tags := self.name())} = call ptr @kernspec_kept({given})")
        self.add(at.line, f"store ptr {tags}, ptr @kernspec_returned")

    def call(self, at: Instruction) -> None:
        callee, given = called(at.operands)
        if callee in PRODUCTS:
            self.multiply(at, list(map(value_of, given)))
        elif callee == FACTOR:
            self.lines[at.line] = ""
            self.use(at, value_of(given[1]), int(value_of(given[0]).text))
        elif callee == MATRICES:
            self.lines[at.line] = (
                f"{at.result} = freeze {value_of(at.operands).type} zeroinitializer"
            )
        elif self.takes_tags(callee):
            more = []
            for each in given:
                if (value := value_of(each)).is_data or BY_VALUE.search(each):
                    more.append(f"ptr {self.tags(value.text) if value.is_data else value.text}")
            if (result := value_of(at.operands)).is_data:
                more.append(f"ptr {self.room(self.size(result))}")
                if callee[0] == "%":  # it may be the C library's
                    self.add(at.line, f"store ptr {NO_TAGS}, ptr @kernspec_returned")
            line = self.lines[at.line]
            self.lines[at.line] = with_arguments(line, line.index(f" {callee}("), more)
        elif not callee.startswith("@kernspec_"):
            for value in filter(lambda each: each.float_kind, map(value_of, given)):
                self.use(at, value, value.float_kind)

    def tags(self, operand: str) -> str:
        if operand not in self.known:
            maker = self.makers.get(operand)
            self.known[operand] = self.made(maker) if maker else NO_TAGS
        return self.known[operand]

    def made(self, at: Instruction) -> str:
        _, _, operation, operands = at
        if operation in TO_INTEGER:
            return COMPUTED[INTEGER]
        if operation in (*ON_FLOATS, *FROM_INTEGER):
            return COMPUTED[value_of(operands.rpartition(" to ")[2]).float_kind]
        if operation in ("bitcast", "freeze", "trunc", "zext", "sext", "shl", "lshr", "ashr"):
            return self.moved(at)
        if operation in ("and", "or"):
            return self.masked(at)
        if operation.startswith(("extract", "insert")):
            return self.member(at)
        if operation == "load":
            value, address = map(value_of, split(operands)[:2])
            return self.helped(at, "loaded", value, f"ptr {pointer(address)}")
        if operation == "call":
            return self.given_back(at)
        if operation == "select" and (parts := split(operands))[0].startswith("i1 "):
            one, other = (self.tags(value_of(each).text) for each in parts[1:])
            return (
                one
                if one == other
                else self.after(at, f"select {parts[0]}, ptr {one}, ptr {other}")
            )
        if operation == "phi" and not all(self.is_untyped(each) for each, _ in incoming(operands)):
            self.waiting.append(at)
            return self.name()
        return NO_TAGS

    def is_untyped(self, operand: str) -> bool:
        """Whatever leads to it. A loop's counter is."""
        maker = self.makers.get(operand)
        if maker and maker.operation == "call":
            return called(maker.operands)[0].startswith(("@kernspec_add", "@kernspec_sub"))
        return maker.operation in ("add", "sub") if maker else operand not in self.known

    def join(self, phi: Instruction) -> tuple[str, str, int]:
        """Its tags are copied, as a loop's next iteration fills their room again."""
        ways = ", ".join(
            f"[ {self.tags(each)}, {block} ]" for each, block in incoming(phi.operands)
        )
        self.add(phi.line, f"{(name := self.name())} = phi ptr {ways}")
        return name, self.known[phi.result], self.size(value_of(phi.operands))

    def given_back(self, at: Instruction) -> str:
        (callee, given), result = called(at.operands), value_of(at.operands)
        if callee == MATRICES:
            return self.helped(at, "matrices", result, ", ".join(given))
        if self.takes_tags(callee):
            self.before.setdefault(at.line + 1, []).insert(
                0, f"{(name := self.name())} = load ptr, ptr @kernspec_returned"
            )
            return name
        return COMPUTED[result.float_kind]

    def widened(self, at: Instruction, value: Value) -> str:
        return (
            value.text if value.type == "i64" else self.after(at, f"zext {' '.join(value)} to i64")
        )

    def moved(self, at: Instruction) -> str:
        value, *amount = alike(at.operands)
        if at.operation in ("bitcast", "freeze"):
            return self.tags(value.text) if value.is_data else NO_TAGS
        if not value.is_word or (tags := self.tags(value.text)) == NO_TAGS:
            return NO_TAGS
        if at.operation == "trunc":
            return tags
        bits = self.widened(at, amount[0]) if amount else "0"
        bits = self.after(at, f"sub i64 0, {bits}") if "shr" in at.operation else bits
        result = value_of(at.operands.rpartition(" to ")[2])
        return self.helped(at, "shifted", result, f"ptr {tags}, i64 {self.size(value)}, i64 {bits}")

    def masked(self, at: Instruction) -> str:
        values = alike(at.operands)
        tags = [self.tags(each.text) for each in values if each.is_word]
        if set(tags) <= {NO_TAGS}:
            return NO_TAGS
        given = [*(f"ptr {e}" for e in tags), *(f"i64 {self.widened(at, e)}" for e in values)]
        neutral = 255 if at.operation == "and" else 0
        return self.helped(at, "masked", values[0], ", ".join([*given, f"i64 {neutral}"]))

    def member(self, at: Instruction) -> str:
        """Of a structure or a vector that is taken apart or put together."""
        first, *indices = split(at.operands)
        whole, inserts = value_of(first), at.operation.startswith("insert")
        part = value_of(indices.pop(0)) if inserts else None
        if not all(each.rpartition(" ")[2].isdigit() for each in indices):
            return NO_TAGS
        offset, kind = 0, self.type(whole)
        for index in indices:
            assert not isinstance(kind, Scalar)
            step, kind = kind.member(int(index.rpartition(" ")[2]))
            offset += step
        tags = self.tags(whole.text)
        if part is None:
            return (
                tags
                if tags == NO_TAGS
                else self.after(at, f"getelementptr i64, ptr {tags}, i64 {offset}")
            )
        own = self.tags(part.text) if part.is_data else NO_TAGS
        return self.helped(
            at, "inserted", whole, f"ptr {tags}, ptr {own}, i64 {kind.size}, i64 {offset}"
        )


def pointer(address: Value) -> str:
    """Without an atomic access's ordering."""
    return re.sub(r" (?:unordered|monotonic|acquire|release|seq_cst)$", "", address.text)


def alike(operands: str) -> list[Value]:
    """Operands of one type, which is written once."""
    first, *others = split(operands.partition(" to ")[0])
    value = value_of(first)
    return [value, *(Value(value.type, each) for each in others)]


def incoming(operands: str) -> Iterator[list[str]]:
    return (split(each[1:-1]) for each in split(value_of(operands).text))


def called(operands: str) -> tuple[str, list[str]]:
    callee = CALLEE.search(operands)
    assert callee
    return callee[1], split(operands[callee.end() : closing(operands, callee.end() - 1)])


def with_arguments(text: str, callee: int, more: list[str]) -> str:
    end = closing(text, opening := text.index("(", callee))
    return text[: opening + 1] + ", ".join([*split(text[opening + 1 : end]), *more]) + text[end:]
