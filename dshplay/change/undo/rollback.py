"""Staging the way back to an earlier point of a home's history. The result is committed like any other change."""

from __future__ import annotations

from typing import NamedTuple

from dshplay.change.undo import history
from dshplay.change.undo.changes import Delegation
from dshplay.change.undo.log import UndoLog
from dshplay.change.undo.revert import Verdict, revert
from dshplay.change.undo.timeline import Event, Route, Timeline
from dshplay.errors import Problem
from dshplay.profile.stage import Stage

_REFUSALS = {
    Verdict.GONE: ("the history no longer holds the originals of:", "restore them from a backup"),
    Verdict.CLASH: (
        "others have since changed what this would restore:",
        "put those edits back, or apply an earlier playbook",
    ),
}


class Rollback(NamedTuple):
    route: Route
    displaced: list[str]  # trees that it replaces, and that hold someone else's work
    delegations: list[Delegation]  # what other users must undo, in this order
    first_epoch: int | None  # in which agents may have worked on what it undoes


def timeline(entries: dict[int, UndoLog | None]) -> Timeline:
    def event(log: UndoLog | None) -> Event:
        if log is None:
            return Event()
        holds_originals = any(change.aside for change in log.changes) or bool(log.delegations)
        return Event(tuple(log.record.get("undid", ())), log.record.get("to"), holds_originals)

    return Timeline({number: event(log) for number, log in entries.items()})


def stage_rollback(stage: Stage, to: int | None, only: int | None = None) -> Rollback:
    """Stage the undoing of every change after number `to`, of number `only`, or of the last one that stands."""
    entries = history.entries(stage.layout)
    route = timeline(entries).back_to(to) if only is None else timeline(entries).without(only)
    paths: dict[Verdict, list[str]] = {verdict: [] for verdict in Verdict}
    delegations, epochs = [], []
    for number in route.undo:
        log = entries[number]
        if log is None:
            raise Problem(
                f"entry {number} of the history is damaged", "apply an earlier playbook", rule="damaged-state"
            )
        for change in log.foreign:
            stage.warn(f"{change.path} is left as it is: it is outside this home, which is a copy")
        for change in reversed(log.changes):
            paths[revert(stage, change, log.directory)].append(str(change.path))
        epochs += [log.record["epoch"]] if "epoch" in log.record else []
        delegations += [each for each in reversed(log.delegations) if each.number]
    for verdict, (message, fix) in _REFUSALS.items():
        if paths[verdict]:
            raise Problem("\n".join([message, *dict.fromkeys(paths[verdict])]), fix)
    return Rollback(route, paths[Verdict.DISPLACES], delegations, min(epochs, default=None))
