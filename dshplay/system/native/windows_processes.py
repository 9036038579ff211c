"""Processes, through their handles. `os.kill(pid, 0)` is no probe here: it sends Ctrl-C."""

from __future__ import annotations

import ctypes
import struct
import sys
import time
from contextlib import AbstractContextManager
from ctypes import byref, c_size_t, c_uint64
from ctypes.wintypes import DWORD, HANDLE, LPWSTR

assert sys.platform == "win32"

from dshplay.system.native.status import Status
from dshplay.system.native.windows_api import checked, closing, kernel32, ntdll

_QUERY, _READ_MEMORY, _SYNCHRONIZE = 0x1000, 0x10, 0x100000
_YEAR_1601 = -11644473600
# Offsets in a 64-bit process: of its parameters in the PEB, and of three of them.
_PARAMETERS, _DIRECTORY, _COMMAND_LINE, _ENVIRONMENT, _ENVIRONMENT_SIZE = 0x20, 0x38, 0x70, 0x80, 0x3F0

_split = ctypes.WinDLL("shell32", use_last_error=True).CommandLineToArgvW
_split.restype = ctypes.POINTER(LPWSTR)


def _opened(pid: int, rights: int = 0) -> AbstractContextManager[HANDLE]:
    return closing(HANDLE(checked(kernel32.OpenProcess(_QUERY | _SYNCHRONIZE | rights, False, pid))))


def pids() -> list[int]:
    found, size = (DWORD * 65536)(), DWORD()
    checked(kernel32.K32EnumProcesses(found, ctypes.sizeof(found), byref(size)))
    return found[: size.value // 4]


def _peb_and_parent(process: HANDLE) -> tuple[int, int]:
    basics = (c_size_t * 6)()
    ntdll.NtQueryInformationProcess(process, 0, basics, ctypes.sizeof(basics), None)
    return basics[1], basics[5]


def _created(process: HANDLE) -> int:
    times = [c_uint64() for _ in range(4)]
    checked(kernel32.GetProcessTimes(process, *map(byref, times)))
    return times[0].value


def _living_parent(parent: int, child_created: int) -> int:
    """A parent's id stays on record after its end, and may since have gone to a younger process."""
    try:
        with _opened(parent) as process:
            return parent if _created(process) <= child_created else 0
    except OSError:
        return 0


def status(pid: int) -> Status | None:
    try:
        with _opened(pid) as process:
            if kernel32.WaitForSingleObject(process, 0) == 0:
                return None
            created, parent = _created(process), _peb_and_parent(process)[1]
    except PermissionError:
        return Status(0, "another user's", 0)
    except OSError:
        return None
    return Status(_living_parent(parent, created), str(created), time.time() - created / 1e7 - _YEAR_1601)


def _parameter(pid: int, offset: int) -> str:
    def read(address: int, size: int) -> bytes:
        buffer = ctypes.create_string_buffer(size)
        checked(kernel32.ReadProcessMemory(process, ctypes.c_void_p(address), buffer, c_size_t(size), None))
        return buffer.raw

    def number(address: int) -> int:
        return int.from_bytes(read(address, 8), "little")

    with _opened(pid, _READ_MEMORY) as process:
        parameters = number(_peb_and_parent(process)[0] + _PARAMETERS)
        if offset == _ENVIRONMENT:
            size, address = number(parameters + _ENVIRONMENT_SIZE), number(parameters + offset)
        else:
            size, address = struct.unpack("H6xQ", read(parameters + offset, 16))
        return read(address, size).decode("utf-16-le", "replace")


def arguments(pid: int) -> list[str]:
    count = ctypes.c_int()
    words = checked(_split(_parameter(pid, _COMMAND_LINE), byref(count)))
    found: list[str] = words[: count.value]
    kernel32.LocalFree(words)
    return found


def environment(pid: int) -> list[str]:
    entries = (entry.partition("=") for entry in _parameter(pid, _ENVIRONMENT).partition("\0\0")[0].split("\0"))
    return [f"{name.upper()}={value}" for name, _, value in entries if name]  # as os.environ spells them


def directory(pid: int) -> str:
    return _parameter(pid, _DIRECTORY)
