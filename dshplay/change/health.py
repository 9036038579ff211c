"""Whether a harness, in a trial or live, is as well as it was."""

from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Any

from dshplay.change.impact import Impact
from dshplay.change.trial import Trial
from dshplay.errors import Problem, Problems
from dshplay.harness.syntax.values import from_json_form, same
from dshplay.profile.stage import Stage
from dshplay.service.keeper_session import RELOAD_WAIT, KeeperSession


def unwell(rows: list[dict[str, Any]]) -> set[str]:
    return {row["id"] for row in rows if row["state"] in ("failed", "pending")}


def pass_trial(staged: Stage, untouched: Stage, session: Path | None) -> None:
    problems = [each for each in Trial(staged, session).problems() if each.rule not in staged.context.accepted]
    if problems and all(each.rule != "boot-failed" for each in problems):
        # A row may fail already, or only for want of its real key.
        known = [] if staged.writes else problems
        if staged.writes and untouched.profile.exists():
            known = Trial(untouched).problems("booting a copy without the change, to compare")
        problems = [each for each in problems if _subject(each) not in map(_subject, known)]
    if problems:
        for problem in problems:
            problem.message = f"in the trial boot, {problem.message}"
        raise Problems(problems)


def _subject(problem: Problem) -> str:
    return problem.message.partition(":")[0]


def check_rows(stage: Stage, rows: list[dict[str, Any]], impact: Impact, unwell_before: set[str] | None) -> None:
    """Refuse rows that the change has made fail.

    `unwell_before` is None when no harness was running, so that only what was changed can be blamed.
    """
    if not unwell(rows) or not stage.harness.find():
        return

    def is_new(row_id: str) -> bool:
        if not impact:
            return False
        if unwell_before is not None:
            return row_id not in unwell_before or impact.rows.get(row_id) is not None
        row = stage.profile.tree().find(row_id)
        return row_id in impact.rows or bool(impact.packages and row and row.layer.path)

    trial = Trial(stage)
    problems = []
    for row in rows:
        for problem in trial.row_problems([row]):
            if is_new(row["id"]) and problem.rule not in stage.context.accepted:
                problems.append(problem)
            else:
                stage.warn(problem.message)
    if problems:
        raise Problems(problems)


def _is_loaded(live: dict[str, Any] | None, wanted: dict[str, Any] | None) -> bool:
    if live is None or wanted is None:
        return live is None and wanted is None
    config = json.loads(json.dumps(live.get("config")), object_hook=from_json_form)
    as_switched = not isinstance(wanted.get("disabled", False), bool) or (live["state"] == "disabled") == wanted.get(
        "disabled", False
    )
    return as_switched and bool(wanted.get("group") or same(config or None, wanted.get("config") or None))


def await_reload(keeper: KeeperSession, impact: Impact) -> bool:
    """Wait until each changed row is as the files say. False if the harness has not picked them up."""
    deadline = time.monotonic() + RELOAD_WAIT
    while time.monotonic() < deadline:
        if keeper.await_ready(1):
            rows = keeper.rows()
            live = {row["id"]: row for row in rows}
            is_still = all(row["state"] != "loading" for row in rows)
            if is_still and all(_is_loaded(live.get(row_id), wanted) for row_id, wanted in impact.rows.items()):
                return True
        time.sleep(0.1)
    return False
