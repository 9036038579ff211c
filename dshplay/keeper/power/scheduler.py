"""The schedules' next times."""

from __future__ import annotations

import logging
import socket
import time
from typing import TYPE_CHECKING, Any

from dshplay.protocol.power_policy import Schedule

if TYPE_CHECKING:
    from dshplay.keeper.daemon import Keeper

log = logging.getLogger("keeper")
# Later than this, the machine was asleep or its clock has jumped.
LATEST = 30


class Scheduler:
    def __init__(self, keeper: Keeper) -> None:
        self.keeper = keeper
        self._due: list[tuple[float, Schedule]] = []

    def _next(self, schedule: Schedule) -> tuple[float, Schedule]:
        from dshplay.protocol.schedule import next_due

        # Never before the last one, so that a clock that is set back repeats nothing; but not for more than a day.
        now, last = time.time(), self.keeper.memory.get("last_scheduled", 0)
        return next_due(schedule, socket.gethostname(), max(now, last) if last - now < 86400 else now), schedule

    def load(self, schedules: list[Schedule]) -> None:
        self._due = [self._next(each) for each in schedules]

    def upcoming(self) -> dict[str, Any] | None:
        due = min(self._due, key=lambda each: each[0], default=None)
        return {"time": due[0], "action": due[1].action} if due else None

    def take_due(self) -> Schedule | None:
        now = time.time()
        for index, (due, schedule) in enumerate(self._due):
            if now >= due:
                self.keeper.remember(last_scheduled=due)
                self._due[index] = self._next(schedule)
                if now - due <= LATEST:
                    return schedule
                log.info("power: the scheduled %s was missed, and is not made up for", schedule.action)
        return None
