"""The routes that the page and scripts call, under the names that the community's plugins gave them.

The companion has checked the cookie, Host and Origin of all but the health route.
"""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from dshplay.errors import Problem

if TYPE_CHECKING:
    from dshplay.keeper.daemon import Keeper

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


def _power(keeper: Keeper) -> dict[str, Any]:
    status, policy = keeper.power.status(), keeper.power.policy
    left = status.get("seconds_left")
    state = {
        "state": "armed" if status["state"] == "waiting" else status["state"],
        "action": status.get("action"),
        "graceSeconds": status.get("grace"),
        "sessionId": status.get("session"),
        "secondsLeft": left,
        "endsAt": None if left is None else round((time.time() + left) * 1000),
        "detail": status["detail"],
        "running": keeper.power.sighting()["working"],
    }
    defaults = policy and {"action": policy.default_action, "graceSeconds": max(policy.grace, SHORTEST_GRACE)}
    return state | {"arms": [state] * (status["state"] != "off"), "defaults": defaults}


async def _arm(keeper: Keeper, body: dict[str, Any]) -> None:
    grace, action, session = (body.get(key) for key in ("graceSeconds", "action", "sessionId"))
    if not isinstance(grace, int | float | None) or not all(isinstance(each, str | None) for each in (action, session)):
        raise Problem("graceSeconds must be a number, and action and sessionId text")
    grace = max(SHORTEST_GRACE, keeper.power.require_policy().grace if grace is None else grace)
    await keeper.power.request("the page", action, grace, session, even_if_idle=True)


async def answer(keeper: Keeper, path: str, body: dict[str, Any]) -> dict[str, Any]:
    if path == "/api/launcher/restart":
        await keeper.restarts.request("a request from the page")
    elif path == "/power-task/arm":
        await _arm(keeper, body)
    elif path == "/power-task/cancel":
        keeper.power.cancel("cancelled from the page")
    if path.startswith("/api/launcher/"):
        failure = keeper.memory.get("last_restart", {}).get("error")
        state = {
            "state": keeper.state,
            "bootId": keeper.boot_id,
            "waitingFor": keeper.gate.waiting_for,
            "error": failure,
        }
        return {"status": 202 if path.endswith("restart") else 200, "body": state}
    if path == "/power-task/debug":
        running = [each["session"] for each in keeper.sessions if each["running"]]
        armed = [keeper.power.arm.session] if keeper.power.arm else []
        return {
            "status": 200,
            "body": {"running": running, "armed": armed, "unfinished": keeper.power.sighting()["unfinished"]},
        }
    return {"status": 200, "body": _power(keeper)}
