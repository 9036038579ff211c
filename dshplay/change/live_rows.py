"""Asking the live harness about its rows: what a change of them would reach, and whether it has loaded them."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from dshplay.change.impact import Impact
from dshplay.change.reach import Reach
from dshplay.errors import Problem
from dshplay.harness.syntax.values import from_json_form, same
from dshplay.protocol.messages import Call
from dshplay.service.keeper_session import RELOAD_WAIT, KeeperSession


def ask_reach(ask: Callable[..., Any], rows: list[Any]) -> dict[str, Reach] | None:
    """None where the harness, or an older keeper or companion, cannot say."""
    try:
        return {row: Reach(**facts) for row, facts in ask(Call.REACH, rows=rows).items()}
    except (Problem, TypeError):
        return None


def reload(keeper: KeeperSession, impact: Impact, is_alive: Callable[[], bool]) -> bool:
    """Have the harness load the changed rows. False if it has not picked them up."""
    refused: dict[str, str] = {}
    with suppress(Problem):  # then its own watcher gets there a little later
        refused = keeper.ask(Call.RELOAD_ROWS, rows=list(impact.rows))
    for row, why in refused.items():
        raise Problem(f"the harness has refused the new config of '{row}': {why}", "correct it", rule="row-failed")
    deadline = time.monotonic() + RELOAD_WAIT
    while is_alive() and time.monotonic() < deadline:
        if keeper.await_ready(1) and _are_loaded(keeper.rows(), impact):
            return True
        time.sleep(0.1)
    return False


def _are_loaded(rows: list[dict[str, Any]], impact: Impact) -> bool:
    live = {row["id"]: row for row in rows}
    is_still = all(row["state"] != "loading" for row in rows)
    return is_still and all(_is_loaded(live.get(row_id), wanted) for row_id, wanted in impact.rows.items())


def _is_loaded(live: dict[str, Any] | None, wanted: dict[str, Any] | None) -> bool:
    if live is None or wanted is None:
        return live is None and wanted is None
    disabled = wanted.get("disabled", False)
    if isinstance(disabled, bool) and disabled != (live["state"] == "disabled"):
        return False
    config = json.loads(json.dumps(live.get("config")), object_hook=from_json_form)
    return bool(wanted.get("group") or same(config or None, wanted.get("config") or None))
