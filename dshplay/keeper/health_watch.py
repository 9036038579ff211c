"""The latest health check of the live harness, for callers who ask often and cannot wait."""

from __future__ import annotations

import asyncio
import math
import time

from dshplay.errors import Problem
from dshplay.harness.findings import Finding
from dshplay.harness.health import diagnose
from dshplay.keeper.events import Events
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.rpc.peer import NoAnswer
from dshplay.service.live_health import no_answer

_FRESH_FOR = 15
_PATIENCE = 20


class HealthWatch:
    def __init__(self, link: CompanionLink, events: Events) -> None:
        self._link, self._events = link, events
        self._findings: list[Finding] = []
        self._of_boot: str | None = None
        self._checked_at = -math.inf
        self._checking: asyncio.Task[object] | None = None

    def expire(self) -> None:
        self._checked_at = -math.inf

    def findings(self) -> list[Finding]:
        """Return what the last check found, and start another if that is old."""
        if self._of_boot != self._link.boot_id:
            self._findings, self._of_boot = [], self._link.boot_id
            self.expire()
        is_checking = self._checking and not self._checking.done()
        if self._link.is_online and not is_checking and time.monotonic() - self._checked_at > _FRESH_FOR:
            self._checking = self._events.spawn(self.check())
        return self._findings

    async def check(self) -> list[Finding] | None:
        """Check now. None if the harness has gone, or its companion is too old to know the call."""
        link, self._checked_at = self._link, time.monotonic()
        try:
            found = diagnose(await link.ask("health", patience=_PATIENCE, depth="glance"))
        except NoAnswer:
            found = [no_answer(_PATIENCE)]
        except Problem:
            return None
        self._findings = [each._replace(cause=link.mask(each.cause)) for each in found]
        self._of_boot = link.boot_id
        return self._findings
