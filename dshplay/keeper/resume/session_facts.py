"""What a session's log says now: the companion's answer to `inspect`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple


class Turn(NamedTuple):
    number: int
    end: str | None  # the harness's word for how it ended; None while it has not
    stopped_by_person: bool = False


@dataclass(frozen=True)
class Goal:
    id: str
    revision: int
    phase: str
    is_armed: bool = False
    is_inherited: bool = False  # from the session of which this one is a fork
    has_rounds_left: bool = True
    changed_at: float = 0

    @classmethod
    def from_wire(cls, sent: dict[str, Any]) -> Goal:
        return cls(
            sent["id"],
            sent["revision"],
            sent["phase"],
            is_armed=sent["activation"] == "armed",
            is_inherited=sent["inherited"],
            has_rounds_left=sent["roundsStarted"] < sent["maxGoalRounds"],
            changed_at=sent["changedAt"],
        )


@dataclass(frozen=True)
class SessionFacts:
    is_running: bool = False
    cwd: str | None = None
    logged: frozenset[str] = frozenset()  # of the message ids that were asked about
    turns: tuple[Turn, ...] = ()  # the last few, newest last
    last_active: float = 0
    goal: Goal | None = None

    @classmethod
    def from_wire(cls, sent: dict[str, Any]) -> SessionFacts | None:
        """None if there is no such session, or it has been archived."""
        if sent.get("gone"):
            return None
        return cls(
            sent["running"],
            sent.get("cwd"),
            frozenset(sent["logged"]),
            tuple(Turn(each["turn"], each["end"], each["byPerson"]) for each in sent["turns"]),
            sent["lastActive"],
            Goal.from_wire(sent["goal"]) if sent["goal"] else None,
        )

    @property
    def last_turn(self) -> Turn | None:
        return self.turns[-1] if self.turns else None

    @property
    def truncations_in_a_row(self) -> int:
        count = 0
        for turn in reversed(self.turns):
            if turn.end == "max-tokens":
                count += 1
            elif turn.end is not None:
                break
        return count
