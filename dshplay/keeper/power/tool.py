"""The agent tool `power_after_task`."""

from __future__ import annotations

import json
from typing import Any

from dshplay.errors import Problem
from dshplay.keeper.power.controller import PowerController
from dshplay.protocol.messages import ArmRequest
from dshplay.protocol.power_policy import ACTIONS, PowerPolicy

NAME = "power_after_task"
_ALLOWED = {"none": (), "arm": ("status", "arm", "cancel"), "execute": ("status", "arm", "cancel", "execute")}


def describe(policy: PowerPolicy | None) -> list[dict[str, Any]]:
    allowed = _ALLOWED[policy.agent_tool] if policy else ()
    properties = {
        "action": {"type": "string", "enum": allowed},
        "session": {"type": "string", "description": "The session whose task to wait for; this one by default."},
        "power": {"type": "string", "enum": [*ACTIONS, "restart"], "description": "`restart` reboots the machine."},
        "grace_seconds": {"type": "number", "description": "The countdown once all work has finished."},
    }
    about = (
        "Have this machine sleep, shut down or reboot once all agents have finished. Use it only when the user asks."
    )
    parameters = {"type": "object", "properties": properties, "required": ["action"]}
    return [{"name": NAME, "description": about, "parameters": parameters}] if allowed else []


def check_allowed(policy: PowerPolicy, action: Any) -> None:
    if action not in _ALLOWED[policy.agent_tool]:
        raise Problem(f"this host does not let agents use `{action}`", "see `agent_tool` of dsh_power_policy")


async def call(power: PowerController, caller: str, given: dict[str, Any]) -> str:
    action, grace = given.get("action"), given.get("grace_seconds")
    check_allowed(power.require_policy(), action)
    if not isinstance(grace, int | float | None):
        raise Problem("grace_seconds must be a number")
    if action == "cancel":
        power.cancel(f"cancelled by the agent {caller}")
    elif action != "status":
        deadline = 0 if action == "execute" else None
        request = ArmRequest(given.get("power"), grace, given.get("session") or caller, deadline=deadline)
        await power.arm_for(f"the agent {caller}", request)
    return json.dumps({key: value for key, value in power.status().items() if key != "asked"})
