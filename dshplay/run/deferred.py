"""Plays that an agent runs on its own harness. A drain would wait for that very tool call, so the keeper takes them."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable
from contextlib import closing

from dshplay.errors import Problem
from dshplay.harness.layout import Layout, default_home
from dshplay.language.plan import Event, Plan
from dshplay.run.play import Acted, run_play
from dshplay.service import code
from dshplay.service.keeper_session import KeeperSession
from dshplay.system import disk


def hand_over(layout: Layout, plans: list[Plan], acted: Acted) -> None:
    """With the command that runs them, since the keeper's own code may be another release's."""
    plans = [plan._replace(home=plan.home or str(default_home())) for plan in plans]
    note = layout.state / "plays" / f"{os.urandom(6).hex()}.json"
    disk.make_private_directory(note.parent)
    try:
        disk.write_atomic(note.with_suffix(".pickle"), pickle.dumps((plans, acted)))
        disk.write_state(note, {"command": code.keeper_command(layout)})
        with closing(KeeperSession(layout, lambda _: None)) as keeper:
            keeper.ask("take_plays", name=note.stem)
    except BaseException:
        note.with_suffix(".pickle").unlink(missing_ok=True)  # it holds the plays' secrets
        raise
    finally:
        note.unlink(missing_ok=True)


def run(layout: Layout, name: str, progress: Callable[[str], None]) -> None:
    def emit(event: Event) -> None:
        if event["event"] == "task":
            messages = (str(each.get("msg", "")) for each in event["results"])
            progress(" ".join([f"{event['name']}: {event['status']}", *messages]))
        elif "text" in event:
            progress(event["text"])

    path = layout.state / "plays" / f"{name}.pickle"
    plans, acted = pickle.loads(path.read_bytes())
    path.unlink()
    registered = plans[0].registered
    for plan in plans:
        outcome = run_play(plan._replace(registered=registered), emit, [], acted)
        if outcome["failed"]:
            raise Problem(f"the play '{plan.name}' failed")
        registered, acted = outcome["registered"], {}
