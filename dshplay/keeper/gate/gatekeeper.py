"""Draining: the gate stays shut for as long as anyone who asked for that still holds it."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from dshplay.errors import Problem
from dshplay.keeper.events import Events
from dshplay.keeper.gate.drain import blockers
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.rpc.peer import SILENCE, NoAnswer
from dshplay.keeper.settings import Settings
from dshplay.protocol.waits import SILENT, UNKNOWN_PROTOCOL, Awaited, Wait

log = logging.getLogger("keeper")
_SHOWN = 5


def _listed(waits: list[Wait]) -> str:
    more = ["and more"] if len(waits) > _SHOWN else []
    return "; ".join([*map(str, waits[:_SHOWN]), *more])


def _go_on_blind(force: bool) -> list[Wait]:
    """Refuse a drain that waiting cannot help. `on_timeout` is no licence, since the work was given no time."""
    if not force:
        raise Problem(f"cannot drain {UNKNOWN_PROTOCOL}", "when no agent is at work, run `dshplay restart --force`")
    log.warning("going on without draining %s", UNKNOWN_PROTOCOL)
    return [UNKNOWN_PROTOCOL]


class Gatekeeper:
    def __init__(self, settings: Settings, link: CompanionLink, events: Events) -> None:
        self._settings, self._link, self._events = settings, link, events
        self._holders: set[object] = set()
        self._is_hurried = False
        self.waiting_for: list[Wait] = []

    @property
    def is_held(self) -> bool:
        return bool(self._holders)

    def hurry(self) -> None:
        """Make every drain go on without waiting, until `stop_hurrying`."""
        self._is_hurried = True
        self._events.changed()

    def stop_hurrying(self) -> None:
        self._is_hurried = False

    async def drain(
        self,
        holder: object,
        why: str,
        progress: Callable[[str], None],
        *,
        timeout: float | None = None,
        force: bool = False,
    ) -> list[Wait]:
        """Hold the agents until `release`. Returns what was still running, if it went on regardless."""
        log.info("draining, for %s", why)
        self._holders.add(holder)
        timeout = self._settings.rules.drain_timeout if timeout is None else timeout
        try:
            return await self._wait_for_work(holder, progress, time.monotonic() + timeout, force)
        except Problem as problem:
            if not self._link.is_connected:
                return []  # the harness has ended, so nothing is left to cut
            log.warning("%s", problem.message)
            await self.release(holder)
            raise
        finally:
            self.waiting_for = []
            if holder not in self._holders:
                await self._open_if_unheld()

    async def _wait_for_work(
        self, holder: object, progress: Callable[[str], None], deadline: float, force: bool
    ) -> list[Wait]:
        shown: set[Wait] = set()
        # Its holder can go at any moment, and asyncio.wait_for can swallow the cancellation that follows.
        while self._link.is_connected and holder in self._holders:
            if not self._link.is_understood:
                return _go_on_blind(force or self._is_hurried)
            self.waiting_for = waits = await self._move("shut") or await self._move("sealed")
            if not waits:
                log.info("drained")
                break
            if time.monotonic() >= deadline or self._is_hurried:
                return await self._time_out(waits, force or self._is_hurried)
            # Only what is new, or a busy host would fill the screen.
            for wait in waits:
                if wait not in shown and wait.kind is not Awaited.STEP:
                    progress(f"waiting for {wait}")
                    shown.add(wait)
            progress("")
            await self._events.next_change(min(0.5, deadline - time.monotonic()))
        return []

    async def _time_out(self, waits: list[Wait], force: bool) -> list[Wait]:
        if not force and self._settings.rules.on_timeout != "force":
            fix = "raise `drain_timeout`, list a job under `ignore_jobs`, or use --force"
            raise Problem(f"the drain timed out, waiting for {_listed(waits)}", fix)
        log.warning("going on without waiting for %s", _listed(waits))
        if SILENT not in waits:
            await self._move("sealed")
        return waits

    async def _move(self, position: Literal["open", "shut", "sealed"]) -> list[Wait]:
        """Move the gate, and return what is still running."""
        try:
            state = await self._link.ask("gate", patience=SILENCE, position=position)
        except NoAnswer:
            return [SILENT]
        return blockers(self._link.reports_in(state), self._settings.rules.ignore_jobs)

    async def release(self, holder: object) -> None:
        if holder in self._holders:
            self._holders.remove(holder)
            await self._open_if_unheld()
            self._events.changed()

    async def _open_if_unheld(self) -> None:
        if not self._holders and self._link.is_connected:
            log.info("the gate is open")
            with suppress(Problem):
                await self._move("open")
