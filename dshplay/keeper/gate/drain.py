"""What live work stands in the way. Pure functions of the companion's reports."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

Report = dict[str, Any]


def _jobs(report: Report, ignored: list[str]) -> Iterator[str]:
    for job in report["jobs"]:
        if not any(fnmatchcase(str(job["label"]), pattern) for pattern in ignored):
            yield f"the background job `{str(job['label'])[:80]}`"


def _in_flight(report: Report, ignored: list[str]) -> Iterator[str]:
    yield from (f"the tool call {name}" for name in report["tools"])
    yield from _jobs(report, ignored)
    if report.get("unsaved"):
        yield "room on the disk for the work"
    if report["streaming"]:
        yield "a model stream"
    if report["compacting"]:
        yield "a compaction"


def blockers(reports: Iterable[Report], ignored: list[str]) -> list[str]:
    """What a restart would cut. A turn that is held at the gate, or waits for a person, loses nothing."""
    found = []
    for report in reports:
        reasons = list(_in_flight(report, ignored))
        if not reasons and report["running"] and not (report["parked"] or report["asking"]):
            reasons = ["a step"]
        found += [f"{reason} in {report['session']}" for reason in reasons]
    return found


def unfinished(report: Report, ignored: list[str]) -> list[str]:
    """Why a session's task has not ended. The queue of a session that has stopped will not run by itself."""
    states = {
        "an approval or question": report["asking"],
        "a running turn": report["running"],
        "an armed goal": report["goal"],
        "a subagent": report["parent"],
    }
    return [*_in_flight(report, ignored), *(what for what, holds in states.items() if holds)]
