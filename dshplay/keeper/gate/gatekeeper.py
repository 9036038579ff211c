"""Draining: waiting until a stop or a reload would cut nothing off, and holding the agents there."""

from __future__ import annotations

import asyncio
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress

from dshplay.errors import Problem
from dshplay.keeper.events import Events
from dshplay.keeper.gate.holds import Gate, Hold, Holds
from dshplay.keeper.gate.pacing import Pacing
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.settings import Settings
from dshplay.language.arguments import duration_text
from dshplay.protocol.messages import TIMEOUT_FIX
from dshplay.protocol.scope import Scope
from dshplay.protocol.waits import SILENT, UNKNOWN_PROTOCOL, Awaited, Wait

log = logging.getLogger("keeper")
_SHOWN = 5
_LOOK_EVERY = 0.25
_BREATH = 0.05  # between looks at agents that are all at work, each of which costs the harness something
_UNDO_WAIT = 20  # the longest that a hold outlives the run that asked for it
_MAY_NEVER_END = (Awaited.JOB, Awaited.TERMINAL)
_ENDLESS_FIX = "if it never ends, stop it, list it under `ignore_jobs`, set `on_timeout: later`, or use --force"


def _listed(waits: list[Wait]) -> str:
    more = ["and more"] if len(waits) > _SHOWN else []
    return "; ".join([*map(str, waits[:_SHOWN]), *more])


def _go_on_blind(force: bool) -> list[Wait]:
    """Refuse a drain that waiting cannot help. `on_timeout` is no licence, since the work was given no time."""
    if not force:
        raise Problem(f"cannot drain {UNKNOWN_PROTOCOL}", "when no agent is at work, run `dshplay restart --force`")
    log.warning("going on without draining %s", UNKNOWN_PROTOCOL)
    return [UNKNOWN_PROTOCOL]


class DrainTimedOut(Problem):
    def __init__(self, waits: list[Wait]) -> None:
        super().__init__(f"the drain timed out, waiting for {_listed(waits)}", TIMEOUT_FIX)
        self.waits = waits


class Gatekeeper:
    def __init__(self, settings: Settings, link: CompanionLink, events: Events) -> None:
        self._settings, self._link, self._events = settings, link, events
        self._holds = Holds(settings, link)
        self._gone: set[object] = set()  # holders whose holds wait for an undo
        self._is_hurried = False
        self.waiting_for: list[Wait] = []

    @property
    def is_held(self) -> bool:
        return bool(self._holds.by_holder)

    def hurry(self) -> None:
        """Make every drain go on without waiting, until `stop_hurrying`."""
        self._is_hurried = True
        self._events.changed()

    def stop_hurrying(self) -> None:
        self._is_hurried = False

    async def would_wait_for(self, scope: Scope | None) -> list[Wait]:
        """Find the long work that a drain would wait for now, and hold nobody."""
        running = await self._holds.enforce(scope)
        pacing = Pacing(math.inf)
        pacing.position(running, time.monotonic())
        return [each for each in running if each in pacing.long_work]

    async def drain(
        self,
        holder: object,
        why: str,
        progress: Callable[[str], None],
        *,
        timeout: float | None = None,
        force: bool = False,
        scope: Scope | None = None,
    ) -> list[Wait]:
        """Hold the agents, or only their work within `scope`, until `release`.

        Returns what was still running, if it went on regardless.
        """
        log.info("draining, for %s", why)
        earlier = self._holds.by_holder.get(holder)
        # An undo goes on with the hold of the change that has failed.
        hold = self._holds.by_holder[holder] = Hold(scope, earlier.gate if earlier else Gate.OPEN)
        timeout = self._settings.rules.drain_timeout if timeout is None else timeout
        try:
            if earlier and (earlier.scope is None) != (scope is None):
                await self._holds.enforce(earlier.scope)
            return await self._wait_for_work(hold, progress, timeout, force)
        except Problem as problem:
            if not self._link.is_connected:
                return []  # the harness has ended, so nothing is left to cut
            log.warning("%s", problem.message)
            await self.release(holder)
            raise
        finally:
            self.waiting_for = []
            if holder not in self._holds.by_holder:
                await self._let_go(hold)

    def _goes_on(self, hold: Hold) -> bool:
        # Its holder can go at any moment, and asyncio.wait_for can swallow the cancellation that follows.
        return self._link.is_connected and any(each is hold for each in self._holds.by_holder.values())

    async def _wait_for_work(
        self, hold: Hold, progress: Callable[[str], None], timeout: float, force: bool
    ) -> list[Wait]:
        deadline = time.monotonic() + timeout
        pacing, shown = Pacing(deadline), set[Wait]()
        while self._goes_on(hold):
            if not self._link.is_understood:
                return _go_on_blind(force or self._is_hurried)
            self.waiting_for = waits = await self._look(hold, pacing)
            if not waits:
                log.info("drained")
                break
            if self._is_hurried:
                return await self._cut(hold, waits)
            if time.monotonic() >= deadline:
                long_work = [each for each in waits if each in pacing.long_work]
                if not force and self._settings.rules.on_timeout != "force":
                    raise DrainTimedOut(long_work or waits)
                return await self._cut(hold, await self._let_the_rest_finish(hold, waits, long_work, timeout))
            self._tell(progress, waits, shown, timeout)
            if hold.gate is Gate.OPEN:
                await asyncio.sleep(_BREATH)
            await self._events.next_change(min(_LOOK_EVERY, deadline - time.monotonic()))
        return []

    async def _look(self, hold: Hold, pacing: Pacing) -> list[Wait]:
        """See what is running, and move the gate to suit. Nothing is running only once the gate is sealed."""
        waits = await self._holds.enforce(hold.scope)
        if hold.gate is Gate.SEALED and not waits:
            return []
        position = pacing.position(waits, time.monotonic())
        wanted = (Gate.SHUT if position.is_shut else Gate.OPEN, position.parking)
        if wanted != (hold.gate, hold.parking):
            hold.gate, hold.parking = wanted
            if SILENT not in waits:
                waits = await self._holds.enforce(hold.scope)
        if waits:
            return waits
        if not position.is_shut:
            return list(pacing.long_work)  # it has ended this instant, which the next look will see
        hold.gate = Gate.SEALED
        return await self._holds.enforce(hold.scope)

    def _tell(self, progress: Callable[[str], None], waits: list[Wait], shown: set[Wait], timeout: float) -> None:
        # Only what is new, or a busy host would fill the screen.
        for wait in waits:
            if wait not in shown and wait.kind is not Awaited.STEP:
                progress(f"waiting for {wait}")
                if wait.kind in _MAY_NEVER_END and not any(each.kind in _MAY_NEVER_END for each in shown):
                    progress(f"the agents go on meanwhile, for up to {duration_text(timeout)}; {_ENDLESS_FIX}")
                shown.add(wait)
        progress("")

    async def _let_the_rest_finish(
        self, hold: Hold, waits: list[Wait], overdue: list[Wait], timeout: float
    ) -> list[Wait]:
        """Before overdue work is cut off, give the work that the open gate has let in the time that it had."""
        deadline = time.monotonic() + timeout
        hold.gate, hold.parking = Gate.SHUT, frozenset()
        while overdue and self._goes_on(hold) and time.monotonic() < deadline and not self._is_hurried:
            self.waiting_for = waits = await self._holds.enforce(hold.scope)
            if set(waits) <= set(overdue):
                break
            await self._events.next_change(_LOOK_EVERY)
        return waits

    async def _cut(self, hold: Hold, waits: list[Wait]) -> list[Wait]:
        log.warning("going on without waiting for %s", _listed(waits))
        hold.gate = Gate.SEALED
        if SILENT not in waits:
            await self._holds.enforce(hold.scope)
        return waits

    async def release(self, holder: object) -> None:
        if hold := self._holds.by_holder.pop(holder, None):
            await self._let_go(hold)
            self._events.changed()

    async def release_after_undo(self, holder: object, is_unfinished: Callable[[], bool]) -> None:
        """Release a holder that has gone. If it had drained, the harness may be reloading the files that it wrote."""
        hold, deadline = self._holds.by_holder.get(holder), time.monotonic() + _UNDO_WAIT
        self._gone.add(holder)
        while hold and hold.gate is Gate.SEALED and self._goes_on(hold) and is_unfinished():
            if time.monotonic() > deadline:
                break
            await self._events.next_change(_LOOK_EVERY)
        self._gone.discard(holder)
        await self.release(holder)

    async def release_those_gone(self) -> None:
        for holder in [*self._gone]:
            await self.release(holder)

    async def _let_go(self, hold: Hold) -> None:
        if self._link.is_connected:
            if not self.is_held:
                log.info("the gate is open")
            with suppress(Problem):
                await self._holds.enforce(hold.scope)
