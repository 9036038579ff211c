"""Looking at the keeper's other parts for what needs a person. None of them waits for this one, or knows of it."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from typing import Any

from dshplay.change.undo import history
from dshplay.keeper.alerts import rules
from dshplay.keeper.alerts.degradation import Degradation
from dshplay.keeper.alerts.outbox import Outbox
from dshplay.keeper.alerts.rules import Faults, News
from dshplay.keeper.changes import Changes
from dshplay.keeper.events import Events
from dshplay.keeper.health_watch import HealthWatch
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.memory import read_or_empty
from dshplay.keeper.settings import Settings
from dshplay.keeper.supervisor import Supervisor
from dshplay.protocol.alerts import AlertEvent, AlertPolicy, rollback_notes
from dshplay.protocol.service_spec import boot_wait
from dshplay.protocol.status import KeeperStatus

log = logging.getLogger("keeper")
_TICK = 1
_AFTER_BOOT_WAIT = 30


class Alerter:
    def __init__(
        self,
        settings: Settings,
        link: CompanionLink,
        events: Events,
        changes: Changes,
        supervisor: Supervisor,
        health: HealthWatch,
        read_status: Callable[[], KeeperStatus],
    ) -> None:
        self._settings, self._link, self._events = settings, link, events
        self._changes, self._supervisor, self._read_status = changes, supervisor, read_status
        self._outbox, self._degradation = Outbox(settings, link.mask), Degradation(health)
        self._background: dict[str, asyncio.Task[None]] = {}
        self._excused_at = time.monotonic()  # when the harness was last up, or had a reason not to be
        self._last_change = 0  # its number in the history; a live change can pass between two looks
        self._had_policy = True

    async def watch(self) -> None:
        while True:
            try:
                self._look()
            except Exception:
                log.exception("the keeper could not look for alerts")
            await asyncio.sleep(_TICK)

    def _look(self) -> None:
        policy = self._settings.alerts
        if policy is None:
            self._excused_at = time.monotonic()
            # A change that has removed the policy may yet be undone.
            if self._had_policy and not self._changes.is_pending:
                self._had_policy = False
                self._outbox.clear()
                self._take_notes(is_wanted=False)
            return
        self._had_policy = True
        faults = self._faults(policy)
        news, reported = rules.compare(self._outbox.reported, faults, policy.events)
        self._outbox.report(news, reported)
        if not self._changes.is_pending:
            self._take_notes(AlertEvent.ROLLBACK in policy.events)
        if self._outbox.is_due(policy):
            self._start_once("delivery", lambda: self._outbox.send(policy))

    def _start_once(self, name: str, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        if name not in self._background or self._background[name].done():
            self._background[name] = self._events.spawn(work())

    def _take_notes(self, is_wanted: bool) -> None:
        for path in rollback_notes(self._settings.layout):
            if is_wanted and (text := read_or_empty(path).get("text")):
                self._outbox.report_note(path.name, News(AlertEvent.ROLLBACK, text))
            path.unlink(missing_ok=True)

    def _faults(self, policy: AlertPolicy) -> dict[AlertEvent, Faults]:
        status = self._read_status()
        # A run that is changing the home judges the harness itself, and may be mending it.
        is_steady = status["state"] == "online" and not self._changes.is_pending
        return {
            AlertEvent.CRASH_LOOP: self._crash_loop(status, is_steady),
            AlertEvent.DEGRADED: self._degraded(policy, is_steady),
            AlertEvent.HELD_WORK: _held_work(status) if is_steady else None,
            AlertEvent.POWER_FAILED: _failed_power(status),
        }

    def _crash_loop(self, status: KeeperStatus, is_steady: bool) -> Faults:
        if status["crash_loop"] or rules.is_crashing(self._supervisor.crashes, time.time()):
            return {"harness": "the harness keeps crashing; see `dshplay logs`"}
        return {} if is_steady else None

    def _degraded(self, policy: AlertPolicy, is_steady: bool) -> Faults:
        spec, now = self._settings.spec, time.monotonic()
        should_run = spec is not None and spec.running and not spec.is_desktop
        is_in_hand = self._changes.is_under_way and not self._changes.is_abandoned
        is_reported_otherwise = AlertEvent.CRASH_LOOP in self._outbox.reported
        if self._link.is_online or not should_run or is_in_hand or is_reported_otherwise:
            self._excused_at = now
        before, self._last_change = self._last_change, history.newest(self._settings.layout)
        if not is_steady or before != self._last_change or AlertEvent.DEGRADED not in policy.events:
            self._degradation.forget()
        elif self._degradation.is_due:
            self._start_once("health", self._degradation.check)
        if now - self._excused_at > boot_wait(spec) + _AFTER_BOOT_WAIT:
            return {"harness": "the harness should run, and has not come online; see `dshplay logs`"}
        return self._degradation.faults


def _held_work(status: KeeperStatus) -> Faults:
    return {session: f"the work of session {session} is held, since {why}" for session, why in status["held"].items()}


def _failed_power(status: KeeperStatus) -> Faults:
    power = status["power"]
    if power["state"] == "failed":
        return {"power": f"power: {power['detail']}"}
    # An arm is only another attempt, which may fail as well.
    return {} if power["state"] == "off" and power["acting"] in (None, "done") else None
