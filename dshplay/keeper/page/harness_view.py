"""The body of `/api/launcher/status`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from dshplay.harness.findings import Harm
from dshplay.keeper.failures import Failure, wait_value
from dshplay.keeper.health_watch import HealthWatch
from dshplay.keeper.page.last_change import LastChangeReader
from dshplay.keeper.settings import Settings
from dshplay.keeper.status import StatusReader
from dshplay.protocol.status import KeeperStatus


@dataclass(frozen=True)
class HarnessView:
    settings: Settings
    status: StatusReader
    health: HealthWatch
    last_change: LastChangeReader = field(default_factory=LastChangeReader)

    def read(self) -> dict[str, Any]:
        status, parts = self.status.read(), self.status
        last, later = status["last_restart"], status["later"]
        return {
            # As the community's launcher plugin has them.
            "state": status["state"],
            "bootId": status["boot_id"],
            "waitingFor": status["waiting_for"],
            "error": last.get("error") if last else None,
            # For our own page.
            "faults": self._faults(),
            "waits": [wait_value(each) for each in parts.gate.waiting_for],
            "busyWith": self._busy_with(status),
            "paused": [each.session for each in parts.link.sessions if each.paused],
            "withoutRoom": [each.session for each in parts.link.sessions if each.unsaved],
            "held": [{"session": each.session, "reason": each.held_for} for each in parts.resumer.held()],
            "lastRestart": last and {"at": round(last["time"] * 1000), "failure": parts.restarts.failure()},
            "lastChange": self.last_change.read(self.settings.layout),
            "postponed": later and {"at": round(later["time"] * 1000), "error": later["error"]},
            "needsRestartByHand": bool(status["restart_needed"]),
        }

    def _faults(self) -> list[Failure]:
        """What degrades the harness."""
        if self.status.changes.is_under_way:
            self.health.expire()  # the change checks for itself, and may be the repair
            return []
        return [
            Failure(kind=each.rule, subject=each.subject, message=each.cause, fix=each.fix)
            for each in self.health.findings()
            if each.harm > Harm.MINOR
        ]

    def _busy_with(self, status: KeeperStatus) -> str | None:
        """What agents are paused for, if any are: a restart, a change, or a power action."""
        if self.status.restarts.under_way:
            return "restart"
        if status["power"]["acting"]:
            return "power"
        if self.status.changes.is_under_way:
            return "change"
        return "neighbour" if self.status.gate.is_held else None
