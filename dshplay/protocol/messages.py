"""The calls that the keeper takes, and its answers. On the wire, each is one JSON object on a line."""

from __future__ import annotations

from typing import Any, NamedTuple

from dshplay.errors import Problem
from dshplay.protocol.waits import SILENT, UNKNOWN_PROTOCOL, Awaited, Wait
from dshplay.protocol.words import Word

# The versions of the companion's protocol that the keeper understands. Adding a key or a call needs no new one.
COMPANION_PROTOCOLS = (1,)

# For each session that was dealt with, its `outcome` and `why`.
Resumed = dict[str, dict[str, str]]


class Call(Word):
    """What a command, a play or another home's keeper can ask. The arguments are in keeper/rpc/from_clients.py."""

    STATUS = "status"
    SIGHTING = "sighting"
    URL = "url"
    ROWS = "rows"
    HEALTH = "health"
    CAN_RESTART = "can_restart"
    AWAIT_READY = "await_ready"
    RELOAD = "reload"
    QUIT = "quit"
    REACH = "reach"
    RELOAD_ROWS = "reload_rows"
    WOULD_WAIT_FOR = "would_wait_for"
    PAUSE = "pause"
    DRAIN = "drain"
    RELEASE = "release"
    EXPECT_MANUAL_RESTART = "expect_manual_restart"
    LAUNCH = "launch"
    TERMINATE = "terminate"
    RESTART = "restart"
    RESTART_APPLICATION = "restart_application"
    RESUME = "resume"
    POWER = "power"
    CHECK_ARM = "check_arm"
    TAKE_PLAYS = "take_plays"


# To make one of these twice does no harm. Any other call is made once at most, even if its answer is lost.
_READING = (Call.STATUS, Call.SIGHTING, Call.URL, Call.ROWS, Call.HEALTH, Call.CAN_RESTART, Call.CHECK_ARM)
_RELOADING = (Call.REACH, Call.RELOAD_ROWS, Call.WOULD_WAIT_FOR, Call.PAUSE)
REPEATABLE = frozenset({*_READING, *_RELOADING, Call.AWAIT_READY, Call.RELOAD, Call.DRAIN, Call.EXPECT_MANUAL_RESTART})


def unknown_call(call: str) -> Problem:
    """The answer of a keeper that is older than the call."""
    return Problem(f"the keeper does not know '{call}'", "apply the playbook again, to update it")


class Ability(Word):
    """What the companion may find that it cannot do in a harness. It reports work that this endangers as unknown."""

    DRAIN = "drain"
    RESUME = "resume"
    SUBAGENTS = "subagents"
    JOBS = "jobs"
    ROUTES = "routes"
    URL = "url"
    TOOLS = "tools"


TIMEOUT_FIX = "raise `drain_timeout`, list a job under `ignore_jobs`, set `on_timeout: later`, or use --force"


class Drained(NamedTuple):
    """The end of a drain."""

    cut: list[str]  # the work that it did not wait for
    harness_answers: bool
    postponed_for: list[str] = []  # with `on_timeout: later`, the work that has made it give up for now

    @classmethod
    def from_wire(cls, cut: list[str] | dict[str, list[str]]) -> Drained:
        if isinstance(cut, dict):
            return cls([], harness_answers=True, postponed_for=cut["postponed_for"])
        mute = {str(SILENT), str(UNKNOWN_PROTOCOL)}
        return cls(cut, harness_answers=mute.isdisjoint(cut))


class ArmRequest(NamedTuple):
    """What someone asks of `power arm`. None stands for the policy's default."""

    action: str | None = None
    grace: float | None = None
    session: str | None = None
    even_if_idle: bool = False
    deadline: float | None = None


class Sighting(NamedTuple):
    """The work in one home, as far as a power action cares."""

    unfinished: list[Wait]
    working: bool = False  # the watched work itself is going on
    activity: int | None = None  # counts the reports of work, so that no short burst of it is missed

    def to_wire(self) -> dict[str, Any]:
        return self._asdict() | {"unfinished": [str(each) for each in self.unfinished]}

    @classmethod
    def from_wire(cls, sent: dict[str, Any]) -> Sighting:
        return cls([Wait(Awaited.OTHER_HOME, text) for text in sent["unfinished"]], sent["working"], sent["activity"])
