"""What the keeper's jobs do."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dshplay.change.transaction import Transaction
from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.profile.stage import Stage

Progress = Callable[[str], None]


def stage_restart(stage: Stage, why: str, force: bool) -> None:
    """With whatever the profile lacks to boot."""
    spec = stage.read_state(stage.layout.service)
    if not spec:
        raise Problem("this home has no service", "add dsh_service above", rule="unavailable")
    stage.installer.complete()
    if stage.find_release():
        stage.profile.repair()
    stage.write_state(stage.layout.service, spec | {"running": True})
    stage.requests |= {"running": True, "restart": why, "force": force or stage.requests.get("force", False)}
    stage.note("restart the harness")


def command_stage(layout: Layout, progress: Progress) -> Stage:
    stage = Stage(layout, check=False)
    stage.progress = progress
    return stage


def restart(layout: Layout, progress: Progress, force: bool, unless_after: str) -> dict[str, Any]:
    stage = command_stage(layout, progress)
    transaction = Transaction(stage, lambda: stage_restart(stage, "a restart", force), play="restart")
    transaction.requested_on = unless_after
    with stage.cleanup:
        transaction.recover()
        stage_restart(stage, "a restart", force)
        transaction.run()
    return {"resumed": transaction.resumed, "warnings": stage.warnings}


def recover(layout: Layout, progress: Progress) -> None:
    stage = command_stage(layout, progress)
    transaction = Transaction(stage, lambda: None)
    transaction.only_recovers = True
    transaction.recover()
    for warning in stage.warnings:
        progress(warning)
