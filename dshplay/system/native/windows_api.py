"""Calling Windows, and this process's own token."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes.wintypes import DWORD, HANDLE, LPWSTR
from functools import cache
from typing import Any

assert sys.platform == "win32"

kernel32, advapi32, ntdll = (ctypes.WinDLL(name, use_last_error=True) for name in ("kernel32", "advapi32", "ntdll"))
kernel32.OpenProcess.restype = kernel32.CreateFileW.restype = HANDLE
_THIS_PROCESS = HANDLE(-1)
_QUERY, _ADJUST_PRIVILEGES, _TOKEN_USER = 0x8, 0x20, 1


def checked(result: Any) -> Any:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


@contextmanager
def closing(handle: HANDLE) -> Iterator[HANDLE]:
    try:
        yield handle
    finally:
        kernel32.CloseHandle(handle)


def take_text(pointer: LPWSTR) -> str:
    """Of a string that Windows allocated."""
    text = pointer.value or ""
    kernel32.LocalFree(pointer)
    return text


@contextmanager
def own_token() -> Iterator[HANDLE]:
    token = HANDLE()
    checked(advapi32.OpenProcessToken(_THIS_PROCESS, _QUERY | _ADJUST_PRIVILEGES, ctypes.byref(token)))
    with closing(token):
        yield token


@cache
def user_sid() -> str:
    user, text = (ctypes.c_void_p * 32)(), LPWSTR()
    with own_token() as token:
        checked(advapi32.GetTokenInformation(token, _TOKEN_USER, user, ctypes.sizeof(user), ctypes.byref(DWORD())))
    checked(advapi32.ConvertSidToStringSidW(ctypes.c_void_p(user[0]), ctypes.byref(text)))
    return take_text(text)
