"""The commands that the keeper carries out: restart, resume and power."""

from __future__ import annotations

import os
import time
from contextlib import closing
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.protocol.messages import Call, unknown_call
from dshplay.protocol.service_spec import read_service
from dshplay.service import status as service_status
from dshplay.service.keeper_session import AnswerLost, KeeperSession
from dshplay.stage.context import Progress
from dshplay.system import locks, processes

Result = dict[str, Any]
# A worker says what it is doing only when that changes, and a drain can be long.
_WORKER_PATIENCE = 86400
_WORKER_START = 5
_UNWITNESSED = "the keeper was replaced during the restart; see `dshplay logs` for what was resumed"


def ask_keeper(layout: Layout, progress: Progress, call: str, **args: Any) -> Any:
    spec = read_service(layout)
    if not spec:
        raise Problem(f"{layout.home} has no service", "add dsh_service to a playbook, and apply it")
    with closing(KeeperSession(Layout(layout.home, spec.profile), progress)) as keeper:
        if service_status.status(layout)["keeper"] is None:
            keeper.ask(Call.AWAIT_READY, timeout=2)
        return keeper.ask(call, _WORKER_PATIENCE, **args)


def _await_worker(layout: Layout) -> None:
    """Wait for a worker that may have outlived its keeper. It takes the home's lock as soon as it has started."""
    deadline = time.monotonic() + _WORKER_START
    while time.monotonic() < deadline:
        time.sleep(0.1)
        if locks.is_held(layout.state / "lock"):
            deadline = time.monotonic() + 0.5


def restart(layout: Layout, progress: Progress, force: bool, session: str | None, mission: str | None) -> Result:
    def ask(mission: str | None) -> Result:
        answer: Result = ask_keeper(
            layout, progress, Call.RESTART, force=force, session=session, mission=mission, wait=True
        )
        return answer

    before = service_status.status(layout)["pid"]
    try:
        result = ask(mission)
    except AnswerLost:
        if processes.descends_from(os.getpid(), before):
            raise  # an agent that waited would keep the drain waiting for it
        progress("the keeper has gone; waiting for the restart that it may have begun")
        _await_worker(layout)
        has_happened = service_status.status(layout)["pid"] not in (before, None)
        if has_happened:
            ask_keeper(layout, progress, Call.AWAIT_READY, timeout=3)
        if mission:
            progress("if the mission does not arrive, send it with `dshplay resume`")
        # Storing the mission is the first thing that the keeper does, and a second copy would arrive too.
        result = {"resumed": {}, "warnings": [_UNWITNESSED]} if has_happened else ask(None)
    status = service_status.status(layout)
    return result | {key: status[key] for key in ("state", "pid", "boot_id")}


def resume(layout: Layout, progress: Progress, session: str | None, mission: str | None) -> Result:
    resumed = ask_keeper(layout, progress, Call.RESUME, session=session, mission=mission)
    if failed := [f"{name}: {each['why']}" for name, each in resumed.items() if each["outcome"] == "failed"]:
        raise Problem("\n".join(["some work was not resumed:", *failed]))
    return {"resumed": resumed}


def _check_arm(layout: Layout, progress: Progress, arm: dict[str, Any]) -> None:
    """Raise what arming would. It is a call of its own, since an older keeper takes any verb of `power` for `arm`."""
    try:
        ask_keeper(layout, progress, Call.CHECK_ARM, **arm)
    except Problem as problem:
        if problem.message != unknown_call(Call.CHECK_ARM).message:
            raise


def power(layout: Layout, progress: Progress, verb: str, **arm: Any) -> Result:
    if verb == "status":
        return {"power": service_status.status(layout)["power"]}
    if verb == "check":
        _check_arm(layout, progress, arm)
        return {}
    state = ask_keeper(layout, progress, Call.POWER, verb=verb, **arm)
    if verb == "now" and state["state"] == "failed":
        raise Problem(state["detail"])
    return {"power": state}
