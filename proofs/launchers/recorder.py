"""Holds each launch to its kernel's contract."""

from collections.abc import Iterable

from kernspec.impl.dispatch.launchers import Geometry, Launcher
from kernspec.impl.dispatch.plain import Use
from kernspec.proofs.cpp.recorder import Machine, Recorder
from kernspec.proofs.cpp.symbolic.integers import signed
from kernspec.spec.errors import InputError
from kernspec.spec.terms import Int
from kernspec.spec.trace import Access, Unseen, without_template_arguments


class ContractRecorder(Recorder):
    def __init__(self, launcher: Launcher) -> None:
        super().__init__()
        self.launcher, self.codes, self.arguments = launcher, "", list[Int]()

    def on_named(self, machine: Machine, name: str, pointer: Int) -> None:
        pass

    def on_arguments(self, machine: Machine, codes: str, *values: Int) -> None:
        """The launch follows at once."""
        self.codes = codes
        pairs = zip(codes, values, strict=True)
        self.arguments = [signed(value, 64) if code in "iq" else value for code, value in pairs]

    def geometry(self, machine: Machine) -> Geometry:
        sizes = tuple(machine.recall(("configuration", index)) for index in range(6))
        return Geometry(sizes[:3], sizes[3:])

    def uses(self, machine: Machine, name: str) -> Iterable[Use] | None:
        if (contract := self.launcher.kernels.get(without_template_arguments(name))) is None:
            return None
        try:
            return list(contract(self.geometry(machine), *self.arguments))
        except (TypeError, ArithmeticError, AttributeError) as error:
            code = getattr(contract, "__code__", None)
            place = f"{code.co_filename}:{code.co_firstlineno}: " if code else ""
            raise InputError(f"{place}the contract of {name} fails: {error}") from error

    def on_launch(self, machine: Machine, name: str, stub: Int, *pointers: Int) -> None:
        uses = self.uses(machine, name)
        super().on_launch(machine, name, stub, *(pointers if uses is None else ()))
        if uses is None:
            machine.emit(Unseen((Access,), f"the kernel {name} has no contract"))
        for use in uses or ():
            report = self.on_write if use.is_written else self.on_read
            report(
                machine, f"{name} {'writes' if use.is_written else 'reads'}", use.buffer, use.size
            )
