"""Starting and ending programs on Windows, with no console window."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

assert sys.platform == "win32"

from dshplay.errors import Problem

# A hidden console of its own, which its children share. With none at all, each of them would open a window.
_FLAGS = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
APART: dict[str, Any] = {"creationflags": _FLAGS}


def system_program(name: str) -> str:
    return os.path.join(os.environ["SYSTEMROOT"], "System32", name)


def background_python() -> str:
    return os.path.join(sys.base_prefix, "pythonw.exe")


def _find(name: str, path: str) -> str:
    """Windows itself tries only `.exe`, our PATH and not the program's, and the current directory first."""
    places = [""] if os.path.dirname(name) else filter(None, path.split(os.pathsep))
    endings = [""] if name.lower().endswith((".exe", ".com", ".cmd", ".bat")) else [".exe", ".com", ".cmd", ".bat"]
    return next(
        filter(os.path.isfile, (os.path.join(place, name + each) for place in places for each in endings)), name
    )


def _for_script(words: list[str]) -> str:
    """cmd reads a script's arguments as code. Quotes disarm all but a few characters."""
    if any(re.search(r'["\r\n]', word) for word in words) or "".join(words).count("%") > 1:
        message = f'{words[0]} is a cmd script, which would run or expand the ", % or line break in its arguments'
        raise Problem(message, "name the program that the script starts")
    quoted = " ".join('"' + re.sub(r"(\\+)$", r"\1\1", word) + '"' for word in words)
    return f'"{system_program("cmd.exe")}" /d /v:off /s /c "{quoted}"'


def start(argv: Sequence[str | Path], lasting: bool = False, **options: Any) -> subprocess.Popen[Any]:
    words = [_find(str(argv[0]), options["env"].get("PATH", "")), *map(str, argv[1:])]
    command = _for_script(words) if words[0].lower().endswith((".cmd", ".bat")) else words
    if lasting:
        with suppress(PermissionError):  # a job need not allow it; OpenSSH's, which ends with the login, does
            return subprocess.Popen(command, creationflags=_FLAGS | subprocess.CREATE_BREAKAWAY_FROM_JOB, **options)
    return subprocess.Popen(command, **APART, **options)


def kill(pid: int) -> None:
    subprocess.run([system_program("taskkill.exe"), "/f", "/t", "/pid", str(pid)], capture_output=True, **APART)
