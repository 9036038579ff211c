"""What plays, commands and the keeper share about alerts: the policy, and the files in which alerts wait."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dshplay.harness.layout import Layout
from dshplay.protocol.words import Word


class AlertEvent(Word):
    ROLLBACK = "rollback"
    CRASH_LOOP = "crash_loop"
    DEGRADED = "degraded"
    HELD_WORK = "held_work"
    POWER_FAILED = "power_failed"
    RECOVERY = "recovery"


class AlertPolicy(NamedTuple):
    """The arguments of dsh_alerts. It has either `url` or `command`."""

    url: str | None = None
    command: Sequence[str] = ()
    events: Sequence[str] = tuple(AlertEvent)

    @classmethod
    def among(cls, policies: Mapping[str, Any]) -> AlertPolicy | None:
        """Find it in what `policy.json` holds, passing over the keys that a later release has added."""
        stored = policies.get("alerts")
        return cls(**{name: stored[name] for name in cls._fields if name in stored}) if stored else None


def outbox_file(layout: Layout) -> Path:
    """Where the keeper stores what it has reported, and what it has yet to deliver."""
    return layout.state / "alerts.json"


def rollback_note(layout: Layout, began: float) -> Path:
    """Where a run tells the keeper of a rollback. `began` is the time in its undo log, and so names the change."""
    return layout.state / f"rolled-back-{began:.6f}.json"


def rollback_notes(layout: Layout) -> list[Path]:
    """The notes that the keeper has not yet taken, oldest first."""
    return sorted(layout.state.glob("rolled-back-*.json"))
