"""The harness as a detached process of its user. The keeper brings it back when it ends."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.protocol.service_spec import ServiceSpec
from dshplay.service import environment
from dshplay.service.keeper_client import Client
from dshplay.service.managers.definition_files import Files
from dshplay.system import disk, processes
from dshplay.system.native import WINDOWS, launcher

STOP_WAIT = 15  # the harness gives itself five seconds
_LOG_BYTES = 5 << 20


def first_directory(*candidates: str | None) -> str:
    """Return the first that still exists, or else the user's home. A process can outlive its directory."""
    return next((each for each in candidates if each and os.path.isdir(each)), str(Path.home()))


def environment_of(layout: Layout, spec: ServiceSpec) -> dict[str, str]:
    return {**spec.inherited, **spec.env, "DSH_HOME": str(layout.home)}


def open_log(layout: Layout) -> int:
    """Create the log, or rotate it if it is large, and return its size. It is private, since it holds the token."""
    with open(layout.log, "ab", opener=lambda name, flags: os.open(name, flags, disk.PRIVATE)) as log:
        size = log.tell()
    if size < _LOG_BYTES:
        return size
    disk.move(layout.log, layout.log.with_suffix(".log.1"))
    return open_log(layout)


def detach(argv: Sequence[str], env: Mapping[str, str], cwd: str, log: Path | None = None) -> int:
    import subprocess

    try:
        with open(log or os.devnull, "ab") as output:
            child = launcher.start(
                list(argv), lasting=True, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
    except OSError as error:
        raise Problem(
            f"cannot start {argv[0]}: {error.strerror}: {error.filename}", "check its path and `workdir`"
        ) from None
    return child.pid


def _ask_to_end(layout: Layout, pid: int) -> None:
    if not WINDOWS:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
            os.kill(pid, signal.SIGCONT)  # one that a signal has stopped can still write its sessions out
        return
    if client := Client.connect(layout):
        with client, suppress(Problem):
            if client.ask("status")["pid"]:
                with suppress(Problem):  # it may go before it has answered
                    client.ask("terminate")
                return
    launcher.kill(pid)  # without a companion it cannot be asked


def terminate(layout: Layout, pid: int) -> None:
    """End a harness, by force if asking is not enough.

    It is asked once only: a second signal would make it exit before it has written its sessions out.
    """
    identity, deadline = processes.identity(pid), time.monotonic() + STOP_WAIT
    _ask_to_end(layout, pid)
    while identity and processes.identity(pid) == identity:
        if time.monotonic() > deadline:
            launcher.kill(pid)
        time.sleep(0.01)


class ProcessManager:
    def __init__(self, layout: Layout, spec: ServiceSpec) -> None:
        self.layout, self.spec = layout, spec
        self._record = layout.state / "process.json"

    @staticmethod
    def is_available() -> bool:
        return True

    def files(self) -> Files:
        return {}

    def is_intact(self) -> bool:
        """Whether the manager still has the service's job, as it was set up."""
        return True

    def pid(self) -> int | None:
        try:
            started = disk.read_state(self._record)
        except Problem:
            return None  # a harness that is still there is found by its home
        pid, identity = started.get("pid"), started.get("identity")
        return pid if isinstance(pid, int) and identity and processes.identity(pid) == identity else None

    def start(self) -> None:
        open_log(self.layout)
        disk.mend(self.layout.state)
        pid = detach(self.spec.argv, environment_of(self.layout, self.spec), self.spec.workdir, self.layout.log)
        disk.write_state(self._record, {"pid": pid, "identity": processes.identity(pid)}, spared=True)

    def stop(self) -> None:
        if pid := self.pid():
            terminate(self.layout, pid)

    def refresh(self) -> None:
        """Make the manager follow the files that define the service."""

    def start_keeper(self, attempt: int = 0) -> None:
        detach(self.spec.keeper, self.spec.keeper_env or environment.for_keeper(), "/")

    def revive_keeper(self) -> None:
        """Start the keeper for a companion that has lost it."""
        ProcessManager.start_keeper(self)

    def runs_keeper(self, pid: int, started_under: str | None) -> bool:
        """Whether this manager runs that keeper. `started_under` is the manager that the service had at its start."""
        return started_under == self.spec.manager

    def stop_keeper(self) -> None:
        """Keep the manager from starting the keeper again."""

    def warning(self) -> str | None:
        """Say why the keeper, now that it has been started, is not this manager's."""
        return None

    def log_tail(self, lines: int) -> list[str]:
        return disk.tail(self.layout.log, lines)
