"""Applying a postponed change, once the work that it waited for has ended."""

from __future__ import annotations

import logging

from dshplay.errors import Problem
from dshplay.keeper.changes import Changes
from dshplay.keeper.events import Events
from dshplay.keeper.gate.drain import blockers
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.settings import Settings
from dshplay.keeper.workers.launcher import Worker, Workers
from dshplay.protocol import postponed
from dshplay.protocol.postponed import PostponedChange
from dshplay.protocol.status import Later
from dshplay.system import locks

log = logging.getLogger("keeper")


class PostponedChanges:
    def __init__(
        self, settings: Settings, link: CompanionLink, events: Events, changes: Changes, workers: Workers
    ) -> None:
        self._settings, self._link, self._events = settings, link, events
        self._changes, self._workers = changes, workers
        self._is_following = False

    def status(self) -> Later | None:
        change = postponed.read(self._settings.layout)
        if change is None:
            return None
        return Later(what=change.what, time=change.time, waits_for=change.waits_for, error=change.error)

    def tend(self) -> None:
        layout = self._settings.layout
        change = None if self._is_following else postponed.read(layout)
        if not change or change.error or not self._link.is_online or self._changes.is_pending:
            return
        running = {str(each) for each in blockers(self._link.sessions, self._settings.rules.ignore_jobs)}
        # A worker outlives the keeper that started it.
        if running.isdisjoint(change.waits_for) and not locks.is_held(layout.state / "later.lock"):
            log.info("the work that %s waited for has ended", change.what)
            self._is_following = True
            self._events.spawn(self._follow(change, self._workers.start("later", command=change.command)))

    async def _follow(self, change: PostponedChange, worker: Worker) -> None:
        layout = self._settings.layout
        try:
            await worker.outcome()
        except Problem as problem:
            if postponed.is_current(layout, change):
                postponed.write(layout, change._replace(error=problem.message))
                postponed.plays_file(layout, change.name).unlink(missing_ok=True)
        finally:
            self._is_following = False
