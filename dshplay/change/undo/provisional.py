"""The logs of tasks that we ran for another user's play. They wait here until that play has succeeded or failed."""

from __future__ import annotations

from pathlib import Path

from dshplay.change.undo import history
from dshplay.change.undo.log import RECORD, UndoLog, pending_directory
from dshplay.harness.layout import Layout
from dshplay.system import disk


def directory(layout: Layout) -> Path:
    return layout.state / "provisional"


def put_by(layout: Layout, log: UndoLog, token: str) -> None:
    log.save()
    disk.make_private_directory(directory(layout))
    log.directory = disk.move(log.directory, directory(layout) / token)


def make_pending(layout: Layout, token: str) -> UndoLog | None:
    """Turn a task's log back into an unfinished change."""
    if not (directory(layout) / token).exists():
        return None
    disk.move(directory(layout) / token, pending_directory(layout))
    disk.remove_if_empty([directory(layout)])
    return history.reopen(layout, pending_directory(layout))


def merge(layout: Layout, tokens: list[str]) -> UndoLog | None:
    """Join the logs of one play's tasks, so that the play is one entry of the history."""
    logs = [history.reopen(layout, path) for token in tokens if (path := directory(layout) / token).exists()]
    for log in logs[1:]:
        for path in log.directory.iterdir():
            if not path.name.startswith(RECORD):
                disk.move(path, logs[0].directory / path.name)
        logs[0].changes += log.changes
        logs[0].record["wants_history"] |= log.record["wants_history"]
        logs[0].save()
        log.changes = []
        log.discard()
    return logs[0] if logs else None
