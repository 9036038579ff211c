"""The other user's side of a task's `become`, which has nothing to do with `delegate_to`.

That user keeps the task's undo log until the play has ended, and then makes it history or undoes it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from dshplay.change.transaction import Transaction
from dshplay.change.undo import provisional
from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.run.keeper_tasks import command_stage
from dshplay.stage.context import Progress
from dshplay.system import disk
from dshplay.wire.sudo import caller_has_gone


def put_by(transaction: Transaction, token: str) -> bool:
    """End a task's transaction without making it final. False if there is nothing to undo."""
    log = transaction.log
    if not (log and log.changes):
        transaction.finish()
        return False
    if caller_has_gone():  # whoever undoes its play may have asked for this log already
        raise Problem("the play that this task belongs to has ended")
    log.record["wants_history"] = transaction.wants_history()
    provisional.put_by(transaction.layout, log, token)
    transaction.log = None
    return True


@contextmanager
def _transaction(layout: Layout, progress: Progress) -> Iterator[Transaction]:
    transaction = Transaction(command_stage(layout, progress), lambda: None)
    with transaction.stage.findings.cleanup, closing(transaction):
        if transaction.layout.state.exists():
            transaction.lock()
        yield transaction


def _leave_no_trace(layout: Layout) -> None:
    disk.remove_if_empty([provisional.directory(layout), layout.state, layout.home])


def undo_task(layout: Layout, progress: Progress, token: str) -> dict[str, Any]:
    with _transaction(layout, progress) as transaction:
        leftovers = [*transaction.leftovers]  # of the task itself, if it had died
        log = transaction.log = provisional.make_pending(transaction.layout, token)
        transaction.roll_back()
    if log and not log.record["wants_history"]:
        _leave_no_trace(transaction.layout)
    return {"leftovers": [each._asdict() for each in (*leftovers, *transaction.leftovers)]}


def confirm_tasks(layout: Layout, progress: Progress, tokens: list[str], needs_history: bool) -> dict[str, Any]:
    """Make one entry of a play's tasks. `needs_history` says that the play can be rolled back, so they must too."""
    with _transaction(layout, progress) as transaction:
        log = transaction.log = provisional.merge(transaction.layout, tokens)
        transaction.finish(needs_history or bool(log and log.record["wants_history"]))
    if log:
        _leave_no_trace(transaction.layout)
    entry = {"home": str(transaction.layout.home), "number": transaction.archived}
    return {"entry": entry, "warnings": transaction.stage.findings.warnings}
