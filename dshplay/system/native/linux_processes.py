"""Processes, from /proc."""

from __future__ import annotations

import os
import time
from functools import cache
from pathlib import Path

from dshplay.system.native.status import Activity, Status


@cache
def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def status(pid: int) -> Status | None:
    try:
        fields = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return None
    if fields[:1] in ([], ["Z"]):
        return None
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - int(fields[19]) / os.sysconf("SC_CLK_TCK")
    return Status(int(fields[1]), f"{boot_id()}/{fields[19]}", age, Activity.of(fields[0]))


def _words(pid: int, name: str) -> list[str]:
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return os.fsdecode(file.read()).rstrip("\0").split("\0")


def arguments(pid: int) -> list[str]:
    return _words(pid, "cmdline")


def environment(pid: int) -> list[str]:
    return _words(pid, "environ")


def directory(pid: int) -> str:
    return os.readlink(f"/proc/{pid}/cwd")
