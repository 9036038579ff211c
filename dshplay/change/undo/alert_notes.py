"""Telling the keeper of a rollback, for dsh_alerts. It is a file, since a rollback may replace the keeper."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dshplay.change.undo.log import UndoLog
from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.protocol.alerts import AlertPolicy, rollback_note, rollback_notes
from dshplay.secrets import Secrets
from dshplay.system import disk

_MOST_NOTES = 20  # that wait for the keeper of a stopped service


def _leave_note(layout: Layout, log: UndoLog, text: str) -> bool:
    with suppress(Problem, OSError):  # an alert must never fail an undo
        if AlertPolicy.among(disk.read_state(layout.policy)):
            disk.write_state(rollback_note(layout, log.record["time"]), {"text": text})
            for old in rollback_notes(layout)[:-_MOST_NOTES]:
                old.unlink()
            return True
    return False


def note_rollback(layout: Layout, log: UndoLog, secrets: Secrets) -> None:
    """Note a rollback of changes that had stood."""
    numbers, why = log.record["undid"], log.record.get("why")
    changes = f"change {numbers[0]} was" if len(numbers) == 1 else f"changes {', '.join(map(str, numbers))} were"
    _leave_note(layout, log, f"{changes} rolled back" + (f", because {secrets.redact(why)}" if why else " on request"))


@contextmanager
def noting_undo(layout: Layout, log: UndoLog, secrets: Secrets, *, has_died: bool) -> Iterator[None]:
    """Note the undo of an unfinished change, if that has changed anything."""
    what = secrets.redact(": ".join(filter(None, (log.record.get("playbook"), log.record.get("play")))) or "a play")
    text = f"a change was rolled back, because {'its run died' if has_died else 'it failed'} ({what})"
    is_news = bool(log.changes or log.delegations) and not log.record.get("deferred")
    # Beforehand, in case we die. But the change may have removed the policy, and there may be room only afterwards.
    is_owed = is_news and not _leave_note(layout, log, text)
    try:
        yield
    finally:
        if is_owed:
            _leave_note(layout, log, text)
