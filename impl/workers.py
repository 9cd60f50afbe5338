"""Runs jobs side by side in forked processes, which tell how far they are."""

import math
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import TypeVar

from kernspec.spec.errors import InputError

Outcome = TypeVar("Outcome")
Progress = Callable[[str, float], None]  # what is being done, and the share that is behind it
Watcher = Callable[[str, str, float], None]  # the same, after the name of the job
STACK_BYTES = 1 << 29  # terms and calls nest deeply
LONGEST_WAIT = 3600.0  # seconds, in place of infinity


class InternalError(Exception):
    """A fault of kernspec's own. The message is the worker's traceback."""


def run_all(
    jobs: Mapping[str, Callable[[Progress], Outcome]],
    progress: Watcher,
    at_once: int = 0,
    seconds: Mapping[str, float] | None = None,
    meanwhile: Callable[[], None] | None = None,
) -> dict[str, Outcome]:
    """In order, `at_once` at a time or else all. A failure stops the others, as does Ctrl-C.

    A job that takes more than its `seconds` is stopped, and has no outcome. This process does
    `meanwhile` once the first have started.
    """
    context = multiprocessing.get_context("fork")
    workers, outcomes, queue = {}, {}, list(jobs)
    waiting: dict[Connection, str] = {}
    ends: dict[Connection, float] = {}
    try:
        while waiting or queue:
            while queue and len(waiting) < (at_once or len(jobs)):
                ours, theirs = context.Pipe()
                waiting[ours] = name = queue.pop(0)
                workers[name] = context.Process(target=_work, args=(jobs[name], theirs, [*waiting]))
                workers[name].start()
                theirs.close()
                ends[ours] = time.monotonic() + (seconds or {}).get(name, math.inf)
            if meanwhile:
                meanwhile()
                meanwhile = None
            first = min(waiting, key=ends.__getitem__)
            ready = wait(list(waiting), min(max(ends[first] - time.monotonic(), 0), LONGEST_WAIT))
            if first not in ready and time.monotonic() > ends[first]:
                _stop(workers.pop(waiting.pop(first)))
                first.close()
            for connection in ready:
                assert isinstance(connection, Connection)
                name = waiting[connection]
                try:
                    kind, content = connection.recv()
                except (EOFError, ConnectionError):
                    raise InputError(f"the {name} analysis was killed: is memory short?") from None
                if kind == "progress":
                    progress(name, *content)
                elif kind == "failed":
                    raise content
                else:
                    outcomes[waiting.pop(connection)] = content
                    connection.close()
                    _stop(workers.pop(name))
    finally:
        for worker in workers.values():
            _stop(worker)
    return {name: outcomes[name] for name in jobs if name in outcomes}


def _stop(worker: BaseProcess) -> None:
    if worker.pid:
        worker.kill()
        worker.join()


def _work(
    job: Callable[[Progress], object], connection: Connection, parents: list[Connection]
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for each in parents:
        each.close()

    def run() -> None:
        try:
            outcome = job(lambda *state: connection.send(("progress", state)))
            connection.send(("done", outcome))
        except InputError as error:
            connection.send(("failed", error))
        except BaseException:
            connection.send(("failed", InternalError(traceback.format_exc())))

    threading.stack_size(STACK_BYTES)
    threading.Thread(target=run, daemon=True).start()
    wait([connection])  # the parent never writes, so this returns when it is gone
    os._exit(0)
