"""The keeper's status, in the form that it has on the wire and in `status --json`."""

from __future__ import annotations

import time
from typing import Literal, TypedDict

HarnessState = Literal["online", "restarting", "offline"]
PowerState = Literal["off", "waiting", "counting", "failed"]


class SessionStatus(TypedDict):
    session: str
    parent: str | None
    goal: str | None
    queued: int
    doing: list[str]


class Upcoming(TypedDict):
    time: float
    action: str


class ScheduledTask(TypedDict):
    time: float
    title: str
    session: str


def missed_text(task: ScheduledTask) -> str:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(task["time"]))
    return f"the scheduled task `{task['title']}` of {task['session']} is missed if the machine is down at {when}"


class PowerStatus(TypedDict, total=False):
    state: PowerState
    detail: str
    acting: str | None  # the action while it is prepared, then "done" until the agents are let go
    keeping_awake: bool
    next: Upcoming | None

    # Only while there is an arm.
    action: str
    grace: float
    session: str | None
    seconds_left: float | None
    asked: str
    misses: list[ScheduledTask]  # the harnesses' own tasks that would not run on time, soonest first


class LastRestart(TypedDict, total=False):
    time: float
    why: str
    error: str


class Undone(TypedDict, total=False):
    """A change that the keeper has rolled back, or with `error` has tried to, because it started a crash loop."""

    time: float
    change: int  # its number in the history
    error: str


class Later(TypedDict):
    """The change that `on_timeout: later` has left with the keeper."""

    what: str
    time: float
    waits_for: list[str]
    error: str | None


class KeeperProcess(TypedDict):
    pid: int
    code: str
    manager: str


class KeeperStatus(TypedDict):
    state: HarnessState
    pid: int | None
    boot_id: str | None
    ready: bool
    cannot: dict[str, str]  # each ability that the companion lacks in this harness, and why
    sessions: list[SessionStatus]
    waiting_for: list[str]  # while a drain is under way
    pending: list[str]  # the sessions that are about to be resumed
    held: dict[str, str]  # the sessions that wait for `dshplay resume`, and why
    power: PowerStatus
    last_restart: LastRestart | None
    restart_needed: str | None  # why a person has to restart the application
    crash_loop: bool  # nothing starts the harness again
    undone: Undone | None
    later: Later | None
    keeper: KeeperProcess
