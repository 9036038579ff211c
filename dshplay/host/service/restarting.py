"""What the keeper's jobs do."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.host import disk
from dshplay.host.plan import Plan
from dshplay.host.service.contact import Contact
from dshplay.host.stage import Stage
from dshplay.host.transaction import Transaction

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


def recover(layout: Layout, progress: Progress) -> dict[str, Any]:
    stage = command_stage(layout, progress)
    Transaction(stage, lambda: None).recover()
    for warning in stage.warnings:
        progress(warning)
    return {}


def hand_over(layout: Layout, plan: Plan) -> None:
    path = layout.state / f"play-{os.urandom(6).hex()}.pickle"
    disk.write_atomic(path, pickle.dumps(plan))
    contact = Contact(layout, lambda _: None)
    try:
        contact.ask("play", name=path.name)
    finally:
        contact.close()
