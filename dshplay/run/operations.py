"""The commands that act on a host, other than a play."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dshplay import store
from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.profile.stored_secrets import learn_stored_secrets
from dshplay.protocol.service_spec import read_service
from dshplay.run.keeper_commands import power, restart, resume
from dshplay.service import status as service_status
from dshplay.system import disk

Progress = Callable[[str], None]
Result = dict[str, Any]


def status(layout: Layout, _progress: Progress) -> Result:
    return service_status.status(layout)


def url(layout: Layout, _progress: Progress) -> Result:
    return {"url": service_status.login_url(layout)}


def logs(layout: Layout, _progress: Progress, lines: int) -> Result:
    from dshplay.profile.stage import Stage
    from dshplay.secrets import mask_shapes
    from dshplay.service.managers.choice import manager_for

    stage, spec = Stage(layout), read_service(layout)
    learn_stored_secrets(stage)
    found = {
        "harness": manager_for(layout, spec).log_tail(lines) if spec else disk.tail(layout.log, lines),
        "keeper": disk.tail(layout.state / "keeper.log", lines),
    }
    return {name: [mask_shapes(line) for line in stage.secrets.mask(tail)] for name, tail in found.items()}


def history(layout: Layout, _progress: Progress) -> Result:
    from dshplay.change.undo import log

    def entry(each: log.UndoLog) -> Result:
        about = {key: each.record.get(key) for key in ("time", "play", "playbook")}
        return {
            "id": int(each.directory.name),
            **about,
            "paths": list(dict.fromkeys(change["path"] for change in each.changes)),
        }

    return {"history": [*map(entry, log.history(layout))]}


def rollback(layout: Layout, progress: Progress, to: int | None) -> Result:
    from dshplay.change.interruptions import InsideHarness
    from dshplay.change.transaction import Transaction
    from dshplay.change.undo.rollback import stage_rollback
    from dshplay.run.keeper_tasks import command_stage

    def stage_again() -> None:
        if stage_rollback(stage, min(undone) - 1) != undone:
            raise Problem("another run has changed this home meanwhile", "see `dshplay history`, then run this again")

    stage = command_stage(layout, progress)
    transaction = Transaction(stage, stage_again, play="rollback")
    with stage.findings.cleanup:
        try:
            transaction.recover()
            undone = stage_rollback(stage, to)
            transaction.run()
        except InsideHarness:
            raise Problem("an agent cannot roll back the harness that it runs in", "run this from a terminal") from None
    return {"undone": undone, "resumed": transaction.resumed, "warnings": stage.findings.warnings}


def hand_over(layout: Layout, _progress: Progress, **plays: Any) -> Result:
    from dshplay.run import deferred

    deferred.hand_over(layout, **plays)
    return {}


def receive(_layout: Layout, _progress: Progress, name: str, archive: bytes) -> Result:
    """A directory of the store, from the controller."""
    import io
    import zipfile

    def unpack(directory: Path) -> None:
        with zipfile.ZipFile(io.BytesIO(archive)) as bundle:
            for member in bundle.infolist():
                os.chmod(
                    bundle.extract(member, directory),
                    0o755 if member.external_attr >> 16 & 0o100 or member.is_dir() else 0o644,
                )

    store.provide(name, unpack)
    return {}


def soak(layout: Layout, progress: Progress, seconds: float, to: int) -> Result:
    """Watch a changed host for a while, and roll it back if its harness does not stay up."""
    progress(f"soaking for {seconds:g} s")
    deadline, first = time.monotonic() + seconds, service_status.status(layout)
    while first["pid"] and time.monotonic() < deadline:
        time.sleep(min(0.5, seconds))
        if service_status.status(layout)["pid"] != first["pid"]:
            break
    else:
        # Whether the Desktop application is open is its user's business.
        service = read_service(layout)
        if first["pid"] or not service or service.is_desktop or not service.running:
            return {"harm": None}
    rollback(layout, progress, to)
    return {"harm": "the harness did not stay up during the soak, so the change was rolled back"}


OPERATIONS: dict[str, Callable[..., Result]] = {
    each.__name__: each
    for each in (status, url, logs, restart, resume, history, rollback, soak, power, receive, hand_over)
}
