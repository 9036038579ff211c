"""Asking other users to keep or undo what they did for a play."""

from __future__ import annotations

from typing import Any

from dshplay.change.undo.changes import Delegation, Leftover
from dshplay.change.undo.log import UndoLog
from dshplay.errors import Problem
from dshplay.language.plan import Event
from dshplay.stage.context import Progress
from dshplay.wire.request import Request


def _ask(delegation: Delegation, progress: Progress, name: str, **arguments: Any) -> dict[str, Any]:
    from dshplay.wire.sudo import serve_as  # start-up cost

    def emit(event: Event) -> None:
        progress(event["text"])

    request = Request(name, {"home": delegation.home, "profile": delegation.profile, **arguments})
    return serve_as(delegation.user, request, emit, delegation.python)


def undo(delegation: Delegation, progress: Progress) -> list[Leftover]:
    """Undo one task of a play that has failed."""
    try:
        answer = _ask(delegation, progress, "undo_task", token=delegation.token)
    except Problem as problem:
        return [Leftover(f"the task that ran as {delegation.user}", f"was not undone: {problem.message}")]
    return [Leftover(**each) for each in answer["leftovers"]]


def confirm(log: UndoLog, progress: Progress, has_history: bool) -> list[str]:
    """Tell each user that the play has succeeded, and note the entry that this makes for them. Returns warnings."""
    tokens: dict[Delegation, list[str]] = {}
    for each in log.delegations:
        tokens.setdefault(each._replace(token="", position=0), []).append(each.token)
    log.delegations, warnings = [], []
    for each in tokens:
        try:
            answer = _ask(each, progress, "confirm_tasks", tokens=tokens[each], needs_history=has_history)
            log.delegations.append(each._replace(**answer["entry"]))
            warnings += answer["warnings"]
            if has_history:
                log.save()
        except (Problem, OSError) as error:
            warnings.append(f"the tasks that ran as {each.user} stand, but cannot be rolled back: {error}")
    return warnings


def roll_back(delegations: list[Delegation], entry: UndoLog, progress: Progress) -> list[str]:
    """Undo other users' parts of finished plays, and note that in the rollback's `entry`. Returns warnings."""
    warnings, failures = [], []
    for each in delegations:
        try:
            answer = _ask(each, progress, "rollback", to=None, only=each.number)
        except Problem as problem:
            failures.append(f"entry {each.number} of {each.home}, as {each.user}: {problem.message}")
            continue
        entry.delegations.append(each._replace(number=answer["number"]))
        entry.save()
        warnings += answer["warnings"]
    if failures:
        message = "\n".join(["this user's changes were rolled back, but not those of tasks with `become`:", *failures])
        raise Problem(message, "run `dshplay rollback` as that user, with that --home")
    return warnings
