"""One build of a tree, and the forms of its ops, ready to run inputs and to be followed."""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from kernspec.impl.cache import cached_bytes, digest
from kernspec.proofs.cases import fields_of, op_of
from kernspec.proofs.ggml import names
from kernspec.proofs.ggml.assumptions import ANY_OP, assumptions_of
from kernspec.proofs.ggml.attention_cases import AttentionSpeller
from kernspec.proofs.ggml.backend_tests import BackendTests, read_backend_tests
from kernspec.proofs.ggml.catalogue import Catalogue, read_catalogue
from kernspec.proofs.ggml.compiled import ROOT_ALIAS, Compiled
from kernspec.proofs.ggml.forms import Form
from kernspec.proofs.ggml.fusions import THEN
from kernspec.proofs.ggml.recorder import AttentionRecorder, TensorRecorder
from kernspec.proofs.ggml.replay import Replay
from kernspec.proofs.ggml.tensor_cases import TensorSpeller
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.space import Point, Space, space_of
from kernspec.proofs.targets import Backend, Lifted, Needs, Subject
from kernspec.spec.errors import InputError, known
from kernspec.spec.ops.vocabulary import MACHINE
from kernspec.spec.trace import Kernel, Location
from kernspec.spec.where import Where

if TYPE_CHECKING:
    from kernspec.proofs.ggml.kernels import TreeKernels
    from kernspec.proofs.ggml.lift import Lifter
    from kernspec.proofs.inside.analysis import Inside


class TreeBackend(Backend):
    def __init__(self, compiled: Compiled, options: Mapping[str, str]) -> None:
        self.compiled, self.replay, self.options = compiled, Replay(compiled), options
        self.architectures = compiled.build.architectures
        self.known_subjects: dict[tuple[Form, str], TreeSubject] = {}
        self.kernels: TreeKernels | None = None

        def describe() -> bytes:
            with self:
                return pickle.dumps(read_catalogue(self.replay.reports({"describe": 1})))

        key = digest(*map(compiled.key, compiled.units))
        self.catalogue: Catalogue = pickle.loads(cached_bytes("catalogue", key, describe))

    def __exit__(self, *_: object) -> None:
        self.replay.close()
        if self.kernels:
            self.kernels.close()

    def start(self) -> None:
        _ = self.lifter

    @cached_property
    def lifter(self) -> "Lifter":
        from kernspec.proofs.ggml.lift import Lifter  # which `explain` need not wait for

        return Lifter(self.compiled, self.catalogue.constants)

    @cached_property
    def tests(self) -> BackendTests:
        return read_backend_tests(self.compiled.tree)

    def subject(self, form: Form, where: str = "") -> "TreeSubject":
        if (form, where) not in self.known_subjects:
            self.known_subjects[form, where] = TreeSubject(self, form, where)
        return self.known_subjects[form, where]

    def subjects(self, op: str, where: str = "") -> Iterator["TreeSubject"]:
        return self.subjects_among(self.compiled.interface.ops.get(op, ()), where)

    def fused_subjects(self, op: str, where: str = "") -> Iterator["TreeSubject"]:
        return self.subjects_among(self.compiled.interface.fused.get(op, ()), where)

    def subjects_among(self, forms: Sequence[Form], where: str) -> Iterator["TreeSubject"]:
        for form in forms:
            if form.is_built and not Where(where, form.op).strangers:
                yield self.subject(form, where)

    def subject_of(self, case: str) -> Subject:
        """The form that `then` or `via` names, or else the first that knows the most fields."""
        ops, fields = self.compiled.interface.ops, fields_of(case)
        forms = ops[known("op", op_of(case), ops)]
        if THEN in fields:
            fused = {
                each.fusion: each for each in self.compiled.interface.fused.get(op_of(case), ())
            }
            forms = [fused[known("fusion", fields[THEN], fused)]]
        via = {name: each for each in forms for name in each.op.enumerations.get("constructor", ())}

        def knows(form: Form) -> int:
            return len({each.name.partition("[")[0] for each in form.op.parameters} & fields.keys())

        named = fields.get("via")
        form = via[known("constructor", named, via)] if named else max(forms, key=knows)
        if not form.is_built:
            raise InputError(f"{case} cannot be built: {form.not_understood}")
        return self.subject(form)

    def inside(self) -> "Inside":
        from kernspec.proofs.ggml.kernels import TreeKernels
        from kernspec.proofs.inside.analysis import Inside

        self.kernels = self.kernels or TreeKernels(self)
        return Inside(self, self.kernels)

    def needs(self) -> Needs:
        return self.compiled.needs().union(self.kernels.included if self.kernels else ())

    def doubts(self, op: str) -> Iterator[str]:
        return (
            f.not_understood for f in self.compiled.interface.ops.get(op, ()) if f.not_understood
        )

    def file(self, location: Location | None) -> str:
        """Relative to the tree's root. The harness's own steps count as the backend's."""
        if location and location.file:
            return location.file.removeprefix(f"{ROOT_ALIAS}/")
        return str(self.compiled.backend_source.relative_to(self.compiled.tree.root))

    def assumptions(self, subjects: Sequence[Subject]) -> Iterator[str]:
        variables = list(self.lifter.harness.environment), self.lifter.ignored_variables
        return assumptions_of([each.space for each in subjects], self.compiled.build, *variables)


class TreeSubject(Subject):
    def __init__(self, backend: TreeBackend, form: Form, where: str) -> None:
        self.backend, self.form, self.where = backend, form, Where(where, form.op)
        self.has_contract = form.has_contract
        compiled, catalogue = backend.compiled, backend.catalogue
        is_attention = not form.constructors
        if first := names.FIRST_SOURCES.get(form.op.name):
            compiled.add_matching(first)
        self.given = {"form": compiled.interface.forms.index(form)}  # to the harness
        self.recorder = (
            AttentionRecorder(catalogue.names["type"]) if is_attention else TensorRecorder()
        )
        self.space = space_of(
            form.op,
            compiled.build.architectures,
            catalogue.types,
            catalogue.names,
            compiled.interface.absent_parameters if is_attention else {THEN},
            self.where,
        )
        is_first = form.constructors == compiled.interface.ops[form.op.name][0].constructors
        speller = AttentionSpeller if is_attention else TensorSpeller
        self.speller = speller(self.space, catalogue, backend.tests, is_first)

    def run(self, point: Point, space: Space | None = None) -> Run:
        constants = self.backend.catalogue.constants
        return self.backend.replay.run(
            space or self.space, point, self.given, self.recorder, constants
        )

    def spaces(self) -> tuple[Space, Space | None]:
        return self.backend.lifter.spaces(self)

    def follow(self, valid: Space, supported: Space | None) -> Lifted:
        return self.backend.lifter.follow(self, valid, supported)

    def does_main_work(self, kernel: Kernel) -> bool:
        return bool(names.MAIN_KERNEL.match(kernel.name))

    def domain(self) -> dict[str, str]:
        if not self.form.constructors:
            return super().domain()
        return ANY_OP | {each.name: self.space.axes[each.name].in_words for each in MACHINE}
