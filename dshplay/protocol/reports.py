"""What the companion reports of each session that has something to say."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

_LONGEST_SHOWN = 80
Mask = Callable[[str], str]


class Job(NamedTuple):
    """An agent's background job, or a command that runs in its terminal."""

    command: str  # for matching only, since it may hold a secret
    shown: str
    in_terminal: bool = False

    @classmethod
    def from_wire(cls, sent: dict[str, Any], mask: Mask) -> Job:
        command = str(sent["label"])
        # Masked first: a secret that has been cut in two is no longer recognised.
        return cls(command, mask(command)[:_LONGEST_SHOWN], sent.get("kind") == "terminal")


class SessionReport(NamedTuple):
    session: str
    parent: str | None = None
    running: bool = False
    parked: bool = False  # held at the gate
    streaming: bool = False
    compacting: bool = False
    asking: bool = False  # it waits for a person
    unsaved: bool = False  # the disk has no room for its record
    tools: tuple[str, ...] = ()
    jobs: tuple[Job, ...] = ()
    queued: int = 0
    goal: str | None = None  # the id of its armed goal
    unknown: str | None = None  # why the companion cannot tell what it is doing
    paused: bool = False  # some of its work waits for a hold to end: at the gate, or for a reload

    @classmethod
    def from_wire(cls, sent: dict[str, Any], mask: Mask) -> SessionReport:
        """Read a report. One that makes no sense is of unknown state, and never idle."""
        try:
            fields: dict[str, Any] = {name: sent[name] for name in cls._fields if name in sent}
            return cls(**fields)._replace(
                running=sent["running"],
                tools=tuple(sent["tools"]),
                jobs=tuple(Job.from_wire(each, mask) for each in sent["jobs"]),
                unknown=mask(str(sent["unknown"])) if sent.get("unknown") else None,
            )
        except (KeyError, TypeError):
            return cls(str(sent.get("session", "a session")), unknown="its report is not understood")
