"""Seeing whether all work has finished, here and in the user's other homes."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress

from dshplay.errors import Problem
from dshplay.keeper.changes import Changes
from dshplay.keeper.gate import drain
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.power import neighbours
from dshplay.keeper.power.backends import backend
from dshplay.keeper.power.countdown import Arm, Sight
from dshplay.keeper.power.other_harnesses import OtherHarnesses
from dshplay.keeper.power.scheduled_tasks import scheduled_tasks
from dshplay.keeper.settings import Settings
from dshplay.keeper.workers.launcher import Workers
from dshplay.protocol.messages import Ability, Sighting
from dshplay.protocol.status import ScheduledTask
from dshplay.protocol.waits import UNKNOWN_PROTOCOL, Awaited, Wait


class Lookout:
    def __init__(
        self,
        settings: Settings,
        link: CompanionLink,
        changes: Changes,
        workers: Workers,
        other_harnesses: OtherHarnesses,
        about_to_resume: Callable[[], list[str]],
    ) -> None:
        self._settings, self._link, self._changes, self._workers = settings, link, changes, workers
        self._other_harnesses, self._about_to_resume = other_harnesses, about_to_resume
        self._activity = 0
        self._last_activity: list[int | None] = []  # of each home, at the last look

    def _session_work(self) -> list[Wait]:
        ignored = self._settings.rules.ignore_jobs
        return [wait for report in self._link.sessions for wait in drain.unfinished(report, ignored)[:1]]

    def count_activity(self) -> None:
        """Note a report from the companion, whose work may be over again by the next look."""
        if self._session_work():
            self._activity += 1

    @property
    def sees_change(self) -> bool:
        return self._workers.any_running or self._changes.is_under_way

    def _hindrance(self) -> Wait | None:
        """What keeps the home from counting as finished, whatever its sessions do."""
        spec = self._settings.spec
        is_closed = spec and spec.is_desktop and not self._link.is_connected
        if spec and spec.running and not self._link.is_online and not is_closed:
            return Wait(Awaited.UNSEEN)
        if self.sees_change:
            return Wait(Awaited.CHANGE)
        return None if self._link.is_understood else UNKNOWN_PROTOCOL

    def own_home(self, watched: str | None = None) -> Sighting:
        """The work in this home. With a `watched` session, only that one counts as working."""
        in_sessions = self._session_work()
        resuming = [] if Ability.RESUME in self._link.lacks else self._about_to_resume()
        work = in_sessions + [Wait(Awaited.RESUME, session) for session in resuming]
        work += self._other_harnesses.in_own_home()
        working = any(wait.session == watched for wait in in_sessions) if watched else bool(work)
        hindrance = self._hindrance()
        return Sighting([*work, hindrance] if hindrance else work, working, self._activity)

    def missed_by(self, action: str) -> list[ScheduledTask]:
        """The harnesses' own scheduled tasks that this action would keep from running, soonest first."""
        layout, spec = self._settings.layout, self._settings.spec
        if action == "reboot" and spec and spec.enabled:
            return []  # the harness comes back, and runs what is overdue
        homes = [layout, *neighbours.running(layout)]
        tasks = [task for home in homes for task in scheduled_tasks(home, self._link.mask)]
        return sorted(tasks, key=lambda task: task["time"])

    async def _has_gone(self, session: str) -> bool:
        with suppress(Problem):
            return not await self._link.ask("exists", session=session)
        return False

    async def everywhere(self, arm: Arm) -> tuple[Sight, Wait | None]:
        """What the arm has to go by, and the first thing that is unfinished."""
        others = await asyncio.to_thread(neighbours.sightings, self._settings.layout)
        if in_stopped_homes := self._other_harnesses.in_stopped_homes():
            others.append(Sighting(in_stopped_homes, working=True))
        has_gone = bool(arm.session and not arm.seen_work and await self._has_gone(arm.session))
        own = self.own_home(arm.session)
        before, self._last_activity = self._last_activity, [each.activity for each in (own, *others)]
        had_burst = arm.ends_at is not None and before != self._last_activity
        unfinished = [wait for each in (own, *others) for wait in each.unfinished]
        working = own.working or has_gone or (not arm.session and any(each.working for each in others))
        return Sight(bool(unfinished) or had_burst, working, backend.epoch()), next(iter(unfinished), None)
