"""The bodies of `/power-task/state` and `/power-task/debug`."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

from dshplay.keeper.failures import wait_value
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.power.controller import PowerController
from dshplay.keeper.power.countdown import Arm
from dshplay.keeper.power.lookout import Lookout
from dshplay.keeper.settings import Settings
from dshplay.protocol.status import PowerStatus

# No request can act at once: a person gets time to see the countdown and cancel it.
SHORTEST_GRACE = 15
Body = dict[str, Any]


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def _deadline(arm: Arm) -> Body | None:
    if arm.deadline is None or not arm.heeds_deadline:
        return None
    return {
        "secondsLeft": max(0, arm.deadline - time.monotonic()),
        "skips": arm.skips,
        "warnsFor": max(arm.grace, SHORTEST_GRACE),
    }


@dataclass(frozen=True)
class PowerView:
    settings: Settings
    link: CompanionLink
    lookout: Lookout
    power: PowerController

    def read(self) -> Body:
        status, policy = self.power.status(), self.settings.power
        state, upcoming, ending = self._as_the_plugin_has_it(status), status["next"], self.power.ending
        return state | {
            "arms": [] if status["state"] == "off" else [state],
            "defaults": policy and {"action": policy.default_action, "graceSeconds": max(policy.grace, SHORTEST_GRACE)},
            "terms": self._terms(self.power.arm) if self.power.arm else None,
            "isDraining": self.power.is_draining,
            "isActing": bool(status["acting"]),
            "failure": self.power.failure,
            "ending": ending and {**ending, "at": _milliseconds(ending["time"])},
            "next": upcoming and {"action": upcoming["action"], "at": _milliseconds(upcoming["time"])},
        }

    def _as_the_plugin_has_it(self, status: PowerStatus) -> Body:
        """The keys of the community's power plugin, which scripts read."""
        left = status.get("seconds_left")
        return {
            "state": "armed" if status["state"] == "waiting" else status["state"],
            "action": status.get("action"),
            "graceSeconds": status.get("grace"),
            "sessionId": status.get("session"),
            "secondsLeft": left,
            "endsAt": None if left is None else _milliseconds(time.time() + left),
            "detail": status["detail"],
            "running": self.lookout.own_home().working,
            "misses": [
                {"title": task["title"], "at": _milliseconds(task["time"])} for task in status.get("misses", ())
            ],
        }

    def _terms(self, arm: Arm) -> Body:
        """When the arm acts, and when it does not."""
        policy, wait = self.settings.power, self.power.awaited
        return {
            "hasSeenWork": arm.seen_work,
            "waitsFor": wait and wait_value(wait),
            "deadline": _deadline(arm),
            "onlyOnSuccess": bool(policy and policy.only_on_success and not arm.scheduled),
            "isScheduled": arm.scheduled,
        }

    def debug(self) -> Body:
        return {
            "running": [each.session for each in self.link.sessions if each.running],
            "armed": [self.power.arm.session] if self.power.arm else [],
            "unfinished": [str(wait) for wait in self.lookout.own_home().unfinished],
        }
