"""What live work stands in the way. Pure functions of the companion's reports."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase

from dshplay.protocol.reports import SessionReport
from dshplay.protocol.scope import Depth, Scope
from dshplay.protocol.waits import Awaited, Wait


def _in_flight(report: SessionReport, ignored: list[str]) -> Iterator[Wait]:
    session = report.session
    if report.unknown:
        yield Wait(Awaited.UNKNOWN_STATE, report.unknown, session)
    yield from (Wait(Awaited.TOOL, name, session) for name in report.tools)
    for job in report.jobs:
        if not any(fnmatchcase(job.command, pattern) for pattern in ignored):
            yield Wait(Awaited.TERMINAL if job.in_terminal else Awaited.JOB, job.shown, session)
    states = {Awaited.ROOM: report.unsaved, Awaited.STREAM: report.streaming, Awaited.COMPACTION: report.compacting}
    yield from (Wait(kind, session=session) for kind, holds in states.items() if holds)


def blockers(reports: Iterable[SessionReport], ignored: list[str]) -> list[Wait]:
    """What a restart would cut. A turn that is held at the gate, or waits for a person, loses nothing."""
    found = []
    for report in reports:
        waits = list(_in_flight(report, ignored))
        if not waits and report.running and not (report.parked or report.asking):
            waits = [Wait(Awaited.STEP, session=report.session)]
        found += waits
    return found


def users(scope: Scope, reports: Iterable[SessionReport], calls: Iterable[Wait], held: Collection[str]) -> list[Wait]:
    """What a reload within `scope` would cut. `calls` are all tool calls, and `held` the sessions that wait for it."""
    kinds = [Awaited.UNKNOWN_STATE]
    kinds += [Awaited.STREAM, Awaited.COMPACTION] if scope.depth >= Depth.STREAMS else []
    kinds += [Awaited.TOOL, Awaited.STEP] if scope.depth >= Depth.TOOL_CALLS else []
    without_jobs = (each._replace(jobs=(), parked=each.parked or each.session in held) for each in reports)
    found = [each for each in blockers(without_jobs, []) if each.kind in kinds]
    return list(dict.fromkeys([*found, *(call for call in calls if call.subject in scope.tools)]))


def unfinished(report: SessionReport, ignored: list[str]) -> list[Wait]:
    """Why a session's task has not ended. The queue of a session that has stopped will not run by itself."""
    states = {
        Awaited.PERSON: report.asking,
        Awaited.TURN: report.running,
        Awaited.GOAL: report.goal,
        Awaited.SUBAGENT: report.parent,
    }
    open_ends = [Wait(kind, session=report.session) for kind, holds in states.items() if holds]
    return [*_in_flight(report, ignored), *open_ends]
