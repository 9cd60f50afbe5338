"""Changes to a module that both the symbolic executor and the native replay then see."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from kernspec.proofs.cpp.ir.module import Definition, Module
from kernspec.proofs.cpp.ir.syntax import DEBUG, NAME, SYMBOL, source_names, unescape
from kernspec.proofs.cpp.ir.types import Scalar, Type, members, split_type

STUB_PREFIX = "__device_stub__"
ARGUMENT_CODES = {"ptr": "Q", "i32": "i", "i64": "q", "float": "f"}
UNSPELLABLE = re.compile(r"[&#]|\(lambda|\(unnamed|\(anonymous")
KERNEL_NAME = re.compile(r"@kernspec\.kernel\.\d+")
BY_VALUE = re.compile(rf"by(?:val|ref)\((%{NAME}|[^()]*)\)")
TRAP = re.compile(r"call void @llvm\.(?:debug)?trap\(\)")
# Clang marks a variable that is declared without a value by filling it with a pattern.
UNSET = ", !annotation !"
FILL = re.compile(r"  (?:store (\w+) .*, ptr |call void @llvm.mem[^%]*)(%\w+),")


def plain(parameter: str) -> str:
    """A parameter without its attributes."""
    return " ".join(split_type(parameter))


def declare(module: Module, symbol: str) -> None:
    if symbol not in module.definitions and symbol not in module.declared:
        module.preamble += f"declare void {symbol}(...)\n"
        module.declared.add(symbol)


def with_body(module: Module, definition: Definition, lines: Sequence[str]) -> None:
    """Replaces a body. The function loses its source location: it is no longer the target's."""
    header = DEBUG.sub("", definition.header).rstrip()
    body = "\n".join(f"  {line}" for line in lines)
    module.definitions[definition.symbol] = Definition(definition.symbol, header, body)


def tail_call(definition: Definition, callee: str) -> list[str]:
    returns = definition.returns
    passed = [each for each in definition.parameters if each != "..."]
    call = f"call {returns} {callee}({', '.join(passed)})"
    return [call, "ret void"] if returns == "void" else [f"%r = {call}", f"ret {returns} %r"]


def redirect(module: Module, definition: Definition, callee: str) -> None:
    """Makes a function pass its arguments to another and do nothing else."""
    declare(module, callee)
    with_body(module, definition, tail_call(definition, callee))


def define_as(module: Module, symbol: str, callee: str) -> None:
    """Gives a function that is only declared a local body, which calls another."""
    declaration = re.search(rf"(?m)^declare ([^@\n]*{re.escape(symbol)}\(.*)\n", module.preamble)
    assert declaration
    module.preamble = module.preamble.replace(declaration[0], "")
    module.declared.remove(symbol)
    bare = Definition(symbol, f"define {declaration[1]}", "")
    named = [each if each == "..." else f"{each} %p{at}" for at, each in enumerate(bare.parameters)]
    header = f"define internal {bare.returns} {symbol}({', '.join(named)})"
    redirect(module, Definition(symbol, header, ""), callee)


def announce(module: Module, definition: Definition, hook: str, after: str) -> str:
    """Adds a function that calls `hook` and `definition` with its own arguments, then `after`."""
    declare(module, hook)
    declare(module, after)
    symbol = f'@"{hook[1:]}.{definition.symbol[1:].strip(chr(34))}"'
    parameters = ", ".join(definition.parameters)
    header = f"define internal {definition.returns} {symbol}({parameters})"
    call, leave = tail_call(definition, definition.symbol)
    lines = [f"call void {hook}({parameters})", call, f"call void {after}()", leave]
    with_body(module, Definition(symbol, header, ""), lines)
    return symbol


def announce_mentioned(
    module: Module, definition: Definition, hook_for: Callable[[Definition], str], after: str
) -> None:
    """Every function whose address `definition` hands out is announced, if it has a hook."""

    def wrapped(match: re.Match[str]) -> str:
        target = module.definitions.get(match[0])
        called = match.string.startswith("(", match.end())
        if called or (target is None and match[0] not in module.declared):
            return match[0]
        hook = hook_for(target) if target else ""
        return announce(module, target, hook, after) if target and hook else "@kernspec_unannounced"

    declare(module, "@kernspec_unannounced")
    body = SYMBOL.sub(wrapped, definition.body)
    module.definitions[definition.symbol] = Definition(definition.symbol, definition.header, body)


def surround(module: Module, definition: Definition, on_entry: str, on_return: str = "") -> None:
    """Calls one hook before anything else in a function, and another before it returns."""
    declare(module, on_entry)
    body = f"  call void {on_entry}()\n{definition.body}"
    if on_return:
        declare(module, on_return)
        body = re.sub(r"(?m)^  ret void(.*)", rf"  call void {on_return}()\1\n\g<0>", body)
    if debug := DEBUG.search(definition.body):  # LLVM wants a location on every call
        body = body.replace("()\n", f"(), {debug[0]}\n", 1)
    module.definitions[definition.symbol] = Definition(definition.symbol, definition.header, body)


def text_constant(symbol: str, text: str) -> str:
    spelt = "".join(f"\\{byte:02X}" for byte in text.encode() + b"\0")
    return f'{symbol} = private constant [{len(spelt) // 3} x i8] c"{spelt}"\n'


def pointer_offsets(kind: Type) -> list[int]:
    if isinstance(kind, Scalar):
        return [0] if kind.kind == "pointer" else []
    return [at + inner for at, member in members(kind) for inner in pointer_offsets(member)]


def pointer_arguments(module: Module, definition: Definition) -> tuple[list[str], list[str]]:
    """The pointers that a function is given, and the lines that load those inside structures."""
    direct: list[str] = []
    inside: list[str] = []
    lines: list[str] = []
    for parameter in definition.parameters:
        if copied := BY_VALUE.search(parameter):
            for offset in pointer_offsets(module.types.named(copied[1])):
                name = f"%kernspec.member{len(inside)}"
                lines.append(f"{name}.at = getelementptr i8, {plain(parameter)}, i64 {offset}")
                lines.append(f"{name} = load ptr, ptr {name}.at")
                inside.append(f"ptr {name}")
        elif parameter.startswith("ptr "):
            direct.append(plain(parameter))
    return direct + inside, lines


def argument_report(definition: Definition, text: str) -> tuple[str, list[str]]:
    """A letter for each argument as the struct module has them, and lines that report them all."""
    codes, lines, numbers = "", [], []
    for at, parameter in enumerate(definition.parameters):
        kind, register = split_type(parameter)
        codes += "?" if BY_VALUE.search(parameter) else ARGUMENT_CODES.get(kind, "?")
        name = f"%kernspec.argument{at}"
        if kind == "float":
            lines.append(f"{name}.bits = bitcast float {register} to i32")
            lines.append(f"{name} = zext i32 {name}.bits to i64")
        elif kind == "i32":
            lines.append(f"{name} = sext i32 {register} to i64")
        converted = f"i64 {name}" if kind in ("float", "i32") else plain(parameter)
        numbers.append("i64 0" if codes[-1] == "?" else converted)
    given = ", ".join(["ptr @kernspec.arguments", f"ptr {text}", f"i64 {len(numbers)}", *numbers])
    return codes, [*lines, f"call void (ptr, ptr, i64, ...) @kernspec_report({given})"]


def report_launches(module: Module, with_arguments: bool = False) -> None:
    """Makes each kernel's host stub report its name, itself and its pointer arguments."""
    declare(module, "@kernspec_report")
    names = Counter[str]()
    texts = [text_constant("@kernspec.launch", "launch")]
    texts += [text_constant("@kernspec.arguments", "arguments")] * with_arguments
    for definition in list(module.definitions.values()):
        if STUB_PREFIX not in definition.symbol:
            continue
        origin = module.origin(definition)
        name = (origin.function if origin else definition.symbol).removeprefix(STUB_PREFIX)
        names[name] += 1  # debug names leave out the template arguments of a function argument
        name += f" #{names[name]}" * (names[name] > 1)
        text = f"@kernspec.kernel.{len(texts)}"
        texts.append(text_constant(text, name))
        pointers, loads = pointer_arguments(module, definition)
        if with_arguments:
            codes, lines = argument_report(definition, f"{text}.codes")
            texts.append(text_constant(f"{text}.codes", codes))
            loads += lines
        numbers = [f"ptr {definition.symbol}", *pointers]
        arguments = f"ptr @kernspec.launch, ptr {text}, i64 {len(numbers)}, {', '.join(numbers)}"
        call = f"call void (ptr, ptr, i64, ...) @kernspec_report({arguments})"
        with_body(module, definition, [*loads, call, "ret void"])
    module.preamble += "".join(texts)


def stubs(module: Module) -> dict[str, str]:
    """After `report_launches`: for each kernel's name, a C++ expression that names it, or where
    its name is none or has overloads, its symbol on the device side."""
    found, own_stubs = {}, [e for e in module.definitions.values() if STUB_PREFIX in e.symbol]
    signatures = {(source_names(each.symbol)[-1], len(each.parameters)) for each in own_stubs}
    overloads = Counter(name for name, _ in signatures)
    for definition in own_stubs:
        if text := KERNEL_NAME.search(definition.body):
            spelt = module.globals[text[0]].partition(' c"')[2].rpartition('\\00"')[0]
            *spaces, own = source_names(symbol := definition.symbol)
            name, kernel = unescape(spelt).decode(), own.removeprefix(STUB_PREFIX)
            if UNSPELLABLE.search(name) or overloads[own] > 1:
                found[name] = symbol.replace(f"{len(own)}{own}", f"{len(kernel)}{kernel}")
            else:
                found[name] = "::".join([*(s for s in spaces if "_GLOBAL__N" not in s), name])
    return found


def slots(module: Module, definition: Definition) -> Iterator[tuple[str, int, int]]:
    """Each parameter with its offset and its size, where all start at multiples of eight bytes.
    So the pieces that x86-64 makes of a small structure lie as they do in that structure."""
    offset = 0
    for parameter in definition.parameters:
        copied = BY_VALUE.search(parameter)
        size = module.types.named(copied[1] if copied else split_type(parameter)[0]).size
        yield parameter, offset, size
        offset += -(-size // 8) * 8


def report_argument_bytes(module: Module) -> None:
    """After `report_launches`: each stub first reports the bytes of all its arguments."""
    declare(module, "@kernspec_arguments")
    declare(module, "@memcpy")
    for symbol, definition in module.definitions.items():
        if STUB_PREFIX in symbol:
            lines, words = [], 0
            for parameter, offset, size in slots(module, definition):
                place, words = f"%kernspec.slot{offset}", -(-(offset + size) // 8)
                lines.append(f"{place} = getelementptr i8, ptr %kernspec.slots, i64 {offset}")
                copy = f"call void @memcpy(ptr {place}, {plain(parameter)}, i64 {size})"
                store = f"store {plain(parameter)}, ptr {place}"
                lines += [f"store i64 0, ptr {place}", copy if "byval(" in parameter else store]
            lines.insert(0, f"%kernspec.slots = alloca [{words} x i64], align 16")
            lines.append(f"call void @kernspec_arguments(ptr %kernspec.slots, i64 {words})")
            body = "".join(f"  {line}\n" for line in lines) + definition.body
            module.definitions[symbol] = Definition(symbol, definition.header, body)


def move_arrays_to_heap(module: Module) -> None:
    """Arrays of variable length, so that every object on the stack has a fixed size."""

    def allocation(match: re.Match[str]) -> str:
        register, element, count = match.groups()
        size = f"%kernspec.size.{register[1:]}"
        scaled = f"{size} = mul i64 {count}, {module.types.named(element).size}"
        return f"{scaled}\n  {register} = call ptr @malloc(i64 {size})"

    for symbol, definition in module.definitions.items():
        if "@llvm.stacksave" in definition.body:
            declare(module, "@malloc")
            body = re.sub(
                r"(%\w+) = alloca (.*), i64 (%?\w+), align \d+", allocation, definition.body
            )
            body = re.sub(r"call ptr @llvm.stacksave.*", "inttoptr i64 0 to ptr", body)
            body = re.sub(r"  call void @llvm.stackrestore.*\n", "", body)
            module.definitions[symbol] = Definition(symbol, definition.header, body)


def with_unset_variables(text: str) -> str:
    """SROA would take a variable that only some paths set to be set on all of them. So a number
    starts as any one value, and anything larger is kept in memory."""
    *pieces, last = text.split(UNSET)
    kept = []
    for index, piece in enumerate(pieces):
        earlier, _, line = piece.rpartition("\n")
        if fill := FILL.match(line):
            kind, place, value = fill[1], fill[2], f"%kernspec.unset{index}"
            debug = "".join(f", !dbg !{each}" for each in DEBUG.findall(line))
            scalar = f"  {value} = freeze {kind} undef\n  store {kind} {value}, ptr {place}"
            line = (scalar if kind else f"  call void @kernspec_nothing(ptr {place})") + debug
        kept.append(f"{earlier}\n{line}" if earlier else line)
    return UNSET.join([*kept, last])


def simplified(module: Module) -> str:
    """The module with locals in registers and loops closed. No pass here exploits undefined
    behaviour in arithmetic or control flow, so every fault of the source is still there."""
    import llvmlite.binding as llvm

    declare(module, "@kernspec_abort")
    declare(module, "@kernspec_nothing")
    text = with_unset_variables(module.text)
    # Clang carries on after a trap as if it returned.
    text = TRAP.sub("call void @kernspec_abort()", text)
    parsed = llvm.parse_assembly(text, llvm.create_context())
    builder = llvm.create_pass_builder(target_machine(), llvm.create_pipeline_tuning_options(0))
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.add_sroa_pass()
    passes.add_lcssa_pass()
    passes.run(parsed, builder)
    return str(parsed)


def target_machine() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()  # without it, inline assembly aborts the process
    target = llvm.Target.from_triple("x86_64-unknown-linux-gnu")
    return target.create_target_machine(features="+f16c", opt=0, reloc="pic", codemodel="small")
