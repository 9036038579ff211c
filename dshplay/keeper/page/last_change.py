"""The home's last change, and how it ended."""

from __future__ import annotations

from pathlib import PurePath
from typing import Any, Literal, TypedDict

from dshplay.change.undo import history, last_undone
from dshplay.harness.layout import Layout

Outcome = Literal["applied", "undone", "rollback", "crash-rollback"]


class LastChange(TypedDict):
    outcome: Outcome
    at: int
    playbook: str | None
    way: str | None  # what it did to the harness, as a `Way`


def _described(record: dict[str, Any], outcome: Outcome) -> LastChange:
    return LastChange(
        outcome=outcome,
        at=round(record.get("ended", record.get("time", 0)) * 1000),
        playbook=PurePath(record["playbook"]).name if record.get("playbook") else None,
        way=(record.get("harness") or {}).get("way"),
    )


def _newest_in_history(layout: Layout) -> LastChange | None:
    log = next(filter(None, reversed(history.entries(layout).values())), None)
    if log is None:
        return None
    if not log.is_rollback:
        return _described(log.record, "applied")
    # Only the keeper's own rollback gives a reason.
    return _described(log.record, "crash-rollback" if log.record.get("why") else "rollback")


class LastChangeReader:
    """Reads the history again only when it has grown, since every open page asks once a second."""

    def __init__(self) -> None:
        self._number = 0
        self._in_history: LastChange | None = None

    def read(self, layout: Layout) -> LastChange | None:
        if (number := history.newest(layout)) != self._number:
            self._number, self._in_history = number, _newest_in_history(layout)
        undone = last_undone.read(layout)
        known = filter(None, (self._in_history, _described(undone, "undone") if undone else None))
        return max(known, key=lambda each: each["at"], default=None)
