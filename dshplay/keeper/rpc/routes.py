"""The routes that the page and scripts call, under the names that the community's plugins gave them.

The companion has checked the cookie, Host and Origin of all but the health route.
"""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

from dshplay.errors import Problem
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.power.controller import PowerController
from dshplay.keeper.power.lookout import Lookout
from dshplay.keeper.settings import Settings
from dshplay.keeper.status import StatusReader
from dshplay.keeper.workers.restarts import Restarts
from dshplay.protocol.messages import ArmRequest

# No request can act at once: a person gets time to see the countdown and cancel it.
SHORTEST_GRACE = 15
ROUTES = {
    "/power-task/arm": "POST",
    "/power-task/cancel": "POST",
    "/power-task/state": "GET",
    "/power-task/debug": "GET",
    "/api/launcher/status": "GET",
    "/api/launcher/restart": "POST",
}
Body = dict[str, Any]


@dataclass(frozen=True)
class Routes:
    settings: Settings
    link: CompanionLink
    status: StatusReader
    restarts: Restarts
    lookout: Lookout
    power: PowerController

    async def answer(self, path: str, body: Body) -> dict[str, Any]:
        if path == "/api/launcher/restart":
            await self.restarts.request("a request from the page")
            return {"status": 202, "body": self._harness_state()}
        if path == "/api/launcher/status":
            return {"status": 200, "body": self._harness_state()}
        if path == "/power-task/debug":
            return {"status": 200, "body": self._debug()}
        if path == "/power-task/arm":
            await self._arm(body)
        elif path == "/power-task/cancel":
            self.power.cancel("cancelled from the page")
        return {"status": 200, "body": self._power_state()}

    async def _arm(self, body: Body) -> None:
        grace, action, session = (body.get(key) for key in ("graceSeconds", "action", "sessionId"))
        if not (
            isinstance(grace, int | float | None) and isinstance(action, str | None) and isinstance(session, str | None)
        ):
            raise Problem("graceSeconds must be a number, and action and sessionId text")
        grace = max(SHORTEST_GRACE, self.power.require_policy().grace if grace is None else grace)
        await self.power.arm_for("the page", ArmRequest(action, grace, session, even_if_idle=True))

    def _harness_state(self) -> Body:
        status = self.status.read()
        last = status["last_restart"]
        return {
            "state": status["state"],
            "bootId": status["boot_id"],
            "waitingFor": status["waiting_for"],
            "error": last.get("error") if last else None,
        }

    def _power_state(self) -> Body:
        status, policy = self.power.status(), self.settings.power
        left = status.get("seconds_left")
        state = {
            "state": "armed" if status["state"] == "waiting" else status["state"],
            "action": status.get("action"),
            "graceSeconds": status.get("grace"),
            "sessionId": status.get("session"),
            "secondsLeft": left,
            "endsAt": None if left is None else round((time.time() + left) * 1000),
            "detail": status["detail"],
            "running": self.lookout.own_home().working,
            "misses": [{"title": task["title"], "at": round(task["time"] * 1000)} for task in status.get("misses", ())],
        }
        defaults = policy and {"action": policy.default_action, "graceSeconds": max(policy.grace, SHORTEST_GRACE)}
        return state | {"arms": [] if status["state"] == "off" else [state], "defaults": defaults}

    def _debug(self) -> Body:
        return {
            "running": [each.session for each in self.link.sessions if each.running],
            "armed": [self.power.arm.session] if self.power.arm else [],
            "unfinished": [str(wait) for wait in self.lookout.own_home().unfinished],
        }
