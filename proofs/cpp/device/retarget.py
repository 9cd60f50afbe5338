"""Turns device IR into machine code for the CPU, in which runner.cpp sees every access to memory.

Kernels run on operands that are all zeros. So an instruction that only multiplies or rearranges
such data is taken to give zero. Any other that has no model ends the run as not understood.
"""

import re
from collections.abc import Callable, Iterator, Mapping

from kernspec.proofs.cpp.device.facts import is_provided
from kernspec.proofs.cpp.device.kinds import FACTOR, MATRICES, value_of, with_kinds
from kernspec.proofs.cpp.device.products import DOT_PRODUCT, factors
from kernspec.proofs.cpp.ir.module import Definition, Module
from kernspec.proofs.cpp.ir.rewrite import BY_VALUE, slots, target_machine, text_constant
from kernspec.proofs.cpp.ir.syntax import NAME, closing, split
from kernspec.proofs.cpp.ir.types import split_type
from kernspec.proofs.cpp.native.instrument import (
    CUTTING,
    DECLARATIONS,
    Instrumenter,
    Object,
    watched,
)
from kernspec.spec.trace import Location

GIVES_ZERO = re.compile(
    r"mma\.|ldmatrix\.|movmatrix\.|dp[24]a\.|v_dot|v_(mul_i32_i24|add3_u32|mad_f32|mad_i32_i24)"
    r"|llvm\.amdgcn\.(mfma|wmma|[suf]+dot|perm$)"
)
DOES_NOTHING = re.compile(
    r"$|cp\.async\.(wait|commit)|prefetch\.|griddepcontrol\.|fence\.|membar\.|s_waitcnt|s_nop"
    r"|llvm\.amdgcn\.(sched|s\.(waitcnt|sleep|setprio|prefetch)|wave\.barrier|iglp)|llvm\.assume"
)
BLANKS = re.compile(r"^(?:\s|\\0A|\\09)*")
ASYNC_COPY = re.compile(r"cp\.async\.c[ag]\.shared\.global\S* \[\$0\], \[\$1\], (\d+|\$2);$")
SPECIAL_CALL = re.compile(
    r'  (?:(%\w+) = )?(?:tail )?call (.+?) (?:asm [\w ]*"([^"]*)", "[^"]*"'
    r"|@(llvm\.(?:amdgcn|nvvm|mem|assume|trap|debugtrap)[\w.]*))(?=\()"
)
ACCESS = re.compile(
    r"(  (?:%\w+ = (?:load|atomicrmw|cmpxchg)|store) (?:atomic |volatile |weak )*)(.*)"
)
ADDRESS = re.compile(r"(?:^|^\w+ )ptr (%\w+)")
DERIVED = re.compile(r"  (%\w+) = (?:alloca |(?:getelementptr [^\n]*?, |bitcast )ptr (%\w+))")
FLOW = re.compile(
    r"(%\w+) = (?:add|sub|mul|[su]div|[su]rem|shl|[sz]ext|trunc|load) ([^!\n]*)"
    r"|store i\d+ (%\w+), ptr (%\w+)"
)
DEVICE_ONLY = re.compile(
    r",? addrspace\(\d+\)|\b(?:ptx_kernel|amdgpu_kernel|externally_initialized) "
    r'|(?<=declare )hidden | syncscope\("[^"]*"\)|,? comdat(?:\([^)]*\))?| #\d+\b'
)
DROPPED = re.compile(
    r"(?m)^(?:target |\$|attributes |@llvm\.|@kernspec_wanted|@__hip_cuid"
    r"|declare [^@]*@llvm\.(?:amdgcn|nvvm|mem)).*"
)
DYNAMIC_SHARED = re.compile(rf"(?m)^(@{NAME}) = external .*addrspace\(3\) global .*")
RUNNER = """
@kernspec_shared = external hidden global i8
declare ptr @kernspec_read(ptr, i64)
declare ptr @kernspec_read_integer(ptr, i64)
declare ptr @kernspec_write(ptr, i64)
declare ptr @kernspec_update(ptr, i64)
declare void @kernspec_copy(ptr, ptr, i64)
declare void @kernspec_copy_to_shared(i32, ptr, i64)
declare void @kernspec_fill(ptr, i8, i64)
declare void @kernspec_abort()
declare void @kernspec_missing(ptr)
declare void @kernspec_factor()
declare void @kernspec_matrix_load()
"""


def for_the_cpu(text: str) -> str:
    """With one address space, and none of the attributes of a GPU's functions."""
    text = DEVICE_ONLY.sub("", text).replace("addrspacecast", "bitcast").replace("byref(", "byval(")
    return re.sub(r"(@llvm\.[\w.]*?)\.p\d+(?=[.(])", r"\1.p0", text)


def indices(body: str) -> set[str]:
    """The registers whose values may become part of an address within one function."""
    sources: dict[str, list[str]] = {}
    for result, operands, stored, place in FLOW.findall(body):
        sources.setdefault(result or place, []).extend(re.findall(r"%\w+", operands or stored))
    waiting = re.findall(r"getelementptr [^!\n]*i\d+ (%\w+)", body)
    for arguments in re.findall(r"call [^@\n]*\bptr [^@\n]*@[^(\n]*(\([^!\n]*)", body):
        waiting += re.findall(r"i\d+ [\w ]*(%\w+)", arguments)  # of a call that gives an address
    found = set(waiting)
    while waiting:
        new = set(sources.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


class DeviceInstrumenter(Instrumenter):
    may_crash = re.compile("(?!)")  # every access that can is a call

    def __init__(self, module: Module, tag: int) -> None:
        super().__init__(module, tag)
        self.unmodelled: dict[str, str] = {}  # instructions, with the symbols of their names

    def instructions(self, definition: Definition) -> Iterator[tuple[str, int]]:
        local: set[str] = set()  # pointers into the function's own variables
        narrowed = indices(definition.body)
        for number, (text, debug) in enumerate(super().instructions(definition)):
            if access := ACCESS.match(text):
                lines = self.located(access, local, f"%kernspec.at{number}")
            elif derived := DERIVED.match(text):
                lines = [text]
                if derived[2] is None or derived[2] in local:
                    local.add(derived[1])
            elif "call " in text and (call := SPECIAL_CALL.match(text)):
                given = split(text[call.end() + 1 : closing(text, call.end())])
                lines = self.modelled(call, [" ".join(value_of(each)) for each in given], local)
            elif (cut := CUTTING.match(text)) and cut[1] in narrowed:
                lines = [watched(cut)]
            else:
                lines = [text]
            for line in lines:
                yield line, debug

    def located(self, access: re.Match[str], local: set[str], place: str) -> list[str]:
        """A GPU's rules of alignment are not checked, and the CPU's must not matter."""
        head, operands = access.groups()
        if operands.rpartition(", align")[0].rpartition(" ")[2] in local and "<" not in operands:
            return [access[0]]
        parts = split(operands)
        is_update = "atomicrmw" in head or "cmpxchg" in head
        at = 0 if is_update else 1
        if not is_update and "atomic" not in head:
            parts[-1] = "align 1"
        address = ADDRESS.search(parts[at])
        if address is None or address[1] in local:
            return [head + ", ".join(parts)]
        kind = split_type(parts[1 - at].replace("bfloat", "half"))[0]
        how = "update" if is_update else "write" if "store" in head else "read"
        how += "_integer" * (how == "read" and kind in ("i32", "i64", "ptr"))
        parts[at] = parts[at].replace(address[1], place)
        size = self.module.types.named(kind).size
        call = f"  {place} = call ptr @kernspec_{how}(ptr {address[1]}, i64 {size})"
        return [call, head + ", ".join(parts)]

    def modelled(self, call: re.Match[str], given: list[str], local: set[str]) -> list[str]:
        result, returns, assembly, intrinsic = call.groups()
        name = intrinsic or BLANKS.sub("", assembly)
        if name.startswith("llvm.mem"):
            helper = "fill" if "memset" in name else "copy"
            return [f"  call void @kernspec_{helper}({', '.join(given[:3])})"]
        if copy := ASYNC_COPY.match(name):
            size = given[2].split()[-1] if copy[1] == "$2" else copy[1]
            return [f"  call void @kernspec_copy_to_shared({given[0]}, {given[1]}, i64 {size})"]
        if re.match(r"llvm\.(debug)?trap|(s_)?trap\b", name):
            return ["  call void @kernspec_abort()"]
        kind = value_of(re.sub(r"^(?:contract |fast )*", "", returns)).type
        lines = [f"  {result} = freeze {kind} zeroinitializer"] if result else []
        if not (GIVES_ZERO if result else DOES_NOTHING).match(name):
            symbol = f"@kernspec.unmodelled{len(self.unmodelled)}"
            symbol = self.unmodelled.setdefault(f"@{name.partition(' ')[0]}", symbol)
            lines.insert(0, f"  call void @kernspec_missing(ptr {symbol})")
        return lines


class KindInstrumenter(DeviceInstrumenter):
    """Leaves for kinds.py what the instructions that give zero would have done."""

    may_crash = re.compile(r"  %\S+ = (?:f(?!reeze)|[su]itofp|mul|call)")  # so that uses have lines

    def instructions(self, definition: Definition) -> Iterator[tuple[str, int]]:
        for text, debug in super().instructions(definition):
            if call := DOT_PRODUCT.search(text):
                yield from ((each, debug) for each in self.factors("dp4a.", split(call[1])))
            yield text, debug

    def factors(self, name: str, given: list[str]) -> list[str]:
        return [f"  call void {FACTOR}(i32 {kind}, {each})" for kind, each in factors(name, given)]

    def modelled(self, call: re.Match[str], given: list[str], local: set[str]) -> list[str]:
        result, returns, assembly, intrinsic = call.groups()
        name = intrinsic or BLANKS.sub("", assembly)
        if not re.match(r"ldmatrix\.\S*m8n8\.\S*b16 ", name) or "+" in name:
            return [*self.factors(name, given), *super().modelled(call, given, local)]
        cast = {"ptr": "ptrtoint", "i64": "trunc", "i32": "bitcast"}[given[0].partition(" ")[0]]
        row, is_transposed = f"%kernspec.row{result[1:]}", int(".trans" in name)
        return [
            f"  {row} = {cast} {given[0]} to i32",
            f"  {result} = call {returns} {MATRICES}(i32 {row}, i64 {is_transposed})",
        ]


def entry_point(module: Module, definition: Definition, number: int) -> str:
    """A function that takes a kernel's arguments from their slots, in the runner's table."""
    lines, passed, end = [], [], 0
    for parameter, offset, size in slots(module, definition):
        end, kind = offset + size, parameter.rpartition(" ")[0]
        lines.append(f"%at{offset} = getelementptr i8, ptr %slots, i64 {offset}")
        if not BY_VALUE.search(parameter):
            lines.append(f"%is{offset} = load {split_type(kind)[0]}, ptr %at{offset}, align 1")
        passed.append(f"{kind} %{'at' if BY_VALUE.search(parameter) else 'is'}{offset}")
    lines += [f"call void {definition.symbol}({', '.join(passed)})", "ret void"]
    return (
        f"define internal void @kernspec.enter{number}(ptr %slots) {{\n"
        + "\n".join(lines)
        + "\n}\n"
        f"@kernspec.entry{number} = global {{ i64, i64, ptr }} {{ i64 {number}, "
        f'i64 {-(-end // 8)}, ptr @kernspec.enter{number} }}, section "kernspec_entries", align 8'
    )


def runnable(
    text: str,
    entries: Mapping[int, str],
    tag: int,
    is_hidden: Callable[[Location | None], bool],
    follows_kinds: bool,
) -> Object:
    """`entries` gives each kernel's symbol the number by which a launch names it."""
    import llvmlite.binding as llvm

    code, separator, metadata = text.partition("\n!")
    for symbol in DYNAMIC_SHARED.findall(code):
        code = re.sub(rf"{re.escape(symbol)}(?![-\w.$]| = )", "@kernspec_shared", code)
    code = for_the_cpu(DROPPED.sub("", DYNAMIC_SHARED.sub("", code)))
    code = re.sub(
        r"(?m)^define (?:(?:internal|\w+_odr|dso_local|protected|hidden|weak) )*",
        "define internal ",
        code,
    )
    module = Module(code + separator + metadata)
    instrumenter = (KindInstrumenter if follows_kinds else DeviceInstrumenter)(module, tag)
    parts = [
        re.sub(r",? !\w+ !\d+", "", module.preamble),
        *(RUNNER, *DECLARATIONS),
        *(
            instrumenter.function(d, is_hidden(module.origin(d)))
            for d in module.definitions.values()
        ),
        *(entry_point(module, module.definitions[each], n) for n, each in entries.items()),
        *(text_constant(symbol, name) for name, symbol in instrumenter.unmodelled.items()),
    ]
    parsed = llvm.parse_assembly("\n".join(parts), llvm.create_context())
    parsed.data_layout = str((machine := target_machine()).target_data)
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.add_sroa_pass()
    passes.run(parsed, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(0)))
    if follows_kinds:  # only now, when most variables have become registers
        parsed = llvm.parse_assembly(with_kinds(str(parsed)), llvm.create_context())
    needed = [each for each in module.declared if not is_provided(each)]
    return Object(
        bytes(machine.emit_object(parsed)), tag, [*instrumenter.locations], [], needed, []
    )
