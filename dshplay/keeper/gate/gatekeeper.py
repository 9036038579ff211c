"""Draining: the gate stays shut for as long as anyone who asked for that still holds it."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from dshplay.errors import Problem
from dshplay.keeper.gate.drain import blockers
from dshplay.keeper.rpc.peer import SILENCE, NoAnswer
from dshplay.protocol.messages import SILENT

if TYPE_CHECKING:
    from dshplay.keeper.daemon import Keeper

log = logging.getLogger("keeper")
_SHOWN = 5


class Gatekeeper:
    def __init__(self, keeper: Keeper) -> None:
        self.keeper = keeper
        self.holders: set[object] = set()
        self.waiting_for: list[str] = []
        self.hurried = False  # someone has said --force while a restart was under way

    async def drain(
        self,
        holder: object,
        why: str,
        progress: Callable[[str], None],
        *,
        timeout: float | None = None,
        force: bool = False,
    ) -> list[str]:
        """Returns what was still running, if it went on regardless."""
        keeper, rules = self.keeper, self.keeper.rules
        deadline = time.monotonic() + (rules.drain_timeout if timeout is None else timeout)
        log.info("draining, for %s", why)
        self.holders.add(holder)
        shown: set[str] = set()
        try:
            # Its holder can go at any moment, and asyncio.wait_for can swallow the cancellation that follows.
            while keeper.companion and holder in self.holders:
                self.waiting_for = await self._move("shut") or await self._move("sealed")
                text = "; ".join(self.waiting_for[:_SHOWN]) + "; and more" * (len(self.waiting_for) > _SHOWN)
                if not self.waiting_for:
                    log.info("drained")
                    break
                if time.monotonic() >= deadline or self.hurried:
                    if not (force or self.hurried) and rules.on_timeout != "force":
                        fix = "raise `drain_timeout`, list a job under `ignore_jobs`, or use --force"
                        raise Problem(f"the drain timed out, waiting for {text}", fix)
                    log.warning("going on without waiting for %s", text)
                    if SILENT not in self.waiting_for:
                        await self._move("sealed")
                    return self.waiting_for
                # Only what is new, or a busy host would fill the screen.
                fresh = [each for each in self.waiting_for if each not in shown and not each.startswith("a step")]
                shown.update(fresh)
                for each in fresh:
                    progress(f"waiting for {each}")
                progress("")
                await keeper.next_change(min(0.5, deadline - time.monotonic()))
        except Problem as problem:
            if keeper.companion:
                log.warning("%s", problem.message)
                await self.release(holder)
                raise
        finally:
            self.waiting_for = []
            if holder not in self.holders:
                await self._open_if_unheld()
        return []

    async def _move(self, position: str) -> list[str]:
        """Returns what is still running."""
        try:
            state = await self.keeper.ask("gate", patience=SILENCE, position=position)
        except NoAnswer:
            return [SILENT]
        return blockers(state["sessions"], self.keeper.rules.ignore_jobs)

    async def release(self, holder: object) -> None:
        if holder in self.holders:
            self.holders.remove(holder)
            await self._open_if_unheld()
            self.keeper.changed()

    async def _open_if_unheld(self) -> None:
        if not self.holders and self.keeper.companion:
            log.info("the gate is open")
            with suppress(Problem):
                await self._move("open")
