"""The host's side of `dshplay status`: the process, whether an agent could work in it, and the last change."""

from __future__ import annotations

from typing import Any

from dshplay.change.undo import history
from dshplay.errors import Problem
from dshplay.harness.findings import Finding, Harm
from dshplay.harness.layout import Layout
from dshplay.protocol.alerts import outbox_file
from dshplay.protocol.troubles import troubles_in
from dshplay.run.health_report import masked
from dshplay.service.live_health import live_health
from dshplay.service.status import report
from dshplay.system import disk

_ONLY_ROWS = Finding(
    "unchecked",
    "harness",
    "only the rows were checked, since an older dshplay started this harness or its keeper",
    "apply the playbook again",
)


def describe_status(layout: Layout) -> dict[str, Any]:
    known = report(layout)
    health = live_health(layout, "glance") if known["state"] == "online" and known["keeper"] else None
    findings = masked(layout, health.findings) if health and health.findings else []
    if any(each.harm > Harm.MINOR for each in findings):
        known["state"] = "degraded"
    elif health and not health.is_complete:
        findings.append(_ONLY_ROWS)
    listed = [
        {"rule": each.rule, "cause": each.cause, "fix": each.fix, "degrades": each.harm > Harm.MINOR}
        for each in findings
    ]
    troubles = [str(each) for each in troubles_in(known)]
    known["alerts"] = _undelivered_alerts(layout)
    return known | {"findings": listed, "last_change": _last_change(layout), "troubles": troubles, "well": not troubles}


def _undelivered_alerts(layout: Layout) -> dict[str, Any]:
    try:
        outbox = disk.read_state(outbox_file(layout))
    except Problem as problem:
        return {"waiting": 0, "error": problem.message}
    return {"waiting": len(outbox.get("waiting", ())), "error": outbox.get("error")}


def _last_change(layout: Layout) -> dict[str, Any] | None:
    for number, log in reversed(history.entries(layout).items()):
        if log:
            return {"id": number, **{key: log.record.get(key) for key in ("time", "play", "playbook")}}
    return None
