"""Two kinds of lock: the harness's own, around a file, and ours, around a whole change."""

from __future__ import annotations

import fcntl
import hashlib
import itertools
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dshplay.errors import Problem
from dshplay.host import disk, processes

HARNESS_LOCK_WAIT = 120


def _create(path: Path) -> bool:
    try:
        descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, disk.PRIVATE)
    except FileExistsError:
        return False
    try:
        os.write(descriptor, f"{os.getpid()}\n".encode())
    except OSError:
        path.unlink()  # on a full disk; a lock that names no holder is never taken over
        raise
    finally:
        os.close(descriptor)
    return True


def _clear_if_abandoned(lock: Path) -> None:
    """Take over as the harness does: whoever first claims a dead holder's record removes the lock."""
    record = disk.read_optional(lock) or b""
    if not re.fullmatch(rb"\d+\n", record) or processes.is_alive(int(record)):
        return
    claim = lock.with_name(f"{lock.name}.takeover-{hashlib.sha256(record).hexdigest()[:16]}")
    if _create(claim):
        try:
            if disk.read_optional(lock) == record:
                lock.unlink(missing_ok=True)
        finally:
            claim.unlink()


@contextmanager
def harness_lock(guarded: Path) -> Iterator[None]:
    """Hold it briefly: the harness gives up on a settings write after two seconds."""
    if not guarded.parent.is_dir():
        yield
        return
    lock = guarded.with_name(guarded.name + ".lock")
    deadline = time.monotonic() + HARNESS_LOCK_WAIT
    while not _create(lock):
        _clear_if_abandoned(lock)
        if time.monotonic() > deadline:
            raise Problem(
                f"{lock} is still held after {HARNESS_LOCK_WAIT} s", "let `dsh plugin` finish, then try again"
            )
        time.sleep(0.01)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


class Lock:
    """Held until it is released or its process ends, however that happens."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None

    @property
    def held(self) -> bool:
        return self._descriptor is not None

    def try_acquire(self) -> bool:
        while not self.held:
            disk.make_private_directory(self.path.parent)
            try:
                descriptor = os.open(self.path, os.O_CREAT | os.O_RDWR, disk.PRIVATE)
            except FileNotFoundError:
                continue
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(descriptor)
                return False
            # The last holder may have removed the file that we opened.
            if os.fstat(descriptor).st_nlink:
                self._descriptor = descriptor
            else:
                os.close(descriptor)
        return True

    def acquire(self, timeout: float, waiting: Callable[[], None]) -> None:
        deadline = time.monotonic() + timeout
        for attempt in itertools.count():
            if self.try_acquire():
                return
            if attempt == 5:  # not for the instant in which someone only looks
                waiting()
            if time.monotonic() > deadline:
                raise Problem(
                    f"another dshplay run has held {self.path} for {timeout:g} s", "let it end, then try again"
                )
            time.sleep(0.02)

    def release(self) -> None:
        if self._descriptor is not None:
            self.path.unlink(missing_ok=True)
            os.close(self._descriptor)
            self._descriptor = None
