"""Blocking idle sleep while there is work."""

from __future__ import annotations

import asyncio
import logging
import time

from dshplay.keeper.power.backends import backend
from dshplay.system.native import launcher

log = logging.getLogger("keeper")
_LINGER = 1  # over the gaps between a goal's rounds
_RETRY = 60


class _Lock:
    """One of the back end's commands. One that fails is tried again after a while."""

    def __init__(self, argv: list[str], failure_level: int) -> None:
        self._argv, self._failure_level = argv, failure_level
        self._process: asyncio.subprocess.Process | None = None
        self._retry_at = 0.0

    @property
    def is_held(self) -> bool:
        return self._process is not None and self._process.returncode is None

    def _note_failure(self, why: object) -> None:
        log.log(self._failure_level, "power: `%s` could not block idle sleep: %s", " ".join(self._argv[:2]), why)
        self._failure_level = logging.DEBUG  # once is enough
        self._process, self._retry_at = None, time.monotonic() + _RETRY

    async def take(self) -> None:
        if self._process and not self.is_held:
            self._note_failure(f"it exited with {self._process.returncode}")
        if self._process is None and time.monotonic() >= self._retry_at:
            try:
                self._process = await asyncio.create_subprocess_exec(
                    *self._argv, stdin=asyncio.subprocess.PIPE, **launcher.APART
                )
            except OSError as error:
                self._note_failure(error)

    def give_up(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
        self._process = None


class SleepInhibitor:
    def __init__(self) -> None:
        first, *others = backend.sleep_locks()
        self._locks = [_Lock(first, logging.ERROR), *(_Lock(argv, logging.WARNING) for argv in others)]
        self._needed_at: float | None = None

    @property
    def is_on(self) -> bool:
        return self._locks[0].is_held

    async def follow(self, needed: bool) -> None:
        if needed:
            if self._needed_at is None:
                log.info("power: blocking idle sleep, since there is work")
            self._needed_at = time.monotonic()
            for lock in self._locks:
                await lock.take()
        elif self._needed_at is not None and time.monotonic() - self._needed_at > _LINGER:
            log.info("power: idle sleep is allowed again")
            self._needed_at = None
            for lock in self._locks:
                lock.give_up()
