"""Modes, links and locks on Windows.

A mode says one thing here: whether the file is private, so that only its user and the administrators have access.
dshplay makes a file private, and never opens one up.
"""

from __future__ import annotations

import ctypes
import msvcrt
import os
import re
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from ctypes import byref, c_size_t, c_void_p
from ctypes.wintypes import DWORD, HANDLE, LPWSTR
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

assert sys.platform == "win32"

from dshplay.system.native.windows_api import advapi32, checked, kernel32, take_text, user_sid

T = TypeVar("T")
_BUSY_WAIT = 10
_ACCESS_LIST = 4
# The system, the administrators, the built-in administrator, and two names for a file's owner.
_TRUSTED = ("SY", "BA", "LA", "CO", "OW")
_WRITE, _SHARE_READ, _CREATE_NEW = 0x40000000, 1, 1
_AT_ONCE, _EXCLUSIVE = 1, 2


def patiently(operation: Callable[..., T], *arguments: Any) -> T:
    """A file that an editor, a scanner or another run has open can be neither replaced nor removed."""
    deadline = time.monotonic() + _BUSY_WAIT
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return operation(*arguments)
        time.sleep(0.02)
    return operation(*arguments)


def user() -> str:
    return os.environ["USERNAME"]


@cache
def _private(is_directory: bool) -> c_void_p:
    descriptor, inherited = c_void_p(), "OICI" * is_directory
    text = "D:P" + "".join(f"(A;{inherited};FA;;;{who})" for who in (user_sid(), "SY", "BA"))
    checked(advapi32.ConvertStringSecurityDescriptorToSecurityDescriptorW(text, 1, byref(descriptor), None))
    return descriptor


def create(path: Path, mode: int) -> int:
    attributes = None if mode & 0o077 else (c_size_t * 3)(3 * ctypes.sizeof(c_size_t), _private(False).value or 0, 0)
    handle = kernel32.CreateFileW(str(path), _WRITE, _SHARE_READ, attributes, _CREATE_NEW, 0, None)
    if handle == HANDLE(-1).value:
        code = ctypes.get_last_error()
        raise OSError(None, ctypes.FormatError(code), str(path), code)
    return msvcrt.open_osfhandle(handle, os.O_WRONLY | os.O_NOINHERIT)


def _is_private(path: Path) -> bool:
    descriptor, text = ctypes.create_string_buffer(65536), LPWSTR()
    if not advapi32.GetFileSecurityW(str(path), _ACCESS_LIST, descriptor, len(descriptor), byref(DWORD())):
        return False
    checked(
        advapi32.ConvertSecurityDescriptorToStringSecurityDescriptorW(descriptor, 1, _ACCESS_LIST, byref(text), None)
    )
    allowed = re.findall(r"\(A;[^)]*;([^;)]+)\)", take_text(text))
    return bool(allowed) and all(who in (*_TRUSTED, user_sid()) for who in allowed)


def mode_of(path: Path, status: os.stat_result) -> int:
    return (0o777 if stat.S_ISDIR(status.st_mode) else 0o666) & (0o700 if _is_private(path) else 0o777)


def storable_mode(wanted: int, current: int) -> int:
    return current if wanted & 0o077 else current & 0o700


def set_mode(path: Path, mode: int) -> None:
    if not mode & 0o077 and not _is_private(path):
        checked(advapi32.SetFileSecurityW(str(path), _ACCESS_LIST, _private(path.is_dir())))


def allow_removal(path: Path, status: os.stat_result) -> None:
    if not status.st_mode & stat.S_IWRITE and not link_target(path, status):
        path.chmod(stat.S_IWRITE)


def link_target(path: Path, status: os.stat_result) -> str | None:
    is_link = status.st_reparse_tag in (stat.IO_REPARSE_TAG_SYMLINK, stat.IO_REPARSE_TAG_MOUNT_POINT)
    return os.readlink(path).replace("\\\\?\\UNC", "\\").removeprefix("\\\\?\\") if is_link else None


def make_link(path: Path, target: Path | str) -> None:
    """A junction where one will do, since a symbolic link needs a privilege."""
    import _winapi

    if os.path.isabs(target) and os.path.isdir(target):
        _winapi.CreateJunction(str(target), str(path))
    else:
        path.symlink_to(target, (path.parent / target).is_dir())


def try_lock(descriptor: int, shared: bool = False) -> bool:
    handle, from_the_start = HANDLE(msvcrt.get_osfhandle(descriptor)), ctypes.create_string_buffer(32)
    return bool(kernel32.LockFileEx(handle, _AT_ONCE | (0 if shared else _EXCLUSIVE), 0, 1, 0, from_the_start))


def remove_lock(path: Path, descriptor: int) -> None:
    os.close(descriptor)
    with suppress(OSError):  # the next holder has it open
        path.unlink()
