"""The host's side of `dshplay history` and `dshplay rollback`."""

from __future__ import annotations

from contextlib import closing
from typing import Any

from dshplay.change.interruptions import InsideHarness, Postponed
from dshplay.change.transaction import Transaction
from dshplay.change.undo import delegations, history, kept
from dshplay.change.undo.log import UndoLog
from dshplay.change.undo.rollback import Rollback, stage_rollback, timeline
from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.protocol import postponed
from dshplay.run.keeper_tasks import command_stage
from dshplay.service import ownership
from dshplay.stage.context import Progress


class PostponedRollback(Postponed):
    def __init__(self, waits: list[str], to: int, warnings: list[str]) -> None:
        super().__init__(waits)
        self.to, self.warnings = to, warnings


def describe_history(layout: Layout) -> dict[str, Any]:
    entries = history.entries(layout)
    undone_by = timeline(entries).undone_by
    rows = [{"id": number, **_describe(log), "undone_by": undone_by(number)} for number, log in entries.items()]
    return {"history": rows, "kept": [each._asdict() for each in kept.listed(layout.state)]}


def _describe(log: UndoLog | None) -> dict[str, Any]:
    record, changes, delegated = (log.record, log.changes, log.delegations) if log else ({}, [], [])
    first = {change.path: change.before for change in reversed(changes)}
    did = {str(change.path): change._replace(before=first[change.path]).verb for change in changes}
    return {key: record.get(key) for key in ("time", "play", "playbook", "why", "harness")} | {
        "damaged": log is None,
        "paths": [*did],
        "did": did,
        "undid": record.get("undid", []),
        "users": [*dict.fromkeys(each.user for each in delegated)],
    }


def roll_back(
    layout: Layout,
    progress: Progress,
    to: int | None,
    only: int | None = None,
    why: str | None = None,
    accepted: frozenset[str] = frozenset(),
    may_postpone: bool = False,
) -> dict[str, Any]:
    """Undo every change after number `to`, or just number `only`, or the last one that stands.

    `history` shows `why`. `accepted` are the rules whose errors this may bring back.
    With `may_postpone`, a drain that times out under `on_timeout: later` raises PostponedRollback.
    """
    stage = command_stage(layout, progress, accepted)

    def stage_it() -> Rollback:
        staged = stage_rollback(stage, to, only)
        facts: dict[str, Any] = {"undid": staged.route.undo, "to": staged.route.to, "displaced": staged.displaced}
        facts["undoes_epoch"] = staged.first_epoch
        transaction.about |= facts
        if transaction.log:
            transaction.log.record |= facts
        return staged

    ownership.refuse_another_user_s(layout)
    transaction = Transaction(stage, stage_it, play="rollback", why=why)
    with stage.findings.cleanup, closing(transaction):
        try:
            transaction.recover()
            replaced = postponed.read(layout)
            if why is None and replaced and (warning := postponed.replace(layout)):
                stage.warn(warning)
                # A change that has not happened yet is the last one to take back.
                if to is None and only is None and replaced.back_to is None:
                    return {"undone": [], "number": None, "resumed": {}, "warnings": stage.findings.warnings}
            _lock_unchanged(transaction)
            staged = stage_it()
            if not staged.route.undo:  # the home is in that state already
                return {"undone": [], "number": None, "resumed": {}, "warnings": stage.findings.warnings}
            transaction.run(may_postpone=may_postpone)
        except Postponed as later:
            raise PostponedRollback(
                later.waits, transaction.about["to"] if to is None else to, stage.findings.warnings
            ) from None
        except InsideHarness:
            raise Problem("an agent cannot roll back the harness that it runs in", "run this from a terminal") from None
    assert transaction.entry
    warnings = stage.findings.take_warnings() + delegations.roll_back(staged.delegations, transaction.entry, progress)
    number = int(transaction.entry.directory.name)
    return {
        "undone": [*staged.route.undo],
        "number": number,
        "resumed": transaction.resumed,
        "warnings": warnings,
        "harness": transaction.effect(),
    }


def _lock_unchanged(transaction: Transaction) -> None:
    """Take the home's lock, without taking along a change that lands while we wait for it."""
    newest = history.newest(transaction.layout)
    transaction.lock()
    if history.newest(transaction.layout) != newest:
        raise Problem("another run has changed this home meanwhile", "see `dshplay history`, then run this again")
