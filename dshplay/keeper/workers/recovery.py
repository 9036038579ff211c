"""Undoing a change whose run has died."""

from __future__ import annotations

import logging
import time

from dshplay.keeper.settings import Settings
from dshplay.keeper.workers.launcher import Worker, Workers
from dshplay.system import disk

log = logging.getLogger("keeper")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30


class Recovery:
    def __init__(self, settings: Settings, workers: Workers) -> None:
        self._settings, self._workers = settings, workers
        self._worker: Worker | None = None
        self._not_before, self._pause = 0.0, _FIRST_PAUSE

    @property
    def under_way(self) -> bool:
        return self._worker is not None and self._worker.is_running

    def attempt(self) -> None:
        """Start a recovery, unless it is too soon: after a failure it is tried again, ever more slowly."""
        if self._worker and self._worker.succeeded:
            self._not_before, self._pause = 0, _FIRST_PAUSE
        if self.under_way or time.monotonic() <= self._not_before or not disk.has_room(self._settings.layout.state):
            return
        log.warning("a run has died in the middle of a change, which is now undone")
        self._worker = self._workers.start("recover")
        self._not_before, self._pause = time.monotonic() + self._pause, min(2 * self._pause, _LONGEST_PAUSE)
