"""Lanes on a Dask cluster: one for each thread of its workers, which each keep a child."""

import pickle
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from kernspec.fuzzing.domain import Machine
from kernspec.fuzzing.lanes import Lane, Runs
from kernspec.fuzzing.protocol import Batch, Single, Tally
from kernspec.fuzzing.results import Setup
from kernspec.proofs.results import OpPlan
from kernspec.spec.errors import InputError

SECONDS_TO_CONNECT = 15
_held = threading.local()


def run_there(setup: Setup, plans: bytes, job: Batch | Single | None) -> Machine | Tally:
    if getattr(_held, "setup", None) != setup:
        if hasattr(_held, "lane"):
            _held.lane.close()
        _held.setup, _held.lane = setup, Lane(setup)
    lane: Lane = _held.lane
    if isinstance(job, Batch):
        lane.follow(pickle.loads(plans))
    return lane.machine() if job is None else lane.run(job)


class RemoteLane:
    """Dask runs a job again elsewhere if its worker is lost."""

    def __init__(self, client: Any, setup: Setup) -> None:
        self.client, self.setup, self.plans = client, setup, b""

    def ask(self, job: Batch | Single | None) -> Any:
        return self.client.submit(run_there, self.setup, self.plans, job, pure=False).result()

    def machine(self) -> Machine:
        found: Machine = self.ask(None)
        return found

    def follow(self, plans: Mapping[str, OpPlan]) -> None:
        self.plans = pickle.dumps(dict(plans))

    def run(self, job: Batch | Single) -> Tally:
        tally: Tally = self.ask(job)
        return tally

    def close(self) -> None:
        return None


@contextmanager
def remote_lanes(address: str, setup: Setup) -> Iterator[list[Runs]]:
    if find_spec("distributed") is None:
        raise InputError("--cluster needs Dask: install kernspec[cluster]")
    from distributed import Client

    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT)
        client.wait_for_workers(1, SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask worker answers at {address}: {error}") from error
    with client:
        yield [RemoteLane(client, setup) for _ in range(sum(client.nthreads().values()))]
