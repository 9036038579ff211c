"""The transactions that the keeper runs: a restart, and the undo of a change whose run has died."""

from __future__ import annotations

from contextlib import closing
from typing import Any

from dshplay.change.transaction import Transaction
from dshplay.harness.layout import Layout
from dshplay.profile.stage import Stage
from dshplay.service.definition import request_restart
from dshplay.stage.context import Progress, RunContext


def command_stage(layout: Layout, progress: Progress, accepted: frozenset[str] = frozenset()) -> Stage:
    return Stage(layout, RunContext(check=False, accepted=accepted, progress=progress))


def restart(layout: Layout, progress: Progress, force: bool, unless_after: str) -> dict[str, Any]:
    stage = command_stage(layout, progress)
    transaction = Transaction(stage, lambda: request_restart(stage, "a restart", force, {}), play="restart")
    transaction.requested_on = unless_after
    with stage.findings.cleanup, closing(transaction):
        transaction.recover()
        request_restart(stage, "a restart", force, {})
        transaction.run(may_postpone=True)
    return {"resumed": transaction.resumed, "warnings": stage.findings.warnings, "harness": transaction.effect()}


def recover(layout: Layout, progress: Progress) -> None:
    stage = command_stage(layout, progress)
    transaction = Transaction(stage, lambda: None)
    transaction.only_recovers = True
    with closing(transaction):
        transaction.recover()
    for warning in stage.findings.warnings:
        progress(warning)
