"""Power through pmset, System Events and caffeinate."""

from __future__ import annotations

import os
import time
from functools import cache

from dshplay.keeper.power.refusals import PowerProblem, Refusal
from dshplay.system import programs

_CLOCK_UPTIME_RAW = 8  # CLOCK_MONOTONIC_RAW, but it stands still during sleep
_AS_ROOT = {"shutdown": ["shutdown", "-h", "now"], "reboot": ["shutdown", "-r", "now"]}
_EVENTS = {"shutdown": "shut down", "reboot": "restart"}


def _run(
    argv: list[str], kind: Refusal = Refusal.SYSTEM_REFUSED, fix: str = "set `commands` in dsh_power_policy"
) -> str:
    finished = programs.run(argv, timeout=120)
    if finished.rc:
        raise PowerProblem(kind, f"{argv[0]} failed: {finished.tail(3)}", fix, said=finished.tail(3))
    return finished.stdout.strip()


def _tell_system_events(what: str) -> None:
    fix = "let Python control System Events, in System Settings > Privacy & Security > Automation"
    _run(["osascript", "-e", f'tell application "System Events" to {what}'], Refusal.NO_AUTOMATION, fix)


def _console_user() -> int:
    return os.stat("/dev/console").st_uid


@cache
def _boot() -> str:
    return _run(["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"])


def epoch() -> tuple[str, float]:
    return _boot(), time.clock_gettime(time.CLOCK_MONOTONIC_RAW) - time.clock_gettime(_CLOCK_UPTIME_RAW)


def sleep_locks() -> list[list[str]]:
    return [["caffeinate", "-i", "cat"]]


def check_permission(action: str) -> None:
    if os.geteuid() not in (0, _console_user()):
        message = f"macOS lets only root and the user at the screen {action} the machine"
        raise PowerProblem(Refusal.NOT_AT_SCREEN, message, "log in there, or set `commands` in dsh_power_policy")
    if action != "sleep" and os.geteuid():
        _tell_system_events("count processes")  # harmless, and needs the same consent


def act(action: str) -> None:
    if action == "sleep":
        _run(["pmset", "sleepnow"])
    elif os.geteuid():
        _tell_system_events(_EVENTS[action])
    else:
        _run(_AS_ROOT[action])
