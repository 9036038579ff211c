"""The ways in which a home can be unwell. `status --check` and the metrics go by these."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dshplay.protocol.words import Word


class Trouble(Word):
    OFFLINE = "offline"
    RESTARTING = "restarting"
    DEGRADED = "degraded"
    CRASH_LOOP = "crash_loop"
    NO_KEEPER = "no_keeper"
    NO_COMPANION = "no_companion"
    HELD_WORK = "held_work"
    POWER_FAILED = "power_failed"
    CHANGE_FAILED = "change_failed"  # a restart, a postponed change or an undo that the keeper ran
    RESTART_NEEDED = "restart_needed"


def troubles_in(status: Mapping[str, Any]) -> list[Trouble]:
    """Judge the status of one home. Without a keeper, or with an older one, it lacks some keys."""
    state, is_managed = status["state"], bool(status["manager"])
    by_keeper = (status.get(key) or {} for key in ("last_restart", "later", "undone"))
    applies = {
        Trouble.OFFLINE: state == "offline",
        Trouble.RESTARTING: state == "restarting",
        Trouble.DEGRADED: state == "degraded",
        Trouble.CRASH_LOOP: status.get("crash_loop"),
        Trouble.NO_KEEPER: not status["keeper_answers"] or (is_managed and status["pid"] and not status["keeper"]),
        Trouble.NO_COMPANION: is_managed and state == "online" and status["keeper"] and not status["ready"],
        Trouble.HELD_WORK: status.get("held"),
        Trouble.POWER_FAILED: status["power"]["state"] == "failed",
        Trouble.CHANGE_FAILED: any(each.get("error") for each in by_keeper),
        Trouble.RESTART_NEEDED: status.get("restart_needed"),
    }
    return [trouble for trouble in Trouble if applies[trouble]]
