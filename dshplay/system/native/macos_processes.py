"""Processes, from ps, lsof and the kernel's copy of their arguments."""

from __future__ import annotations

import ctypes
import os
import re
import subprocess
import sys

from dshplay.system.native.status import Activity, Status

_CTL_KERN, _KERN_PROCARGS2 = 1, 49


def _output(*argv: str) -> str:
    # The start time is an identity only if it is always spelled the same.
    env = {"PATH": "/bin:/usr/bin:/usr/sbin", "LC_ALL": "en_US.UTF-8", "TZ": "UTC"}
    return os.fsdecode(subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30).stdout)


def pids() -> list[int]:
    return [int(word) for word in _output("ps", "-A", "-o", "pid=").split()]


def status(pid: int) -> Status | None:
    fields = _output("ps", "-o", "state=", "-o", "ppid=", "-o", "etime=", "-o", "lstart=", "-p", str(pid)).split()
    if not fields or fields[0].startswith("Z"):
        return None
    elapsed = zip(reversed(re.split("[-:]", fields[2])), (1, 60, 3600, 86400), strict=False)
    age = sum(int(count) * unit for count, unit in elapsed)
    return Status(int(fields[1]), "-".join(fields[3:]), age, Activity.of(fields[0]))


def split_launch(block: bytes) -> tuple[list[str], list[str]]:
    """The count of arguments, the program's path, padding, the arguments, and the environment up to an empty entry."""
    count = int.from_bytes(block[:4], sys.byteorder)
    words = os.fsdecode(block[4:].partition(b"\0")[2].lstrip(b"\0")).split("\0")
    rest = [*words[count:], ""]
    return words[:count], rest[: rest.index("")]


def _launch(pid: int) -> tuple[list[str], list[str]]:
    block = ctypes.create_string_buffer(os.sysconf("SC_ARG_MAX"))
    name, size = (ctypes.c_int * 3)(_CTL_KERN, _KERN_PROCARGS2, pid), ctypes.c_size_t(len(block))
    if ctypes.CDLL(None, use_errno=True).sysctl(name, 3, block, ctypes.byref(size), None, ctypes.c_size_t(0)):
        raise OSError(ctypes.get_errno(), f"cannot read the arguments of process {pid}")
    return split_launch(ctypes.string_at(block, size.value))


def arguments(pid: int) -> list[str]:
    return _launch(pid)[0]


def environment(pid: int) -> list[str]:
    return _launch(pid)[1]


def directory(pid: int) -> str:
    found = re.search(r"\nn(.*)", _output("lsof", "-a", "-p", str(pid), "-d", "cwd", "-F", "n"))
    if not found:
        raise ProcessLookupError(pid)
    return found[1]
