"""The agent tool `power_after_task`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from dshplay.errors import Problem
from dshplay.protocol.power_policy import ACTIONS

if TYPE_CHECKING:
    from dshplay.keeper.power.controller import PowerController

NAME = "power_after_task"
_ALLOWED = {"none": (), "arm": ("status", "arm", "cancel"), "execute": ("status", "arm", "cancel", "execute")}


def describe(warden: PowerController) -> list[dict[str, Any]]:
    allowed = _ALLOWED[warden.policy.agent_tool] if warden.policy else ()
    properties = {
        "action": {"type": "string", "enum": allowed},
        "session": {"type": "string", "description": "The session whose task to wait for; this one by default."},
        "power": {"type": "string", "enum": [*ACTIONS, "restart"], "description": "`restart` reboots the machine."},
        "grace_seconds": {"type": "number", "description": "The countdown once all work has finished."},
    }
    about = (
        "Have this machine sleep, shut down or reboot once all agents have finished. Use it only when the user asks."
    )
    return [
        {
            "name": NAME,
            "description": about,
            "parameters": {"type": "object", "properties": properties, "required": ["action"]},
        }
    ] * bool(allowed)


def check_allowed(warden: PowerController, action: Any) -> None:
    if action not in _ALLOWED[warden.require_policy().agent_tool]:
        raise Problem(f"this host does not let agents use `{action}`", "see `agent_tool` of dsh_power_policy")


async def call(warden: PowerController, caller: str, given: dict[str, Any]) -> str:
    action, grace = given.get("action"), given.get("grace_seconds")
    check_allowed(warden, action)
    if not isinstance(grace, int | float | None):
        raise Problem("grace_seconds must be a number")
    if action == "cancel":
        warden.cancel(f"cancelled by the agent {caller}")
    elif action != "status":
        deadline = 0 if action == "execute" else None
        await warden.request(
            f"the agent {caller}", given.get("power"), grace, given.get("session") or caller, deadline=deadline
        )
    return json.dumps({key: value for key, value in warden.status().items() if key != "asked"})
