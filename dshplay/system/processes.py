"""Looking at processes that we did not start."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dshplay.system.command_lines import command_length
from dshplay.system.native import WINDOWS, process_table

_NOT_A_BOOT = r"--dump-.*|-V|--version|-h|--help"
_HELPER_VARIABLES = ("DSH_SUBPROCESS_RUNNER", "DSH_PTC_RUNTIME_NODE", "DSH_RUNTIME_DOWNLOAD")


class Process(NamedTuple):
    """A process that runs the harness's program."""

    pid: int
    command: list[str]  # the executable, or an interpreter, its options and the script
    arguments: list[str]
    env: dict[str, str]
    cwd: str

    @property
    def argv(self) -> list[str]:
        return [*self.command, *self.arguments]


def identity(pid: int) -> str | None:
    """Return what tells a process from a later one with its id. None when it has ended."""
    status = process_table.status(pid)
    return status.identity if status else None


def age(pid: int) -> float:
    status = process_table.status(pid)
    return status.age if status else 0


def is_alive(pid: int) -> bool:
    return process_table.status(pid) is not None


def ancestors(pid: int) -> Iterator[int]:
    while (status := process_table.status(pid)) and (pid := status.parent):
        yield pid


def descends_from(pid: int, ancestor: int | None) -> bool:
    """Whether a process is `ancestor` itself, or was started by it, however indirectly."""
    return ancestor is not None and (pid == ancestor or ancestor in ancestors(pid))


def sees_the_same(pid: int, path: Path) -> bool:
    """Whether a path is the same file for that process as for us. In a container it need not be."""
    try:
        return path.samefile(f"/proc/{pid}/root{path}") if sys.platform == "linux" else path.exists()
    except OSError:
        return False


def describe(pid: int) -> Process | None:
    """Describe a process that runs the harness's program. None for any other."""
    try:
        argv = process_table.arguments(pid)
        length = command_length(argv, lambda: process_table.directory(pid))
        if length is None:
            return None
        env = dict(entry.partition("=")[::2] for entry in process_table.environment(pid))
        return Process(pid, argv[:length], argv[length:], env, process_table.directory(pid))
    except OSError:
        return None


def harnesses_of(home: Path) -> list[Process]:
    """Every booted harness that uses this home, whoever started it."""
    found = {}
    for process in map(describe, process_table.pids()):
        if not process or any(variable in process.env for variable in _HELPER_VARIABLES):
            continue
        arguments = process.arguments
        if not arguments or arguments[0] == "plugin" or any(re.fullmatch(_NOT_A_BOOT, each) for each in arguments):
            continue
        used = process.env.get("DSH_HOME", "").strip() or "~/.dsh"
        if used.startswith(("~/", "~\\")):
            used = process.env.get("USERPROFILE" if WINDOWS else "HOME", "") + used[1:]
        if Path(process.cwd, used).resolve() == home.resolve():
            found[process.pid] = process
    # A harness runs its own executable for helpers, which are not second harnesses.
    return [process for pid, process in found.items() if found.keys().isdisjoint(ancestors(pid))]
