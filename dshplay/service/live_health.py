"""The health of the harness that is running, as its companion sees it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

from dshplay.errors import Problem
from dshplay.harness.findings import Finding, Harm, baseline, is_worse
from dshplay.harness.health import diagnose
from dshplay.harness.layout import Layout
from dshplay.service.keeper_client import Client, KeeperGone

# As `checkHealth` in the companion explains them, with the seconds that a command waits for each.
Depth = Literal["start", "glance", "thorough"]
_PATIENCE = {"start": 4, "glance": 7, "thorough": 30}


class Health(NamedTuple):
    findings: list[Finding]
    is_complete: bool = True  # an older keeper or companion tells only of rows


def no_answer(seconds: float) -> Finding:
    cause = f"the harness did not answer the health check within {seconds} s"
    return Finding("unchecked", "harness", cause, "if that lasts, run `dshplay restart --force`", Harm.DEGRADES)


def ask_health(ask: Callable[..., Any], depth: Depth, **more: Any) -> Health:
    """Run the check through a connection to the keeper."""
    try:
        facts = ask("health", depth=depth, **more)
    except KeeperGone:
        raise
    except Problem:
        # The rows do not say whether the harness is a packaged one, which fails some by itself.
        return Health(diagnose({"rows": ask("rows"), "packaged": True}), is_complete=False)
    return Health(diagnose(facts))


def live_health(layout: Layout, depth: Depth) -> Health | None:
    """Run the check if a keeper is there. None if there is none, or its harness is not ready."""
    client = Client.connect(layout)
    if client is None:
        return None
    ask = partial(client.ask, patience=_PATIENCE[depth])
    with client:
        try:
            return ask_health(ask, depth) if ask("await_ready", timeout=0) else None
        except KeeperGone:
            return Health([no_answer(_PATIENCE[depth])], is_complete=False)
        except Problem:
            return None  # it has just ended


def decline_since(layout: Layout, earlier: Health | None) -> list[Finding]:
    """Find what has gone wrong since an earlier check."""
    now = live_health(layout, "thorough")
    if not (earlier and now) or now.is_complete > earlier.is_complete:
        return []
    return [each for each in now.findings if is_worse(each, baseline(earlier.findings))]
