"""Runs a Python dispatcher's plans, on the CPU runner or through CuPy."""

import traceback
from collections.abc import Hashable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from kernspec.fuzzing.data import Filler, rows_of
from kernspec.fuzzing.domain import Domain, Machine
from kernspec.fuzzing.oracles import judged
from kernspec.fuzzing.results import Failure, Setup
from kernspec.fuzzing.rigs import CHECKING, RUNNING, Memory, Rig, Tell, Trial, as_values
from kernspec.impl.dispatch.declaration import Dispatcher
from kernspec.impl.dispatch.interface import OUTPUT, SCRATCH_ALIGNMENT, Device, Plan
from kernspec.impl.runners.cpu import CpuRunner, KernelFault
from kernspec.impl.runners.driver import Card, DeviceFault
from kernspec.impl.runners.guards import POISON, Host
from kernspec.proofs.plans.events import Describer, Outcome
from kernspec.proofs.plans.inputs import CONSTANTS, formats_of
from kernspec.proofs.solving.space import ARCHITECTURE, Point
from kernspec.spec.architectures import architecture_named
from kernspec.spec.errors import InputError, known
from kernspec.spec.formats import codecs
from kernspec.spec.rules import rules_named
from kernspec.spec.semantics import Precision
from kernspec.spec.trace import Frame, Trace

# Tensor cores of both kinds, the manual decoder, wave64, and the tuning for one card.
IMITATED = ("sm_90", "sm_75", "sm_61", "gfx942", "gfx1151")
RULES = rules_named(())


def plan_rig(setup: Setup, tell: Tell) -> "PlanRig":
    backend = setup.backend and known("backend", setup.backend, ("cuda", "hip", "cpu"))
    if backend == "cpu" or (backend is None and not has_gpu()):
        return CpuRig(setup, tell)
    if not has_gpu():
        raise InputError(
            f"--backend {backend} needs a GPU, its driver, and CuPy: install kernspec[cuda13] or "
            "kernspec[cuda12], or CuPy's ROCm build"
        )
    rig = GpuRig(tell)
    if backend not in (None, rig.machine.backend):
        raise InputError(f"--backend {backend}: this CuPy is built for {rig.machine.backend}")
    return rig


def has_gpu() -> bool:
    if find_spec("cupy") is None:
        return False
    import cupy

    try:
        return bool(cupy.cuda.runtime.getDeviceCount())
    except cupy.cuda.runtime.CUDARuntimeError:
        return False


class PlanRig(Rig):
    memory: Memory
    faults: tuple[type[Exception], ...]

    def __init__(self, tell: Tell) -> None:
        self.tell, self.filler = tell, Filler()

    def prepare(self, plan: Plan, point: Point) -> None:
        raise NotImplementedError

    def launch(self, plan: Plan, point: Point, addresses: dict[str, int]) -> None:
        raise NotImplementedError

    def plan(self, domain: Domain, point: Point, arguments: dict[str, Any]) -> Plan:
        assert isinstance(domain.operation, Dispatcher)
        device = Device(self.machine.cards[point[ARCHITECTURE]], point["multiprocessors"])
        return domain.operation.function(device, **arguments)

    def compiles(self, domain: Domain, point: Point, most_bytes: int) -> frozenset[Hashable] | None:
        try:
            domain.operands(arguments := domain.arguments(domain.given(point)), most_bytes)
            return frozenset(each.kernel for each in self.plan(domain, point, arguments).launches)
        except InputError:
            return None
        except Exception:  # which `run` reports
            return frozenset()

    def run(self, domain: Domain, point: Point) -> Trial:
        given = domain.given(point)
        arguments = domain.arguments(given)
        try:
            plan = self.plan(domain, point, arguments)
        except Exception as error:
            at = traceback.extract_tb(error.__traceback__)[-1]
            text = f"{Path(at.filename).name}:{at.lineno} raises {error!r}"
            return Trial(failure=Failure("supported-runs", text))
        kernels = [each.kernel for each in plan.launches]
        main = [each for each in kernels if each.family != "combine"][-1].name if kernels else ""
        names = tuple(each.name for each in kernels)
        main = " + ".join(dict.fromkeys(names)) if any(each.source for each in kernels) else main
        if failure := broken_rule(domain, point, plan, arguments):
            return Trial((), main, failure)
        failure = self.execute(domain, point, plan, given, arguments)
        return Trial(names, main, failure and failure._replace(kernel=failure.kernel or main))

    def execute(
        self, domain: Domain, point: Point, plan: Plan, given: dict[str, Any], args: dict[str, Any]
    ) -> Failure | None:
        memory, at_start, out = self.memory, bool(point["backwards"]), plan.output
        operands = domain.operands(args)
        filled = self.filler.fill(operands, domain.semantics, given)
        self.prepare(plan, point)
        memory.reset()
        addresses = {OUTPUT: memory.allocate(out.extent, out.alignment, at_start)}
        for name, operand in operands.items():  # one inside another gets its own guards
            data = filled[name].data[: operand.extent]
            addresses[name] = memory.allocate(data.size, operand.alignment, at_start, data)
        self.tell(RUNNING, "")
        try:
            self.launch(plan, point, addresses)
            written = memory.read(addresses[OUTPUT], out.extent)
        except KernelFault as fault:
            return Failure("fault", str(fault), fault.kernel)
        except self.faults as fault:
            return Failure("fault", str(fault), is_fatal=True)
        self.tell(CHECKING, "")
        rows = np.ascontiguousarray(rows_of(out, written))
        if rows.size < out.extent and not np.array_equal(self.filler.laid_out(out, rows), written):
            return Failure("scratch-reserved", "a kernel writes between the rows of its output")
        if (rows == POISON).all(-1).any():
            return Failure("rows-covered", "a row of the output is never written")
        formats = formats_of(args, domain.operation.operands) | {OUTPUT: out.format}
        values = as_values(args, filled) | {"formats": formats}
        return judged(codecs.restore(out.format, rows), domain.semantics, Precision(), values)


def broken_rule(domain: Domain, point: Point, plan: Plan, args: dict[str, Any]) -> Failure | None:
    inputs = domain.plain.concrete(point)
    numbers = {format: number for number, format in domain.formats.items()}
    outcome = Outcome(plan, plan.output.extent, formats_of(args, domain.operation.operands))
    steps = Describer(inputs, numbers, lambda _: None).described(outcome)
    trace = Trace(Frame("", tuple(steps)), inputs, CONSTANTS)
    for rule in (each for each in RULES if each.speaks_of(domain.name)):
        for claim in rule.claims(trace):
            if claim.premise and not claim.holds:
                return Failure(rule.name, claim.message)
    return None


class CpuRig(PlanRig):
    def __init__(self, setup: Setup, tell: Tell) -> None:
        super().__init__(tell)
        cards = tuple(map(architecture_named, setup.architectures or IMITATED))
        name = f"the CPU runner as {', '.join(each.name for each in cards)}"
        self.machine, self.memory, self.faults = Machine(name, "cpu", cards), Host(), ()
        self.runners: dict[int, CpuRunner] = {}

    def prepare(self, plan: Plan, point: Point) -> None:
        card = point[ARCHITECTURE]
        if card not in self.runners:
            self.runners[card] = CpuRunner(self.machine.cards[card])
        self.runners[card].load(plan)

    def launch(self, plan: Plan, point: Point, addresses: dict[str, int]) -> None:
        runner = self.runners[point[ARCHITECTURE]]
        runner.backwards = backwards = bool(point["backwards"])
        memory = self.memory
        runner.allocate = lambda n: memory.read(memory.allocate(n, SCRATCH_ALIGNMENT, backwards), n)
        runner.run_at(plan, addresses)


class GpuRig(PlanRig):
    def __init__(self, tell: Tell) -> None:
        from kernspec.impl.runners import gpu

        super().__init__(tell)
        self.runner = gpu.CupyRunner()
        card, multiprocessors = self.runner.device.architecture, self.runner.device.multiprocessors
        self.memory = Card() if card.vendor == "cuda" else gpu.Pool()
        self.faults = (DeviceFault, *gpu.FAULTS)
        self.machine = Machine(f"CuPy on {card.name}", card.vendor, (card,), multiprocessors)

    def prepare(self, plan: Plan, point: Point) -> None:
        self.program = self.runner.bind(plan)

    def launch(self, plan: Plan, point: Point, addresses: dict[str, int]) -> None:
        for name, size in plan.scratch.items():
            addresses[name] = self.memory.allocate(
                size, SCRATCH_ALIGNMENT, bool(point["backwards"])
            )
        self.program.start_on(addresses, 0)
