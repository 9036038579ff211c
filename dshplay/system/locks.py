"""Two kinds of lock: the harness's own, around a file, and ours, around a whole change."""

from __future__ import annotations

import hashlib
import itertools
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dshplay.errors import Problem
from dshplay.system import disk, processes
from dshplay.system.native import filesystem

HARNESS_LOCK_WAIT = 120
_NAMING_WAIT = 2
_CLOCK_GRAIN = 0.03  # of the times of processes and files; no program takes a lock so soon after its start


def _create(path: Path) -> bool:
    try:
        descriptor = filesystem.patiently(filesystem.create, path, disk.PRIVATE)
    except FileExistsError:
        return False
    try:
        with open(descriptor, "wb") as file:
            file.write(f"{os.getpid()}\n".encode())
    except OSError:
        path.unlink()  # on a full disk
        raise
    return True


def clear_if_nameless(guarded: Path) -> None:
    """Remove a lock that a full disk or a kill left without its holder's id. The harness would wait for ever."""
    lock = _lock_of(guarded)
    with suppress(FileNotFoundError):
        status = lock.stat()
        if not status.st_size and abs(time.time() - status.st_mtime) > _NAMING_WAIT:
            time.sleep(0.1)  # in case it is the clock that has moved
            if not lock.stat().st_size:
                lock.unlink()


def clear_inherited(directory: Path) -> None:
    """Remove the harness's locks whose holder has gone, though a younger process may have its id.

    A container gives out the same few ids at each start, and the harness would take that process for the holder.
    """
    for lock in (*directory.glob("*.lock"), *directory.glob("*.lock.takeover-*")):
        with suppress(OSError):
            record, age = lock.read_bytes(), time.time() - lock.stat().st_mtime
            if re.fullmatch(rb"\d+\n", record) and processes.age(int(record)) <= max(age, 0) + _CLOCK_GRAIN:
                lock.unlink()


def _lock_of(guarded: Path) -> Path:
    return guarded.with_name(guarded.name + ".lock")


def _clear_if_abandoned(lock: Path) -> None:
    """Take over as the harness does: whoever first claims a dead holder's record removes the lock."""
    record = disk.read_optional(lock) or b""
    if not re.fullmatch(rb"\d+\n", record) or processes.is_alive(int(record)):
        return
    claim = lock.with_name(f"{lock.name}.takeover-{hashlib.sha256(record).hexdigest()[:16]}")
    if _create(claim):
        try:
            if disk.read_optional(lock) == record:
                disk.remove_tree(lock)
        finally:
            claim.unlink()
    else:  # whoever claimed it may have been killed as well
        _clear_if_abandoned(claim)


@contextmanager
def harness_lock(guarded: Path) -> Iterator[None]:
    """Hold the harness's lock on a file. Be brief: it gives up on a settings write after two seconds."""
    if not guarded.parent.is_dir():
        yield
        return
    lock = _lock_of(guarded)
    deadline = time.monotonic() + HARNESS_LOCK_WAIT
    while not _create(lock):
        clear_if_nameless(guarded)
        _clear_if_abandoned(lock)
        if time.monotonic() > deadline:
            raise Problem(
                f"{lock} is still held after {HARNESS_LOCK_WAIT} s", "let `dsh plugin` finish, then try again"
            )
        time.sleep(0.01)
    try:
        yield
    finally:
        disk.remove_tree(lock)


def is_held(path: Path) -> bool:
    try:
        with filesystem.patiently(path.open, "rb") as file:
            return not filesystem.try_lock(file.fileno(), shared=True)
    except FileNotFoundError:
        return False


def holder(path: Path) -> int | None:
    """The process that holds one of our locks, if it has signed it."""
    with suppress(OSError, ValueError), path.open("rb", buffering=0) as file:
        file.seek(1)  # Windows lets nobody read the byte that is locked
        pid, _, identity = file.read(200).decode().strip().partition(" ")
        return int(pid) if processes.identity(int(pid)) == identity else None
    return None


class Lock:
    """A lock that is held until it is released or its process ends, however that happens."""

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
                descriptor = filesystem.patiently(os.open, self.path, os.O_CREAT | os.O_RDWR, disk.PRIVATE)
            except FileNotFoundError:
                continue
            if not filesystem.try_lock(descriptor):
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

    def sign(self) -> None:
        """Let others see which process holds it."""
        assert self._descriptor is not None
        with suppress(OSError):  # a full disk must not keep an undo from running
            os.ftruncate(self._descriptor, 0)
            os.write(self._descriptor, f" {os.getpid()} {processes.identity(os.getpid())}\n".encode())

    def release(self) -> None:
        if self._descriptor is not None:
            filesystem.remove_lock(self.path, self._descriptor)
            self._descriptor = None
