"""Runs jobs side by side in forked processes, which tell how far they are."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection, wait
from typing import TypeVar

from kernspec.spec.errors import InputError

Outcome = TypeVar("Outcome")
Progress = Callable[[str, float], None]  # what is being done, and the share that is behind it
Watcher = Callable[[str, str, float], None]  # the same, after the name of the job
STACK_BYTES = 1 << 29  # terms and calls nest deeply


class InternalError(Exception):
    """A fault of kernspec's own. The message is the worker's traceback."""


def run_all(
    jobs: Mapping[str, Callable[[Progress], Outcome]], progress: Watcher
) -> dict[str, Outcome]:
    """The first job to fail stops the others, as does Ctrl-C."""
    context = multiprocessing.get_context("fork")
    workers, waiting, outcomes = [], {}, {}
    try:
        for name, job in jobs.items():
            ours, theirs = context.Pipe()
            waiting[ours] = name
            workers.append(context.Process(target=_work, args=(job, theirs, list(waiting))))
            workers[-1].start()
            theirs.close()
        while waiting:
            for connection in wait(list(waiting)):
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
    finally:
        for worker in workers:
            if worker.pid:
                worker.kill()
                worker.join()
    return {name: outcomes[name] for name in jobs}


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
