"""The body of a job. It reports on standard output, and goes on if nobody is listening any more."""

from __future__ import annotations

import json
import os
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.host import disk
from dshplay.host.plan import Event
from dshplay.host.play import run_play
from dshplay.host.service import restarting


def _say(**message: Any) -> None:
    with suppress(OSError):
        os.write(1, json.dumps(message).encode() + b"\n")


def _progress(text: str) -> None:
    _say(progress=text)


def _play(layout: Layout, name: str) -> dict[str, Any]:
    """A play that one of the harness's own agents handed over, since it could not wait for itself to pause."""

    def emit(event: Event) -> None:
        if event["event"] == "task":
            _progress(
                f"{event['name']}: {event['status']} " + " ".join(str(each.get("msg", "")) for each in event["results"])
            )
        elif "text" in event:
            _progress(event["text"])

    path = layout.state / Path(name).name
    plan = pickle.loads(path.read_bytes())
    path.unlink()
    if run_play(plan, emit, [])["failed"]:
        raise Problem("the play failed")
    return {}


def run_job(home: Path, kind: str, *arguments: str) -> None:
    os.environ.pop("DSH_SESSION_ID", None)
    try:
        layout = Layout(home, disk.read_state(Layout(home).service).get("profile", "web"))
        if kind == "restart":
            result = restarting.restart(layout, _progress, force="force" in arguments[1:], unless_after=arguments[0])
        elif kind == "play":
            result = _play(layout, arguments[0])
        else:
            result = restarting.recover(layout, _progress)
        _say(**result)
    except Problem as problem:
        _say(error=f"{problem.position}: {problem.message}" if problem.position else problem.message, fix=problem.fix)
    except OSError as error:
        _say(error=str(error))
