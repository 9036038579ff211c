"""Telling when one of the policy's schedules has come due."""

from __future__ import annotations

import logging
import socket
import time

from dshplay.keeper.memory import Memory
from dshplay.protocol.power_policy import Schedule
from dshplay.protocol.status import Upcoming

log = logging.getLogger("keeper")
# Later than this, the machine was asleep or its clock has jumped.
LATEST = 30


class Scheduler:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._due: list[tuple[float, Schedule]] = []

    def _next(self, schedule: Schedule) -> tuple[float, Schedule]:
        # Never before the last one, so that a clock that is set back repeats nothing; but not for more than a day.
        now, last = time.time(), self._memory.get("last_scheduled", 0)
        after = max(now, last) if last - now < 86400 else now
        return schedule.next_due(socket.gethostname(), after), schedule

    def load(self, schedules: list[Schedule]) -> None:
        self._due = [self._next(each) for each in schedules]

    def upcoming(self) -> Upcoming | None:
        due = min(self._due, key=lambda each: each[0], default=None)
        return Upcoming(time=due[0], action=due[1].action) if due else None

    def take_due(self) -> Schedule | None:
        now = time.time()
        for index, (due, schedule) in enumerate(self._due):
            if now >= due:
                self._memory.remember(last_scheduled=due)
                self._due[index] = self._next(schedule)
                if now - due <= LATEST:
                    return schedule
                log.info("power: the scheduled %s was missed, and is not made up for", schedule.action)
        return None
