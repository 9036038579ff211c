"""Power through logind."""

from __future__ import annotations

import json
import time
from typing import Any

from dshplay.errors import Problem
from dshplay.system import programs
from dshplay.system.native.linux_processes import boot_id

_METHODS = {"shutdown": ("PowerOff", "shutdown"), "reboot": ("Reboot", "shutdown"), "sleep": ("Suspend", "sleep")}
KEEP_AWAKE = ["systemd-inhibit", "--what=idle", "--who=dshplay", "--why=Agents are at work", "--mode=block", "cat"]


def epoch() -> tuple[str, float]:
    slept = time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()
    return boot_id(), slept


def _logind(method: str, *arguments: str) -> Any:
    manager = ("org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager")
    finished = programs.run(
        ["busctl", "--json=short", "--allow-interactive-authorization=no", "call", *manager, method, *arguments],
        timeout=30,
    )
    if finished.rc:
        raise Problem(
            f"logind refused {method}: {finished.tail(3)}",
            "on a host without logind, set `commands` in dsh_power_policy",
        )
    return json.loads(finished.stdout)["data"][0] if finished.stdout.strip() else None


def check_permission(action: str) -> None:
    answer = _logind(f"Can{_METHODS[action][0]}")
    if answer == "na":
        raise Problem(f"this machine does not support {action}", "choose another action")
    if answer != "yes":
        _respect_inhibitors(action)
        fix = "install the polkit rule by applying playbooks/power-permission.yml as an administrator"
        raise Problem(f"logind does not let this user {action} the machine now", fix)


def _respect_inhibitors(action: str) -> None:
    lock = _METHODS[action][1]
    for what, who, why, mode, *_ in _logind("ListInhibitors"):
        if mode.startswith("block") and lock in what.split(":"):
            raise Problem(f"{who} blocks {lock}: {why}", "try again when that has finished")


def act(action: str) -> None:
    _respect_inhibitors(action)  # logind itself ignores the locks of the user who asks
    _logind(_METHODS[action][0], "b", "false")
