"""Running other programs: always an argument list, always with a deadline."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from dshplay.errors import Problem
from dshplay.system.native import launcher


class Finished(NamedTuple):
    rc: int
    stdout: str
    stderr: str

    def tail(self, lines: int = 15) -> str:
        return "\n".join((self.stdout + self.stderr).strip().splitlines()[-lines:])


def run(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    inherit: bool = True,
    cwd: Path | None = None,
    stdin: str = "",
    timeout: float | None = 900,
) -> Finished:
    """`env` is added to our own environment, or stands alone without `inherit`."""
    import subprocess

    pipe = subprocess.PIPE
    try:
        process = launcher.start(
            argv,
            env={**(os.environ if inherit else {}), **(env or {})},
            cwd=cwd,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise Problem(
            f"cannot run {argv[0]}: {error.strerror}: {error.filename or cwd or argv[0]}", "check its path and mode"
        ) from None
    with process:
        try:
            stdout, stderr = process.communicate(stdin, timeout)
        except BaseException as error:
            launcher.kill(process.pid)
            if isinstance(error, subprocess.TimeoutExpired):
                raise Problem(f"{argv[0]} did not finish within {timeout:g} s") from None
            raise
    return Finished(process.returncode, stdout, stderr)


def which(name: str, path: Path | None = None) -> Path | None:
    import shutil

    found = shutil.which(name, path=path)
    return Path(found).absolute() if found else None
