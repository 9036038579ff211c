"""The commands that act on a host, other than a play. Each imports what only it needs, for start-up cost."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dshplay import store
from dshplay.change.interruptions import refuse_from_command
from dshplay.harness.layout import Layout
from dshplay.profile.stored_secrets import learn_stored_secrets
from dshplay.protocol.service_spec import read_service
from dshplay.run import keeper_commands
from dshplay.run.health_report import masked
from dshplay.run.keeper_commands import power, resume
from dshplay.service import status as service_status
from dshplay.service.live_health import decline_since, live_health
from dshplay.system import disk

Progress = Callable[[str], None]
Result = dict[str, Any]


def status(layout: Layout, _progress: Progress) -> Result:
    from dshplay.run.status_report import describe_status

    return describe_status(layout)


def rescue(layout: Layout, progress: Progress, step: str, **arguments: Any) -> Result:
    from dshplay.run.rescue import STEPS

    return STEPS[step](layout, progress, **arguments)


def url(layout: Layout, _progress: Progress) -> Result:
    from dshplay.service.page_address import page_addresses

    return page_addresses(layout)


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


def restart(layout: Layout, progress: Progress, **request: Any) -> Result:
    # It is the keeper that waits for the lock, and the keeper cannot see who asks.
    refuse_from_command(layout, service_status.status(layout))
    return keeper_commands.restart(layout, progress, **request)


def history(layout: Layout, _progress: Progress) -> Result:
    from dshplay.run.rollback import describe_history

    return describe_history(layout)


def rollback(layout: Layout, progress: Progress, to: int | None, **options: Any) -> Result:
    from dshplay.run.rollback import roll_back

    return roll_back(layout, progress, to, **options)


def rollback_or_postpone(layout: Layout, progress: Progress, to: int | None) -> Result:
    """For a person's command. A rollout that takes its own changes back has to know that they are gone."""
    from dshplay.run import deferred

    return deferred.roll_back(layout, progress, to)


def undo_task(layout: Layout, progress: Progress, **task: Any) -> Result:
    from dshplay.run import delegated

    return delegated.undo_task(layout, progress, **task)


def confirm_tasks(layout: Layout, progress: Progress, **tasks: Any) -> Result:
    from dshplay.run import delegated

    return delegated.confirm_tasks(layout, progress, **tasks)


def clean(layout: Layout, _progress: Progress, **options: Any) -> Result:
    from dshplay.run.clean import clean_store

    return clean_store(layout, **options)


def hand_over(layout: Layout, _progress: Progress, **plays: Any) -> Result:
    from dshplay.run import deferred

    deferred.hand_over(layout, **plays)
    return {}


def receive(_layout: Layout, _progress: Progress, name: str, archive: bytes) -> Result:
    """Put a directory that the controller has sent into the store."""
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
    """Watch a changed host for a while, and roll it back if its harness does not stay well."""
    progress(f"soaking for {seconds:g} s")
    harm = _harm_within(layout, seconds)
    if harm:
        rollback(layout, progress, to, why=harm)
    return {"harm": harm and f"{harm}, so the change was rolled back"}


def _harm_within(layout: Layout, seconds: float) -> str | None:
    fell = "the harness did not stay up during the soak"
    deadline, first = time.monotonic() + seconds, service_status.status(layout)
    earlier = live_health(layout, "glance")
    while first["pid"] and time.monotonic() < deadline:
        time.sleep(min(0.5, seconds))
        if service_status.status(layout)["pid"] != first["pid"]:
            return fell
    service = read_service(layout)
    # Whether the Desktop application is open is its user's business.
    if not first["pid"] and service and service.running and not service.is_desktop:
        return fell
    worse = masked(layout, decline_since(layout, earlier))
    return f"during the soak, {worse[0].cause}" if worse else None


OPERATIONS: dict[str, Callable[..., Result]] = {
    each.__name__: each
    for each in (
        *(status, url, logs, restart, resume, power, history, rollback, rollback_or_postpone, rescue, soak),
        *(clean, receive, hand_over, undo_task, confirm_tasks),
    )
}
