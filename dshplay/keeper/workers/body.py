"""What runs in a worker. It reports on standard output, and goes on if nobody is listening any more."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.keeper.failures import failure_of
from dshplay.protocol.service_spec import ServiceSpec, read_service
from dshplay.run import deferred, keeper_tasks
from dshplay.run.rollback import roll_back
from dshplay.service.managers.choice import manager_for
from dshplay.stage.context import Progress
from dshplay.wire.request import MARK


def _say(**message: Any) -> None:
    with suppress(OSError):
        os.write(1, f"{MARK}{json.dumps(message)}\n".encode())


def _progress(text: str) -> None:
    _say(progress=text)


def _undo_crashing_change(layout: Layout, spec: ServiceSpec, progress: Progress, number: int) -> None:
    # A reload would leave behind whatever the change has set going in the process.
    manager_for(layout, spec).stop()
    try:
        result = roll_back(layout, progress, None, number, f"the harness kept crashing after change {number}")
        for warning in result["warnings"]:
            progress(warning)
    finally:
        # A rollback takes a unit that is down for one that a person has stopped.
        restored = read_service(layout)
        if restored and restored.running and not restored.keeper_supervises:
            manager_for(layout, restored).start()


def perform(home: Path, progress: Progress, kind: str, *arguments: str) -> dict[str, Any]:
    """Do one kind of work, and return its answer."""
    spec = read_service(Layout(home)) or ServiceSpec()
    layout = Layout(home, spec.profile)
    if kind == "restart":
        return deferred.restart(layout, progress, force="force" in arguments[1:], unless_after=arguments[0])
    if kind == "undo":
        _undo_crashing_change(layout, spec, progress, int(arguments[0]))
    elif kind == "play":
        deferred.run(layout, arguments[0], progress)
    elif kind == "later":
        deferred.run_postponed(layout, progress)
    elif kind == "revive":
        # Through us, because whatever descends from the harness is taken for one of its agents.
        manager_for(layout, spec).revive_keeper()
    else:
        keeper_tasks.recover(layout, progress)
    return {}


def run_worker(home: Path, *words: str) -> None:
    os.environ.pop("DSH_SESSION_ID", None)
    try:
        _say(**perform(home, _progress, *words))
    except Problem as problem:
        text = f"{problem.position}: {problem.message}" if problem.position else problem.message
        _say(error=text, fix=problem.fix, failure=failure_of(problem))
    except OSError as error:
        _say(error=str(error))
