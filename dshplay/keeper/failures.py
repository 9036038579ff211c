"""Problems as values, from which the page makes a sentence in its reader's language."""

from __future__ import annotations

from typing import TypedDict, cast

from dshplay.errors import Problem, Problems
from dshplay.keeper.power.refusals import PowerProblem
from dshplay.protocol.reports import Mask
from dshplay.protocol.waits import Wait


class WaitValue(TypedDict):
    kind: str
    subject: str
    session: str | None


class Failure(TypedDict, total=False):
    message: str  # with `fix`, in English, for a kind that the page does not know
    fix: str
    kind: str  # a rule's id, a `Refusal`, or "drain-timeout"
    subject: str
    said: str  # another program's own words
    file: str
    line: int
    waits: list[WaitValue]
    action: str  # the power action that has failed


def wait_value(wait: Wait) -> WaitValue:
    return WaitValue(kind=wait.kind.name.lower(), subject=wait.subject, session=wait.session)


def failure_of(problem: Problem) -> Failure:
    """Describe a problem, or the first of several."""
    if isinstance(problem, Problems) and problem.problems:
        return failure_of(problem.problems[0])
    failure = Failure(message=problem.message, fix=problem.fix, kind=problem.rule)
    if isinstance(problem, PowerProblem):
        failure |= Failure(kind=problem.kind.value, subject=problem.subject, said=problem.said)
    if problem.position:
        failure |= Failure(file=problem.position.file, line=problem.position.line)
    return failure


def masked(failure: Failure, mask: Mask) -> Failure:
    return cast(Failure, {key: mask(value) if isinstance(value, str) else value for key, value in failure.items()})
