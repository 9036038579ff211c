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


class SleepInhibitor:
    def __init__(self) -> None:
        self._lock: asyncio.subprocess.Process | None = None
        self._needed_at = 0.0
        self._retry_at = 0.0

    @property
    def is_on(self) -> bool:
        return self._lock is not None and self._lock.returncode is None

    async def follow(self, needed: bool) -> None:
        now = time.monotonic()
        self._needed_at = now if needed else self._needed_at
        if self._lock and not self.is_on:
            log.error(
                "power: idle sleep could not be blocked: %s exited with %s",
                backend.KEEP_AWAKE[0],
                self._lock.returncode,
            )
            self._lock, self._retry_at = None, now + _RETRY
        if needed and not self._lock and now >= self._retry_at:
            try:
                self._lock = await asyncio.create_subprocess_exec(
                    *backend.KEEP_AWAKE, stdin=asyncio.subprocess.PIPE, **launcher.APART
                )
                log.info("power: idle sleep is blocked, since there is work")
            except OSError as error:
                log.error("power: idle sleep could not be blocked: %s", error)
                self._retry_at = now + _RETRY
        elif self._lock and self._lock.stdin and now - self._needed_at > _LINGER:
            log.info("power: idle sleep is allowed again")
            self._lock.stdin.close()
            self._lock = None
