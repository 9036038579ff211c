"""Modes, links and locks on Linux and macOS."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def patiently(operation: Callable[..., T], *arguments: Any) -> T:
    """Run a file operation. Only Windows has to wait for others who have the file open."""
    return operation(*arguments)


def user() -> str:
    import pwd

    return pwd.getpwuid(os.geteuid()).pw_name


def create(path: Path, mode: int) -> int:
    """A new file for writing, which is no more open to others than `mode`."""
    return os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)


def mode_of(path: Path, status: os.stat_result) -> int:
    return stat.S_IMODE(status.st_mode)


def storable_mode(wanted: int, current: int) -> int:
    """What `mode_of` would say after `set_mode`."""
    return wanted


def set_mode(path: Path, mode: int) -> None:
    path.chmod(mode)


def allow_removal(path: Path, status: os.stat_result) -> None:
    """Lift what would stop `shutil.rmtree` at this path."""
    if stat.S_ISDIR(status.st_mode) and status.st_mode & 0o700 != 0o700:
        path.chmod(0o700)


def link_target(path: Path, status: os.stat_result) -> str | None:
    return os.readlink(path) if stat.S_ISLNK(status.st_mode) else None


def make_link(path: Path, target: Path | str) -> None:
    path.symlink_to(target)


def try_lock(descriptor: int, shared: bool = False) -> bool:
    import fcntl

    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def remove_lock(path: Path, descriptor: int) -> None:
    path.unlink(missing_ok=True)
    os.close(descriptor)
