"""The routes that the page and scripts call, under the names that the community's plugins gave them.

The companion has checked the cookie, Host and Origin of all but the health route.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from dshplay.errors import Problem
from dshplay.keeper.failures import failure_of, masked
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.page.harness_view import HarnessView
from dshplay.keeper.page.power_view import SHORTEST_GRACE, Body, PowerView
from dshplay.keeper.power.controller import PowerController
from dshplay.keeper.workers.restarts import Restarts
from dshplay.protocol.messages import ArmRequest, Resumed

ROUTES = {
    "/power-task/arm": "POST",
    "/power-task/cancel": "POST",
    "/power-task/state": "GET",
    "/power-task/debug": "GET",
    "/api/launcher/status": "GET",
    "/api/launcher/restart": "POST",
    "/api/launcher/resume": "POST",
}


@dataclass(frozen=True, kw_only=True)
class Routes:
    link: CompanionLink
    restarts: Restarts
    power: PowerController
    resume: Callable[[str], Awaitable[Resumed]]
    harness_view: HarnessView
    power_view: PowerView

    async def answer(self, path: str, body: Body) -> dict[str, Any]:
        try:
            return {"status": 202 if path == "/api/launcher/restart" else 200, "body": await self._serve(path, body)}
        except Problem as problem:
            failure = masked(failure_of(problem), self.link.mask)
            return {"status": 400, "body": {"error": failure["message"], "failure": failure}}

    async def _serve(self, path: str, body: Body) -> Body:
        if path == "/api/launcher/restart":
            await self.restarts.request("a request from the page")
        elif path == "/api/launcher/resume":
            await self._resume(body)
        elif path == "/power-task/arm":
            await self._arm(body)
        # A cancel that was held up on its way must not dismiss the failure of the action that it came too late for.
        elif path == "/power-task/cancel" and (self.power.arm or not body.get("ifArmed")):
            self.power.cancel("cancelled from the page")
        elif path == "/power-task/debug":
            return self.power_view.debug()
        return self.power_view.read() if path.startswith("/power-task/") else self.harness_view.read()

    async def _resume(self, body: Body) -> None:
        session = body.get("sessionId")
        if not (session and isinstance(session, str)):
            raise Problem("sessionId must name a session")
        outcome = (await self.resume(session)).get(session)
        if outcome and outcome["outcome"] == "failed":
            raise Problem(outcome["why"], "see `dshplay logs`")

    async def _arm(self, body: Body) -> None:
        grace, action, session = (body.get(key) for key in ("graceSeconds", "action", "sessionId"))
        if not (
            isinstance(grace, int | float | None) and isinstance(action, str | None) and isinstance(session, str | None)
        ):
            raise Problem("graceSeconds must be a number, and action and sessionId text")
        if body.get("amend"):
            await self.power.amend("the page", action, None if grace is None else max(SHORTEST_GRACE, grace))
            return
        grace = max(SHORTEST_GRACE, self.power.require_policy().grace if grace is None else grace)
        await self.power.arm_for("the page", ArmRequest(action, grace, session, even_if_idle=True))
