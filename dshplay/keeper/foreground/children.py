"""The duties of a first process: adopting orphans, reaping them, and ending what is left."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
from contextlib import suppress

from dshplay.errors import Problem
from dshplay.system import processes
from dshplay.system.native import process_table

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Become the parent of every descendant that loses its own, as process 1 is anyway."""
    if not os.path.exists("/proc/self") or os.readlink("/proc/self") != str(os.getpid()):
        raise Problem("/proc does not show this namespace's processes", "mount it, as `unshare --mount-proc` does")
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def spawn(argv: list[str], env: dict[str, str]) -> subprocess.Popen[bytes]:
    """Start a child that Ctrl-C does not reach. Hold on to it, or subprocess may take its exit code before `reap`."""
    return subprocess.Popen(argv, env=env, start_new_session=True)


def reap() -> dict[int, int]:
    """Collect the children that have ended. Returns their exit codes as a shell would give them."""
    ended = {}
    with suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            code = os.waitstatus_to_exitcode(child[1])
            ended[child[0]] = code if code >= 0 else 128 - code
    return ended


def send(pid: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


def end_descendants() -> None:
    """Kill whatever we have started, however indirectly. The end of a container would do the same."""
    for pid in [each for each in process_table.pids() if os.getpid() in processes.ancestors(each)]:
        send(pid, signal.SIGKILL)
