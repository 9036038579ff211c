"""The commands that the keeper carries out: restart, resume and power."""

from __future__ import annotations

from contextlib import closing
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.protocol.messages import Call, unknown_call
from dshplay.protocol.service_spec import read_service
from dshplay.service import status as service_status
from dshplay.service.keeper_session import KeeperSession
from dshplay.stage.context import Progress

Result = dict[str, Any]
# A worker says what it is doing only when that changes, and a drain can be long.
_WORKER_PATIENCE = 86400


def ask_keeper(layout: Layout, progress: Progress, call: str, **args: Any) -> Any:
    spec = read_service(layout)
    if not spec:
        raise Problem(f"{layout.home} has no service", "add dsh_service to a playbook, and apply it")
    with closing(KeeperSession(Layout(layout.home, spec.profile), progress)) as keeper:
        if service_status.status(layout)["keeper"] is None:
            keeper.ask("await_ready", timeout=2)
        return keeper.ask(call, _WORKER_PATIENCE, **args)


def restart(layout: Layout, progress: Progress, force: bool, session: str | None, mission: str | None) -> Result:
    result: Result = ask_keeper(layout, progress, "restart", force=force, session=session, mission=mission, wait=True)
    return result | {key: service_status.status(layout)[key] for key in ("state", "pid", "boot_id")}


def resume(layout: Layout, progress: Progress, session: str | None, mission: str | None) -> Result:
    resumed = ask_keeper(layout, progress, "resume", session=session, mission=mission)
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
    state = ask_keeper(layout, progress, "power", verb=verb, **arm)
    if verb == "now" and state["state"] == "failed":
        raise Problem(state["detail"])
    return {"power": state}
