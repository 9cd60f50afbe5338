"""Times every contender on every shape, in one process and on one card."""

import os
from importlib.metadata import version
from importlib.util import find_spec

import cupy

from kernspec.benchmark.floor import floor_of
from kernspec.benchmark.ggml import backend_beside_cupy, time_ggml
from kernspec.benchmark.ours import overheads, plan_of, time_ours
from kernspec.benchmark.problems import problem_of
from kernspec.benchmark.results import Benchmark, Row
from kernspec.benchmark.shapes import Attention, Shape, headline_shapes, sampled_shapes
from kernspec.calls import gpu_runner
from kernspec.impl.ggml.library import Backend, Library
from kernspec.impl.workers import Progress
from kernspec.spec.errors import InputError


def bench(
    ggml_lib: str | os.PathLike[str] | None = None,
    *,
    seed: int = 0,
    only: str = "",
    progress: Progress = lambda *_: None,
) -> Benchmark:
    """`only` keeps the shapes whose names hold all of its words."""
    if not cupy.is_available():
        raise InputError("bench needs a GPU, and CuPy finds none")
    sampled = sampled_shapes(seed)
    shapes = [
        shape
        for shape in (*headline_shapes(), *sampled)
        if set(only.split()) <= set(shape.name.split())
    ]
    if not shapes:
        raise InputError(f"no shape has all the words of {only!r} in its name")
    backend = backend_beside_cupy(Library(ggml_lib)) if ggml_lib else None
    runner = gpu_runner(cupy.cuda.Device().id)
    progress("compiling", 0.0)
    runner.prepare(plan_of(runner.device, shape) for shape in shapes)
    rows = []
    for done, shape in enumerate(shapes):
        progress(shape.name, done / len(shapes))
        rows.append(row_of(shape, shape in sampled, seed, backend))
        cupy.get_default_memory_pool().free_all_blocks()
    versions = {"cupy": cupy.__version__} | ({"ggml": backend.library.version} if backend else {})
    versions |= {"torch": version("torch")} if find_spec("torch") else {}
    name = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    return Benchmark(name, versions, seed, tuple(rows), overheads())


def row_of(shape: Shape, sampled: bool, seed: int, backend: Backend | None) -> Row:
    problem = problem_of(shape, seed)
    plan = plan_of(gpu_runner(cupy.cuda.Device().id).device, shape)
    ggml, reserved = (backend and time_ggml(backend, problem)) or (None, None)
    pytorch = None
    if isinstance(shape, Attention) and find_spec("torch"):
        from kernspec.benchmark.pytorch import time_pytorch

        pytorch = time_pytorch(problem)
    ours = (plan.route, sum(plan.scratch.values()), time_ours(problem))
    floor = floor_of(problem.copies)
    return Row(shape.name, sampled, problem.copies.read, *ours, floor, ggml, reserved, pytorch)
