"""The events that are particular to ggml: conversions, and attention's selection of VEC."""

import re
from collections.abc import Mapping
from functools import cache

from kernspec.proofs.cpp.recorder import INPUT, Machine, Recorder, regions
from kernspec.proofs.ggml import names
from kernspec.spec.terms import Bool, Int, all_of, any_of, both, choose, negate
from kernspec.spec.trace import Access, Conversion, Kernel, NoInstance, Unseen

NOT_SELECTED, LOOKING, FOUND = range(3)
NO_INSTANCE = NoInstance()
conversion_of, unseen_of = cache(Conversion), cache(Unseen)
TYPE_ARGUMENT = re.compile(r"\(ggml_type\)(\d+)")


class TensorRecorder(Recorder):
    def on_result(self, machine: Machine, _: str, *type_and_sizes: Int) -> None:
        for position, value in enumerate(type_and_sizes):
            machine.remember(("result", position), value)

    def on_conversion(
        self, machine: Machine, what: str, source: Int, target: Int, size: Int
    ) -> None:
        self.on_write(machine, what, target, size)

    def on_converted(self, machine: Machine, _: str) -> None:
        pass


class AttentionRecorder(TensorRecorder):
    def __init__(self, type_numbers: Mapping[str, int]) -> None:
        super().__init__()
        self.f16 = type_numbers["f16"]

    def kernel(self, name: str) -> Kernel:
        return described(name)

    def on_operand(self, machine: Machine, name: str, data: Int, type: Int, quantized: Int) -> None:
        for fact, value in (("data", data), ("type", type), ("quantized", quantized)):
            machine.remember((name, fact), value)

    def on_conversion(
        self, machine: Machine, what: str, source: Int, target: Int, size: Int
    ) -> None:
        machine.remember("converting", source)
        is_k = source == machine.recall(("K", "data"))
        is_v = both(negate(is_k), source == machine.recall(("V", "data")))
        for name, when in (("K", is_k), ("V", is_v)):
            machine.emit(conversion_of(name, machine.recall((name, "quantized")) == 1), when)
        unseen = unseen_of((Conversion,), "something that is neither K nor V is converted")
        machine.emit(unseen, both(negate(is_k), negate(is_v)))
        super().on_conversion(machine, what, source, target, size)

    def on_converted(self, machine: Machine, _: str) -> None:
        machine.remember("converting", 0)

    def on_vec_selected(self, machine: Machine, _: str) -> None:
        machine.remember("vec", LOOKING)

    def on_instance_found(self, machine: Machine, _: str) -> None:
        machine.remember("vec", choose(machine.recall("vec") == LOOKING, FOUND, NOT_SELECTED))

    def on_vec_returns(self, machine: Machine, _: str) -> None:
        machine.emit(NO_INSTANCE, machine.recall("vec") == LOOKING)

    def on_abort(self, machine: Machine, cause: str) -> None:
        self.on_vec_returns(machine, cause)
        super().on_abort(machine, cause)

    def on_launch(self, machine: Machine, name: str, stub: Int, *pointers: Int) -> None:
        if names.VEC_KERNEL.match(name):
            if len(described(name).types) != 2 or len(pointers) < 3:
                machine.emit(unseen_of((NoInstance,), f"the K/V types of {name} cannot be told"))
            reason = "a VEC kernel is launched from a function whose name does not say so"
            machine.emit(unseen_of((NoInstance,), reason), machine.recall("vec") != FOUND)
        elif not names.ATTENTION_KERNEL.match(name):
            self.look_for_unknown_conversion(machine, name, pointers)
        super().on_launch(machine, name, stub, *pointers)

    def look_for_unknown_conversion(
        self, machine: Machine, name: str, pointers: tuple[Int, ...]
    ) -> None:
        operands = {
            region for each in "KV" for _, region, _ in regions(machine.recall((each, "data")))
        }
        for pointer in pointers:
            reads_kv = any_of(when for when, region, _ in regions(pointer) if region in operands)
            if reads_kv is not False:
                reason = (
                    f"{name.partition('<')[0]} is given K or V, and no contract says what it writes"
                )
                when = both(reads_kv, pointer != machine.recall("converting"))
                machine.emit(unseen_of((Access, Conversion), reason), when)

    def decoded_types(
        self, machine: Machine, kernel: Kernel, pointers: tuple[Int, ...]
    ) -> tuple[Int, ...]:
        if kernel.family != "vec":
            return ()
        return tuple(
            choose(in_place(machine, pointer), machine.recall((name, "type")), self.f16)
            for name, pointer in zip("KV", pointers[1:3], strict=False)
        )


def in_place(machine: Machine, pointer: Int) -> Bool:
    return any_of(
        all_of([when, machine.recall(("kind", region)) == INPUT])
        for when, region, _ in regions(pointer)
    )


@cache
def described(name: str) -> Kernel:
    head_size, types = re.search(r"<(\d+)", name), TYPE_ARGUMENT.findall(name)
    if names.VEC_KERNEL.match(name) and head_size and len(types) == 2:
        return Kernel(name, "vec", int(head_size[1]), tuple(map(int, types)))
    return Kernel(name)
