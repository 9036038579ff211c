"""A task with its own `become`: a small play that the other user runs, and keeps or undoes as ours ends."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dshplay.change.transaction import Transaction
from dshplay.change.undo.changes import Delegation
from dshplay.errors import Problem
from dshplay.language.plan import Call, Emit, Event, Plan, Task
from dshplay.run.host import Result
from dshplay.wire.request import Request
from dshplay.wire.sudo import CannotBecome, serve_as


class Done(NamedTuple):
    result: Result
    shown: Event
    is_undoable: bool = False  # the other user has a log of it


def run_task(
    plan: Plan, task: Task, values: dict[str, Any], environment: dict[str, str], emit: Emit, token: str | None = None
) -> Done:
    """With a `token`, the other user holds the log under that name, and does nothing that waits for success."""
    alone = task.alone(Call(values, [], {}, environment=(environment,)))
    shown: list[Event] = []

    def collect(event: Event) -> None:
        if event["event"] == "task":
            shown.extend(event["results"])
        elif event["event"] != "start":
            emit(event)

    user, inner = str(task.become_user), plan._replace(tasks=[alone], handlers=[], registered={}, become_user=None)
    outcome = serve_as(user, Request("play", {"plan": inner, "token": token}), collect, plan.python)
    if deferred := outcome.get("deferred"):
        serve_as(user, Request("hand_over", deferred | {"plans": [inner]}), collect, plan.python)
    result = outcome["registered"].get("result", {"changed": False})
    if outcome["failed"] and not result.get("failed"):
        raise Problem(shown[-1]["msg"])
    return Done(result, shown[0], outcome["is_provisional"])


def new_token() -> str:
    return os.urandom(8).hex()


def delegate(transaction: Transaction, plan: Plan, user: str, run: Callable[[str], Done]) -> Done:
    """Run a task as another user, having logged it first, so that it is undone with our own changes."""
    if _is_yet_to_be_made_by(user, transaction.stage.layout.home):
        transaction.become_guest()
    is_first = transaction.log is None
    log = transaction.open_log()
    log.delegations.append(Delegation(user, plan.python, home_of(plan), plan.profile, new_token(), len(log.changes)))
    log.save()

    def nothing_to_undo() -> None:
        log.delegations.pop()
        if is_first:
            transaction.finish()
            transaction.close()

    try:
        done = run(log.delegations[-1].token)
    except CannotBecome:
        nothing_to_undo()
        raise
    if not done.is_undoable:
        nothing_to_undo()
    return done


def home_of(plan: Plan) -> str | None:
    """The play's home as another user will read it, for whom `~` is another directory."""
    if plan.home and plan.directory and not plan.home.startswith("~"):
        return os.path.join(plan.directory, plan.home)
    return plan.home


def _is_yet_to_be_made_by(user: str, home: Path) -> bool:
    nearest = next(filter(os.path.exists, (home, *home.parents)))
    with suppress(KeyError, NotImplementedError):
        return nearest != home and user != "root" and nearest.owner() == user
    return False
