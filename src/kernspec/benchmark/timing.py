"""One clock and one check for every contender."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import cupy

from kernspec.benchmark.problems import Array
from kernspec.benchmark.results import Timing
from kernspec.spec.reference import normalised_error

WARM_UPS = 3  # ggml captures its graph in the second
SAMPLES = 7
SHORTEST_SAMPLE = 0.004  # seconds, so that waiting for the device costs under half a percent


class Replay(NamedTuple):
    """A graph of many calls. ggml hides its stream, so none is timed with events."""

    launch: Callable[[], None]
    calls: int
    outputs: Callable[[], Array] | None = None  # the results, with the call as their first axis
    poison: Callable[[], object] = tuple  # fills them with NaN


def writing(launch: Callable[[], None], outputs: Array) -> Replay:
    return Replay(launch, len(outputs), lambda: outputs, lambda: outputs.fill(float("nan")))


def captured(calls: Callable[[], None]) -> Callable[[], None]:
    """Makes a graph of what `calls` starts on the current stream."""
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        calls()
        graph = stream.end_capture()
    return lambda: graph.launch(stream)


def seconds(launch: Callable[[], None], repeats: int) -> float:
    cupy.cuda.runtime.deviceSynchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        launch()
    cupy.cuda.runtime.deviceSynchronize()
    return (time.perf_counter() - start) / repeats


def timed(replay: Replay, expected: Array = None) -> Timing:
    """The error is the worst among all calls, of what the timed replays themselves wrote."""
    seconds(replay.launch, WARM_UPS)
    repeats = 1 + int(SHORTEST_SAMPLE / seconds(replay.launch, 1))
    replay.poison()
    samples = [1e6 * seconds(replay.launch, repeats) / replay.calls for _ in range(SAMPLES)]
    median = statistics.median(samples)
    error = None if replay.outputs is None else worst_error(replay.outputs(), expected)
    return Timing(median, (max(samples) - min(samples)) / median, error)


def worst_error(outputs: Array, expected: Array) -> float:
    squares = ((outputs - expected) ** 2).reshape(len(outputs), -1).sum(axis=1).get()
    return normalised_error(outputs[int(squares.argmax())], expected)  # a NaN counts as largest
