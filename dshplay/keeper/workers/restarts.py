"""Who may ask for a restart, and how requests merge."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from dshplay.errors import Problem
from dshplay.keeper.events import Events
from dshplay.keeper.failures import Failure
from dshplay.keeper.gate.gatekeeper import Gatekeeper
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.memory import Memory
from dshplay.keeper.resume.resumer import Resumer
from dshplay.keeper.settings import Settings
from dshplay.keeper.workers.last_restart import LastRestartNote
from dshplay.keeper.workers.launcher import Worker, Workers
from dshplay.protocol.messages import Ability
from dshplay.protocol.status import LastRestart
from dshplay.protocol.waits import Wait

log = logging.getLogger("keeper")
SELF_RESTARTS, SELF_RESTART_WINDOW = 3, 600
_NO_BOOT = "-"
_QUIT_WAIT = 8  # the harness gives itself five seconds

TOOL = {
    "name": "dsh_restart_session",
    "description": "Restart the harness gracefully, for example to load a changed plugin. Running work is paused "
    "and resumed, and this session then receives `mission`. End your turn after calling it.",
    "parameters": {
        "type": "object",
        "properties": {
            "mission": {"type": "string", "description": "What to do after the restart."},
            "reason": {"type": "string", "description": "Why, for the log."},
            "sessionId": {"type": "string", "description": "The session that gets the mission; this one by default."},
        },
        "required": ["mission"],
    },
}


class Restarts:
    def __init__(
        self,
        settings: Settings,
        link: CompanionLink,
        events: Events,
        memory: Memory,
        gate: Gatekeeper,
        workers: Workers,
        resumer: Resumer,
    ) -> None:
        self._settings, self._link, self._events, self._memory = settings, link, events, memory
        self._gate, self._workers, self._resumer = gate, workers, resumer
        self._note = LastRestartNote(settings, link, memory)
        self._worker: Worker | None = None
        self._timed_out_on: list[Wait] = []

    @property
    def under_way(self) -> bool:
        return self._worker is not None and self._worker.is_running

    def last(self) -> LastRestart | None:
        return self._note.read()

    def failure(self) -> Failure | None:
        return self._note.failure()

    def note_drain_timeout(self, waits: list[Wait]) -> None:
        self._timed_out_on = waits

    def note_restart_by_run(self, why: str) -> None:
        if not self.under_way:  # otherwise the run is our own worker, and we know better why
            self._note.note_success(why)

    async def request(
        self,
        why: str,
        force: bool = False,
        session: str | None = None,
        mission: str | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> Worker:
        """Start a restart, or join the one under way."""
        link = self._link
        if not self._settings.spec:
            raise Problem("this home has no service", "add dsh_service to a playbook")
        if session and mission:
            link.require(Ability.RESUME)
            if link.is_online and (await link.ask("inspect", session=session, parent=None)).get("gone"):
                raise Problem(f"there is no session {session}", "`dshplay status` lists the sessions at work")
            self._resumer.keep_mission(session, mission, not_on=link.boot_id or _NO_BOOT)
        if self._worker and self._worker.is_running:
            log.info("a restart for %s joins the one under way", why)
            if force:
                self._gate.hurry()
        else:
            log.info("restarting, for %s", why)
            self._worker = self._workers.start("restart", link.boot_id or _NO_BOOT, *(["force"] if force else []))
            self._events.spawn(self._follow(self._worker, why))
        if progress:
            self._worker.tell_progress_to(progress)
        self._events.changed()
        return self._worker

    async def _follow(self, worker: Worker, why: str) -> None:
        self._timed_out_on = []
        while worker.is_running:
            await self._events.next_change(0.5)
        self._gate.stop_hurrying()
        try:
            is_postponed = "postponed" in await worker.outcome()
        except Problem as problem:
            self._note.note_failure(why, problem.message, worker.failure(), self._timed_out_on)
            # A mission for a boot that still runs must not turn up after some later restart.
            if self._link.boot_id:
                self._resumer.cancel_missions(self._link.boot_id, problem.message)
        else:
            if not (self.needed_by_hand or is_postponed):
                self._note.note_success(why)
        self._events.changed()

    async def from_tool(self, caller: str, given: dict[str, Any]) -> str:
        now = time.time()
        if not self._settings.rules.self_restart:
            raise Problem("self_restart is off on this host")
        if not str(given.get("mission", "")).strip():
            raise Problem("`mission` is empty")
        recent = [each for each in self._memory.get("self_restarts", ()) if 0 <= now - each < SELF_RESTART_WINDOW]
        joins = self.under_way
        if len(recent) >= SELF_RESTARTS and not joins:
            log.warning("%s asked for a restart, and was refused by the rate limit", caller)
            raise Problem(f"agents get {SELF_RESTARTS} restarts in {SELF_RESTART_WINDOW // 60} minutes; try later")
        reason = self._link.mask(str(given.get("reason", "no reason given")))[:200]
        await self.request(f"{caller}: {reason}", session=given.get("sessionId") or caller, mission=given["mission"])
        self._memory.remember(self_restarts=recent if joins else [*recent, now])
        return "The restart is under way. End your turn; the mission arrives afterwards."

    # The Desktop application

    @property
    def needed_by_hand(self) -> str | None:
        """Why a person has to restart the application."""
        needed, boot = self._memory.get("restart_needed", {}), self._link.boot_id
        return needed["why"] if boot and needed.get("boot") == boot else None

    def expect_by_hand(self, why: str) -> None:
        self._memory.remember(restart_needed={"boot": self._link.boot_id, "why": why})

    async def through_application(self) -> bool:
        """Ask the application to restart, and say whether it went down. It answers the same if a person refuses."""
        link, boot = self._link, self._link.boot_id
        with suppress(Problem):
            await link.ask("requestRestart")
        deadline = time.monotonic() + _QUIT_WAIT
        while link.boot_id == boot and time.monotonic() < deadline:
            await self._events.next_change(deadline - time.monotonic())
        return link.boot_id != boot
