"""Child processes with caps on time and memory, which never outlive this process."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from kernspec.spec.errors import InputError

Command = Sequence[str | Path]
GIB = 2**30

# Nothing is ever written to the lifeline pipe, so `read` returns only when this process is gone.
# PR_SET_PDEATHSIG would instead fire when the starting *thread* ends, and would miss grandchildren.
LAUNCHER = """
{{ read -r _; kill -KILL 0; }} </dev/fd/{lifeline} >/dev/null 2>&1 &
ulimit -c 0; ulimit -S -v {memory_kib} 2>/dev/null; ulimit -S -t {cpu_seconds} 2>/dev/null
exec "$@"
"""


class TimeLimitError(InputError):
    """A child ran for longer than it was allowed."""


class Child(subprocess.Popen[bytes]):
    """A capped child with piped streams. `stop`, or leaving a `with`, kills all that it started.

    `memory` is in bytes of address space. A lower limit on this process still applies.
    """

    def __init__(
        self,
        command: Command,
        *,
        cpu_seconds: int | None = None,
        memory: int | None = 4 * GIB,
        environment: Mapping[str, str] | None = None,
        folder: Path | None = None,
        stderr: int = subprocess.PIPE,
    ) -> None:
        watched, held = os.pipe()
        self._lifeline = os.fdopen(held, "wb")
        launcher = LAUNCHER.format(
            lifeline=watched,
            memory_kib=memory // 1024 if memory else "unlimited",
            cpu_seconds=cpu_seconds or "unlimited",
        )
        try:
            super().__init__(
                ["/bin/sh", "-c", launcher, "kernspec", *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=environment,
                cwd=folder,
                pass_fds=[watched],
                start_new_session=True,
            )
        finally:
            os.close(watched)
        _running.add(self)

    def stop(self) -> None:
        if self in _running:
            _running.discard(self)
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self._lifeline.close()
        self.wait()

    def __exit__(self, *_: object) -> None:
        self.stop()
        with suppress(BrokenPipeError):
            super().__exit__(None, None, None)


_running: set[Child] = set()
os.register_at_fork(after_in_child=_running.clear)


def run(
    command: Command,
    *,
    stdin: bytes = b"",
    seconds: float = 300,
    memory: int | None = 4 * GIB,
    environment: Mapping[str, str] | None = None,
    folder: Path | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Runs a command to its end. The caller judges the exit status; `seconds` is wall time."""
    with Child(command, memory=memory, environment=environment, folder=folder) as child:
        try:
            output, errors = child.communicate(stdin, timeout=seconds)
        except subprocess.TimeoutExpired:
            name = Path(command[0]).name
            raise TimeLimitError(f"{name} did not finish within {seconds:g} s") from None
    return subprocess.CompletedProcess(command, child.returncode, output, errors)


def stop_all() -> None:
    """Kills every child. Ctrl-C reaches only the main thread, which frees the others with this."""
    for child in list(_running):
        child.stop()
