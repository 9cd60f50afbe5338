"""ggml as a contender, on the same device memory as ours."""

import itertools

import cupy
import numpy as np

from kernspec.benchmark.problems import Array, Problem, caches_of, options_of
from kernspec.benchmark.results import Timing
from kernspec.benchmark.shapes import Attention, MatVec
from kernspec.benchmark.timing import timed, writing
from kernspec.impl.dispatch.interface import round_up
from kernspec.impl.ggml.graph import Graph, Tensor
from kernspec.impl.ggml.library import Backend, Library
from kernspec.spec.errors import InputError
from kernspec.spec.formats import BlockFormat

TENSORS_A_CALL = 8
ALIGNMENT = 256  # bytes


def backend_beside_cupy(library: Library) -> Backend:
    name = f"{'ROCm' if cupy.cuda.runtime.is_hip else 'CUDA'}{cupy.cuda.Device().id}"
    if name not in library.devices:
        found = ", ".join(library.devices) or "none"
        raise InputError(f"the ggml in {library.folder} has no device {name}: it has {found}")
    return Backend(library, name)


def placed(graph: Graph, array: Array, format: BlockFormat | str) -> Tensor:
    """`array` holds bytes, unless the format is given by its name."""
    if isinstance(format, str):
        return graph.tensor(format, array.shape, array.data.ptr)
    shape = (*array.shape[:-1], array.shape[-1] // format.size * format.values)
    return graph.tensor(format.name, shape, array.data.ptr)


def attention(graph: Graph, shape: Attention, operands: dict[str, Array]) -> Tensor:
    k, v = caches_of(shape, operands)
    keys = placed(graph, operands["k"], shape.k_format)
    values = keys if shape.latent else placed(graph, operands["v"], shape.v_format)

    def cache(whole: Tensor, view: Array, size: int) -> Tensor:
        if not (shape.interleaved or shape.latent):
            return whole
        return graph.view(whole, (*view.shape[:-1], size), view.strides[:-1])

    rows = round_up(shape.queries, graph.ggml.headers.macros.get("GGML_KQ_MASK_PAD", 1))
    return graph.attention(
        placed(graph, operands["q"], "f32"),
        cache(keys, k, shape.head_size),
        cache(values, v, shape.value_size),
        placed(graph, operands["mask"][:, :, :rows], "f16"),
        placed(graph, operands["sinks"], "f32") if shape.sinks else None,
        **options_of(shape),
    )


def matvec(graph: Graph, shape: MatVec, operands: dict[str, Array]) -> Tensor:
    x = placed(graph, operands["x"], "f32")
    ids = placed(graph, operands["ids"], "i32") if shape.experts else None
    up = graph.product(placed(graph, operands["weights"], shape.format), x, ids)
    if shape.glu is None:
        return up
    gate = graph.product(placed(graph, operands["gate"], shape.format), x, ids)
    return graph.gated(shape.glu, gate, up)


def time_ggml(backend: Backend, problem: Problem) -> tuple[Timing, int] | None:
    """With the bytes that it reserves beyond the output. None if it does not support the shape."""
    shape, calls, size = problem.shape, problem.copies.count, 4 * problem.expected.size
    formats = [shape.k_format, shape.v_format] if isinstance(shape, Attention) else [shape.format]
    # A fork's op takes a rotated cache with a rotated Q, which is another problem.
    if any(each.rotation or each.name not in backend.library.types for each in formats):
        return None
    step = round_up(size, ALIGNMENT)
    spare = itertools.cycle(cupy.empty((2, step), np.uint8))  # for the two products of a GLU
    with Graph(backend, lambda _: next(spare).data.ptr, TENSORS_A_CALL * calls) as graph:
        results = [
            attention(graph, shape, each)
            if isinstance(shape, Attention)
            else matvec(graph, shape, each)
            for each in problem.copies.calls()
        ]
        if not graph.supported():
            return None
        # ggml's scratch follows its result. Later results overwrite it, so that calls share their
        # scratch, as the layers of a model do and as ours do.
        reserved = graph.reserved(results[0])
        memory = cupy.empty(calls * step + reserved, np.uint8)
        for at, result in enumerate(results):
            graph.place(result, memory.data.ptr + at * step)
        graph.prepare(*results)
        strides = (step, *np.empty(problem.expected.shape, np.float32).strides)
        outputs = cupy.ndarray((calls, *problem.expected.shape), np.float32, memory.data, strides)
        return timed(writing(graph.launch, outputs), problem.expected), reserved - size
