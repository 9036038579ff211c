"""Looking at processes that we did not start."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dshplay.system.native import WINDOWS, process_table

_LAUNCHER = r"(?:^|/)(?:(?:dsh|deepseek-harness-sdk-runtime[\w-]*(?<!-rg))(?:\.exe)?|@deepseek-ai/dsh/lib/bin\.js)$"
_NOT_A_BOOT = r"--dump-.*|-V|--version|-h|--help"
_HELPER_VARIABLES = ("DSH_SUBPROCESS_RUNNER", "DSH_PTC_RUNTIME_NODE", "DSH_RUNTIME_DOWNLOAD")


class Process(NamedTuple):
    pid: int
    argv: list[str]
    env: dict[str, str]
    cwd: str


def identity(pid: int) -> str | None:
    """Tells a process from a later one with its id. None when it has ended."""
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


def _is_launcher(word: str) -> bool:
    return re.search(_LAUNCHER, word.replace("\\", "/")) is not None


def describe(pid: int) -> Process | None:
    try:
        argv = process_table.arguments(pid)
        if not any(map(_is_launcher, argv[:2])):
            return None
        env = dict(entry.partition("=")[::2] for entry in process_table.environment(pid))
        return Process(pid, argv, env, process_table.directory(pid))
    except OSError:
        return None


def launch_arguments(process: Process) -> list[str]:
    """What follows the program's name."""
    return process.argv[1:] if _is_launcher(process.argv[0]) else process.argv[2:]


def harnesses_of(home: Path) -> list[Process]:
    """Every booted harness that uses this home, whoever started it."""
    found = {}
    for process in map(describe, process_table.pids()):
        if not process or any(variable in process.env for variable in _HELPER_VARIABLES):
            continue
        arguments = launch_arguments(process)
        if not arguments or arguments[0] == "plugin" or any(re.fullmatch(_NOT_A_BOOT, each) for each in arguments):
            continue
        used = process.env.get("DSH_HOME", "").strip() or "~/.dsh"
        if used.startswith(("~/", "~\\")):
            used = process.env.get("USERPROFILE" if WINDOWS else "HOME", "") + used[1:]
        if Path(process.cwd, used).resolve() == home.resolve():
            found[process.pid] = process
    # A harness runs its own executable for helpers, which are not second harnesses.
    return [process for pid, process in found.items() if found.keys().isdisjoint(ancestors(pid))]
