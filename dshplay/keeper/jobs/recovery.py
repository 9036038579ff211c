"""Undoing a change whose run has died."""

from __future__ import annotations

import logging
import time
from typing import TYPE_CHECKING

from dshplay.keeper.jobs.launcher import Job
from dshplay.system import disk, locks

if TYPE_CHECKING:
    from dshplay.keeper.daemon import Keeper

log = logging.getLogger("keeper")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30


class Recovery:
    def __init__(self, keeper: Keeper) -> None:
        self.keeper = keeper
        self._job: Job | None = None
        self._not_before, self._pause = 0.0, _FIRST_PAUSE

    @property
    def is_needed(self) -> bool:
        state = self.keeper.layout.state
        return (state / "pending").exists() and not locks.is_held(state / "lock")

    @property
    def under_way(self) -> bool:
        return self._job is not None and self._job.is_running

    def attempt(self) -> None:
        """After a failure it is tried again, ever more slowly."""
        if self._job and self._job.succeeded:
            self._not_before, self._pause = 0, _FIRST_PAUSE
        if self.under_way or time.monotonic() <= self._not_before or not disk.has_room(self.keeper.layout.state):
            return
        log.warning("a run has died in the middle of a change, which is now undone")
        self._job = Job(self.keeper, "recover")
        self._not_before, self._pause = time.monotonic() + self._pause, min(2 * self._pause, _LONGEST_PAUSE)
