"""Changes that are left to the keeper.

A drain would wait for the very tool call in which an agent applies a play to its own harness, so the keeper runs that
play at once. One whose drain has timed out under `on_timeout: later` it runs when the work has ended.
"""

from __future__ import annotations

import os
import pickle
import time
from contextlib import closing
from typing import Any

from dshplay.change.interruptions import Postponed
from dshplay.errors import Problem
from dshplay.harness.layout import Layout, default_home
from dshplay.language.plan import Event, Plan
from dshplay.protocol import postponed
from dshplay.protocol.messages import Call
from dshplay.protocol.postponed import PostponedChange, plays_file
from dshplay.run import keeper_tasks, rollback
from dshplay.run.play import Acted, run_play
from dshplay.service import code
from dshplay.service.keeper_session import KeeperSession
from dshplay.stage.context import Progress, silent
from dshplay.system import disk
from dshplay.system.locks import Lock


def _store(layout: Layout, name: str, plans: list[Plan], acted: Acted) -> None:
    plans = [plan._replace(home=plan.home or str(default_home())) for plan in plans]
    disk.make_private_directory(plays_file(layout, name).parent)
    disk.write_atomic(plays_file(layout, name), pickle.dumps((plans, acted)))


def _postpone(layout: Layout, name: str, what: str, waits: list[str], **details: Any) -> None:
    postponed.drop(layout)
    postponed.write(layout, PostponedChange(name, what, time.time(), waits, code.keeper_command(layout), **details))


def hand_over(layout: Layout, plans: list[Plan], acted: Acted, waits: list[str] | None = None) -> None:
    """Leave these plays to the keeper: for now, or for when the work in `waits` has ended."""
    name = os.urandom(6).hex()
    note = plays_file(layout, name).with_suffix(".json")
    try:
        _store(layout, name, plans, acted)
        if waits:
            _postpone(layout, name, f"the playbook {plans[0].playbook}", waits)
            return
        # With the command that runs them, since the keeper's own code may be another release's.
        disk.write_state(note, {"command": code.keeper_command(layout)})
        with closing(KeeperSession(layout, silent)) as keeper:
            keeper.ask(Call.TAKE_PLAYS, name=name)
    except BaseException:
        plays_file(layout, name).unlink(missing_ok=True)  # it holds the plays' secrets
        raise
    finally:
        note.unlink(missing_ok=True)


def _run_plays(plans: list[Plan], acted: Acted, progress: Progress) -> tuple[list[Plan], dict[str, Any]] | None:
    """Run them in turn. If one is postponed, return it with those after it, and what it has said of that."""
    failures: list[str] = []

    def emit(event: Event) -> None:
        if event["event"] == "task":
            messages = [str(each.get("msg", "")) for each in event["results"]]
            # In this order, since what follows a name such as API_KEY and a colon is masked.
            progress(" ".join([f"{event['status']}: {event['name']}", *messages]))
            failures.extend(messages if event["status"] == "failed" else ())
        elif "text" in event:
            progress(event["text"])

    registered = plans[0].registered
    for number, plan in enumerate(plans):
        plan = plan._replace(registered=registered)
        outcome = run_play(plan, emit, [], acted, is_for_keeper=True)
        if outcome["failed"]:
            raise Problem("\n".join([f"the play '{plan.name}' failed", *failures]))
        if "deferred" in outcome:
            return [plan, *plans[number + 1 :]], outcome["deferred"]
        registered, acted = outcome["registered"], {}
    return None


def run(layout: Layout, name: str, progress: Progress) -> None:
    """Run the plays that an agent has handed over."""
    plans, acted = pickle.loads(plays_file(layout, name).read_bytes())
    plays_file(layout, name).unlink()
    if left := _run_plays(plans, acted, progress):
        hand_over(layout, left[0], left[1]["acted"], left[1]["waits"])


def restart(layout: Layout, progress: Progress, force: bool, unless_after: str) -> dict[str, Any]:
    """Restart the harness, or keep the restart for later."""
    try:
        return keeper_tasks.restart(layout, progress, force, unless_after)
    except Postponed as later:
        _postpone(layout, os.urandom(6).hex(), "a restart", later.waits, unless_after=unless_after)
        return {"resumed": {}, "warnings": [later.notice], "postponed": True}


def roll_back(layout: Layout, progress: Progress, to: int | None) -> dict[str, Any]:
    """Roll back, or keep the rollback for later."""
    try:
        return rollback.roll_back(layout, progress, to, may_postpone=True)
    except rollback.PostponedRollback as later:
        _postpone(layout, os.urandom(6).hex(), "a rollback", later.waits, back_to=later.to)
        warnings = [*later.warnings, later.notice]
        return {"undone": [], "number": None, "resumed": {}, "warnings": warnings, "postponed": True}


def run_postponed(layout: Layout, progress: Progress) -> None:
    """Try the postponed change again from its start, so that it is checked against the home as it is now."""
    only_one = Lock(layout.state / "later.lock")
    change = postponed.read(layout) if only_one.try_acquire() else None
    if change is None:
        return
    waits = _try_again(layout, change, progress)
    if not postponed.is_current(layout, change):
        plays_file(layout, change.name).unlink(missing_ok=True)  # a newer apply has replaced it meanwhile
    elif waits:
        postponed.write(layout, change._replace(waits_for=waits))
    else:
        postponed.drop(layout)


def _try_again(layout: Layout, change: PostponedChange, progress: Progress) -> list[str]:
    """Returns the work that it now has to wait for, if any."""
    try:
        if change.unless_after:
            keeper_tasks.restart(layout, progress, False, change.unless_after)
            return []
        if change.back_to is not None:
            rollback.roll_back(layout, progress, change.back_to, why="a rollback had been kept", may_postpone=True)
            return []
    except Postponed as later:
        return later.waits
    plans, acted = pickle.loads(plays_file(layout, change.name).read_bytes())
    left = _run_plays(plans, acted, progress)
    if left is None:
        return []
    _store(layout, change.name, left[0], left[1]["acted"])
    return list(left[1]["waits"])
