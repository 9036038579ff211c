"""Running the health check now and then, so that a degraded harness is noticed without anyone asking."""

from __future__ import annotations

import time

from dshplay.harness.findings import Harm
from dshplay.keeper.alerts.rules import Faults
from dshplay.keeper.health_watch import HealthWatch

_EVERY = 60
# A fault counts once it has been seen twice, since a busy machine can make one check fail.
_CONFIRM_AFTER = 10


class Degradation:
    def __init__(self, health: HealthWatch) -> None:
        self._health = health
        self.forget()

    def forget(self) -> None:
        """Drop what is known, because the harness or its files are changing."""
        self.faults: Faults = None
        self._is_suspect = False
        self._due_at = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due_at

    async def check(self) -> None:
        self._due_at = due_at = time.monotonic() + _EVERY
        findings = await self._health.check()
        was_forgotten = self._due_at != due_at
        if findings is None or was_forgotten:
            return
        causes = [each.cause.partition("\n")[0] for each in findings if each.harm > Harm.MINOR]
        if causes and not self._is_suspect:
            self.faults, self._due_at = None, time.monotonic() + _CONFIRM_AFTER
        else:
            self.faults = {"harness": f"the harness is degraded: {'; '.join(causes)}"} if causes else {}
        self._is_suspect = bool(causes)
