"""Starting and ending programs on Linux and macOS."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import subprocess

# A session of its own: it cannot prompt, Ctrl-C does not reach it, and its children can be ended with it.
APART: dict[str, Any] = {"start_new_session": True}


def background_python() -> str:
    """Outside any virtual environment, which may be removed."""
    return os.path.realpath(sys.executable)


def start(argv: Sequence[str | Path], lasting: bool = False, **options: Any) -> subprocess.Popen[Any]:
    """A `lasting` one outlives the login that started it."""
    import subprocess

    return subprocess.Popen(argv, **APART, **options)


def kill(pid: int) -> None:
    """With its children, where it leads a group."""
    import signal

    for send in (os.killpg, os.kill):
        with suppress(ProcessLookupError, PermissionError):
            return send(pid, signal.SIGKILL)
    return None
