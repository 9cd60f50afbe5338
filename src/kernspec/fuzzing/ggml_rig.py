"""Runs cases on a ggml that the user has built."""

import os
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from attrs import evolve

from kernspec.fuzzing.data import Filled, Filler
from kernspec.fuzzing.domain import Domain, Machine
from kernspec.fuzzing.oracles import judged
from kernspec.fuzzing.reckoning import Reckoner
from kernspec.fuzzing.results import Failure, Setup
from kernspec.fuzzing.rigs import CHECKING, LAUNCHING, RUNNING, Memory, Rig, Tell, Trial, as_values
from kernspec.impl.ggml import codec
from kernspec.impl.ggml.graph import Graph, Tensor
from kernspec.impl.ggml.library import Backend, Library
from kernspec.impl.ggml.operations import SETTERS, GraphOperation
from kernspec.impl.runners import driver
from kernspec.impl.runners.guards import Host
from kernspec.proofs.ggml.cases import file_line
from kernspec.proofs.ggml.catalogue import Catalogue
from kernspec.proofs.ggml.names import MAIN_KERNEL
from kernspec.proofs.plans.inputs import formats_of
from kernspec.proofs.solving import run
from kernspec.proofs.solving.space import Point
from kernspec.spec.architectures import ARCHITECTURES, architecture_named
from kernspec.spec.errors import InputError, known
from kernspec.spec.semantics import BF16_ROUNDING, F16_ROUNDING, Precision

DEVICES = {"cuda": "CUDA0", "hip": "ROCm0", "cpu": "CPU"}
# What any backend may do: round to bf16, sum in f16, and give 256 activations one scale.
PRECISION = Precision(BF16_ROUNDING, F16_ROUNDING / 16, 256, is_known=False)
ALIGNMENT = 128  # bytes, as in ggml's own buffers
# So that each launch is seen, and a fault is put down to the last one.
ENVIRONMENT = {
    "CUDA_LAUNCH_BLOCKING": "1",
    "GGML_CUDA_DISABLE_GRAPHS": "1",
    "GGML_NO_BACKTRACE": "1",
}
Placed = list[tuple[str, Tensor, int]]  # operands, with the tensors that hold them and where


def default_device(library: Library) -> str:
    kinds = library.headers.enumeration("ggml_backend_dev_type")
    gpus = [number for name, number in kinds.items() if name.endswith("GPU")]
    found = (
        n for n, each in library.devices.items() if library.ggml_backend_dev_type(each) in gpus
    )
    return next(found, "CPU")


class GgmlRig(Rig):
    def __init__(self, setup: Setup, tell: Tell) -> None:
        assert setup.ggml_lib
        os.environ.update(ENVIRONMENT)
        self.tell, self.launched, self.is_running = tell, list[str](), False
        self.library = library = Library(setup.ggml_lib)
        device = DEVICES.get(setup.backend or "", setup.backend) or default_device(library)
        known("device of this ggml", device, library.devices)
        self.memory: Memory | None = Host() if device == "CPU" else None
        # Only CUDA is asked for its card. For another device, --arch chooses the plan's cases.
        card, self.watching = evolve(ARCHITECTURES["sm_90"], name=device), None
        card = architecture_named(setup.architectures[0]) if setup.architectures else card
        if device.startswith("CUDA"):
            self.memory = driver.Card(int(device.removeprefix("CUDA")))
            card = self.memory.architecture
            self.watching = None if setup.sanitizer else driver.watch_launches(self.note_launch)
        self.reckoner = Reckoner(device == DEVICES["cuda"] and not setup.sanitizer)
        self.backend = Backend(library, device)
        self.backend.use_threads(1)
        self.filler = Filler(partial(codec.stored, library), poisons_gaps=False)
        enumerations = {
            name: library.headers.enumeration(name) for name in ("ggml_prec", "ggml_op")
        }
        absent = (name for name, function in SETTERS.items() if not library.has(function))
        self.machine = Machine(
            f"ggml {library.version} on {device}",
            device,
            (card,),
            card.multiprocessors,
            self.watching is not None,
            Catalogue(codec.usable_types(library), enumerations, {}),
            (*absent, "a_offset", "b_offset"),
            library.headers.macros.get("GGML_KQ_MASK_PAD", 1),
        )

    def note_launch(self, name: str) -> None:
        if self.is_running:  # the reference may launch kernels too
            self.launched.append(name)
            self.tell(LAUNCHING, name)

    @contextmanager
    def built(
        self, domain: Domain, given: dict[str, Any], arguments: dict[str, Any]
    ) -> Iterator[tuple[Graph, Tensor, Placed]]:
        assert isinstance(domain.operation, GraphOperation)
        memory, placed = self.memory, Placed()
        at_start = bool(given["backwards"])
        allocate = (
            partial(memory.allocate, alignment=ALIGNMENT, at_start=at_start) if memory else None
        )
        with Graph(self.backend, allocate, 16) as graph:

            def source(name: str, shape: tuple[int, ...], offset: int = 0) -> Tensor:
                placed.append((name, graph.tensor(arguments[name].format.name, shape), offset))
                return placed[-1][1]

            yield graph, domain.operation.build(graph, source, given, arguments), placed

    def compiles(self, domain: Domain, point: Point, most_bytes: int) -> frozenset[Hashable] | None:
        given = domain.given(point)
        try:
            domain.operands(arguments := domain.arguments(given), most_bytes)
            with self.built(domain, given, arguments) as (graph, _, _):
                return frozenset() if graph.supported() else None
        except InputError:
            return None

    def run(self, domain: Domain, point: Point) -> Trial:
        given = domain.given(point)
        arguments = domain.arguments(given)
        fill = partial(self.filler.fill, domain.operands(arguments), domain.semantics, given)
        on_card = self.reckoner.tried(fill) if self.reckoner.takes(domain, point) else None
        filled = on_card or fill(np)
        self.launched.clear()
        if self.memory:
            self.memory.reset()
        with self.built(domain, given, arguments) as (graph, node, placed):
            graph.prepare(node)
            if self.memory:
                self.memory.synchronize()  # ggml's streams do not wait for the poison
            for name, tensor, offset in placed:
                data, size = filled[name].data, self.library.ggml_nbytes(tensor)
                if data.size != size:
                    data = np.pad(data, (offset, size - offset - data.size))
                graph.write(tensor, data)
            self.tell(RUNNING, "")
            self.is_running = True
            graph.launch()
            self.is_running = False
            result = graph.read(node)
        self.tell(CHECKING, "")
        formats = {"formats": formats_of(arguments, domain.operation.operands)}

        def judge(operands: dict[str, Filled], xp: ModuleType) -> Failure | None:
            values = as_values(arguments, operands) | formats
            return judged(xp.asarray(result), domain.semantics, PRECISION, values)

        failure = None
        if not (on_card and self.reckoner.passes(partial(judge, filled))):
            failure = judge(fill(np) if on_card else filled, np)
        main = next(filter(MAIN_KERNEL.match, self.launched), "".join(self.launched[-1:]))
        return Trial(tuple(self.launched), main, failure and failure._replace(kernel=main))

    def test_file_line(self, domain: Domain, point: Point) -> str | None:
        """That file has no fused ops, and no tensors that share their data."""
        given = domain.given(point)
        if domain.semantics.inside(given) or given.get("glu", "none") != "none":
            return None
        with self.built(domain, given, domain.arguments(given)) as (_, node, _):
            fields = self.library.fields(node)
            tensors = {
                at: self.library.fields(t) for at, t in enumerate((node, *fields.src), -1) if t
            }
            shapes = {at: run.Tensor(t.type, tuple(t.ne), tuple(t.nb)) for at, t in tensors.items()}
            types = {each.number: each for each in self.library.types.values()}
            return file_line(fields.op, list(fields.op_params), shapes, types)
