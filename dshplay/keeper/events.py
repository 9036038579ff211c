"""How the keeper's parts wake each other, and run things in the background."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from dshplay.errors import Problem

log = logging.getLogger("keeper")
T = TypeVar("T")


class Events:
    def __init__(self) -> None:
        self._change = asyncio.Event()
        self._tasks: set[asyncio.Task[Any]] = set()

    def changed(self) -> None:
        """Wake all who wait in `next_change`, so that they look again."""
        self._change.set()
        self._change = asyncio.Event()

    async def next_change(self, timeout: float) -> None:
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._change.wait(), max(0, timeout))

    def wake_in(self, seconds: float) -> None:
        asyncio.get_running_loop().call_later(seconds + 0.01, self.changed)

    @property
    def has_tasks(self) -> bool:
        return bool(self._tasks)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run it in the background, and log its failure."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("%s", error, exc_info=None if isinstance(error, Problem) else error)
