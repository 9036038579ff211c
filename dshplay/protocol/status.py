"""The keeper's status, in the form that it has on the wire and in `status --json`."""

from __future__ import annotations

from typing import Literal, TypedDict

HarnessState = Literal["online", "restarting", "offline"]


class SessionStatus(TypedDict):
    session: str
    parent: str | None
    goal: str | None
    queued: int
    doing: list[str]


class Upcoming(TypedDict):
    time: float
    action: str


class PowerStatus(TypedDict, total=False):
    state: Literal["off", "waiting", "counting", "failed"]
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


class LastRestart(TypedDict, total=False):
    time: float
    why: str
    error: str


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
    crash_loop: bool
    keeper: KeeperProcess
