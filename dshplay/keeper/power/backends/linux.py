"""Power through logind."""

from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Any

from dshplay.keeper.power.refusals import PowerProblem, Refusal
from dshplay.system import programs
from dshplay.system.native.linux_processes import boot_id

_METHODS = {"shutdown": ("PowerOff", "shutdown"), "reboot": ("Reboot", "shutdown"), "sleep": ("Suspend", "sleep")}
_WHO, _WHY = "dshplay", "Agents are at work"
_DISPLAY_MANAGER = Path("/etc/systemd/system/display-manager.service")
_DESKTOP_INHIBITORS = ("gnome-session-inhibit", "cinnamon-session-inhibit", "mate-session-inhibit")
_LOCK_RELEASE_WAIT = 4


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
        said, fix = finished.tail(3), "on a host without logind, set `commands` in dsh_power_policy"
        raise PowerProblem(Refusal.SYSTEM_REFUSED, f"logind refused {method}: {said}", fix, said=said)
    return json.loads(finished.stdout)["data"][0] if finished.stdout.strip() else None


def sleep_locks() -> list[list[str]]:
    """logind itself and KDE respect the `idle` lock. GNOME and its relatives keep an idle timer of their own."""

    def from_logind(what: str) -> list[str]:
        return ["systemd-inhibit", f"--what={what}", f"--who={_WHO}", f"--why={_WHY}", "--mode=block", "cat"]

    locks = [from_logind("idle")]
    for program in filter(programs.which, _DESKTOP_INHIBITORS):
        locks.append([program, "--app-id", _WHO, "--reason", _WHY, "--inhibit", "suspend", "cat"])
    if _DISPLAY_MANAGER.exists():
        locks.append(from_logind("sleep"))  # for any other desktop, and the login screen, which runs as another user
    return locks


def _blockers(action: str) -> list[tuple[str, str]]:
    """Who blocks the action, and why."""
    locks = _logind("ListInhibitors")
    kind = _METHODS[action][1]
    return [(who, why) for what, who, why, mode, *_ in locks if mode.startswith("block") and kind in what.split(":")]


def _refuse_for(action: str, blockers: list[tuple[str, str]]) -> None:
    for who, why in blockers:
        message = f"{who} blocks {_METHODS[action][1]}: {why}"
        raise PowerProblem(Refusal.BLOCKED, message, "try again when that has finished", subject=who, said=why)


def check_permission(action: str) -> None:
    answer = _logind(f"Can{_METHODS[action][0]}")
    if answer == "na":
        raise PowerProblem(Refusal.UNSUPPORTED, f"this machine does not support {action}", "choose another action")
    if answer == "yes":
        return
    blockers = _blockers(action)
    _refuse_for(action, [each for each in blockers if each != (_WHO, _WHY)])
    # From systemd 257 on, our own lock changes the answer too. It is gone by the time of the action.
    if not blockers:
        fix = "install the polkit rule by applying playbooks/power-permission.yml as an administrator"
        raise PowerProblem(Refusal.NO_POLKIT_RULE, f"logind does not let this user {action} the machine now", fix)


def act(action: str) -> None:
    # Keepers give their locks on sleep up once they are drained, which takes a moment.
    deadline = time.monotonic() + (_LOCK_RELEASE_WAIT if action == "sleep" else 0)
    while (blockers := _blockers(action)) and time.monotonic() < deadline:
        time.sleep(0.2)
    _refuse_for(action, blockers)  # logind itself may ignore the locks of the user who asks
    _logind(_METHODS[action][0], "b", "false")
