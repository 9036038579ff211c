"""Looking at processes that we did not start."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_LAUNCHER = r"(?:^|/)(?:dsh|deepseek-harness-sdk-runtime[\w-]*(?<!-rg)|@deepseek-ai/dsh/lib/bin\.js)$"
_NOT_A_BOOT = r"--dump-.*|-V|--version|-h|--help"
_HELPER_VARIABLES = ("DSH_SUBPROCESS_RUNNER", "DSH_PTC_RUNTIME_NODE", "DSH_RUNTIME_DOWNLOAD")


class Process(NamedTuple):
    pid: int
    argv: list[str]
    env: dict[str, str]
    cwd: str


def _status(pid: int) -> list[str]:
    """The fields of /proc/PID/stat from the state on; none for a process that has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return []
    return [] if fields[:1] == ["Z"] else fields


def identity(pid: int) -> str | None:
    """Tells a process from a later one with its id. None when it has ended."""
    status = _status(pid)
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{status[19]}" if status else None


def age(pid: int) -> float:
    status = _status(pid)
    return time.clock_gettime(time.CLOCK_BOOTTIME) - int(status[19]) / os.sysconf("SC_CLK_TCK") if status else 0


def is_alive(pid: int) -> bool:
    return bool(_status(pid))


def ancestors(pid: int) -> Iterator[int]:
    while (status := _status(pid)) and (pid := int(status[1])):
        yield pid


def describe(pid: int) -> Process | None:
    def words(name: str) -> list[str]:
        return os.fsdecode(Path(f"/proc/{pid}/{name}").read_bytes()).rstrip("\0").split("\0")

    try:
        argv = words("cmdline")
        if not any(re.search(_LAUNCHER, word) for word in argv[:2]):
            return None
        env = dict(word.partition("=")[::2] for word in words("environ"))
        return Process(pid, argv, env, os.readlink(f"/proc/{pid}/cwd"))
    except OSError:
        return None


def launch_arguments(process: Process) -> list[str]:
    """What follows the program's name."""
    return process.argv[1:] if re.search(_LAUNCHER, process.argv[0]) else process.argv[2:]


def harnesses_of(home: Path) -> list[Process]:
    """Every booted harness that uses this home, whoever started it."""
    found = {}
    for name in os.listdir("/proc"):
        process = describe(int(name)) if name.isdigit() else None
        if not process or any(variable in process.env for variable in _HELPER_VARIABLES):
            continue
        arguments = launch_arguments(process)
        if not arguments or arguments[0] == "plugin" or any(re.fullmatch(_NOT_A_BOOT, each) for each in arguments):
            continue
        used = process.env.get("DSH_HOME", "").strip() or "~/.dsh"
        if used.startswith("~/"):
            used = process.env.get("HOME", "") + used[1:]
        if Path(process.cwd, used).resolve() == home.resolve():
            found[process.pid] = process
    # A harness runs its own executable for helpers, which are not second harnesses.
    return [process for pid, process in found.items() if found.keys().isdisjoint(ancestors(pid))]
