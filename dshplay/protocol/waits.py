"""What a drain or an arm can be waiting for."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class Awaited(Enum):
    """Each value is the text for people, with room for the wait's subject."""

    # In one session.
    TOOL = "the tool call {}"
    JOB = "the background job `{}`"
    TERMINAL = "the terminal command `{}`"
    ROOM = "room on the disk for the work"
    STREAM = "a model stream"
    COMPACTION = "a compaction"
    STEP = "a step"
    PERSON = "an approval or question"
    TURN = "a running turn"
    GOAL = "an armed goal"
    SUBAGENT = "a subagent"
    UNKNOWN_STATE = "work that cannot be paused safely ({})"

    # In the harness as a whole.
    SILENT = "the harness, which does not answer"
    UNKNOWN_PROTOCOL = "the harness, whose companion speaks a protocol that this keeper does not know"
    UNSEEN = "the harness, which cannot be seen"
    RESUME = "work in {} that is about to go on"
    CHANGE = "a change to the harness"

    # Only for an arm.
    OTHER_HARNESS = "another harness ({})"
    UNSEEN_HOME = "the harness in {}, which cannot be seen"
    OTHER_HOME = "{}"  # in the words of that home's keeper
    FIRST_WORK = "work to begin"
    LAST_INSTANT = "work that began in the last instant"


class Wait(NamedTuple):
    kind: Awaited
    subject: str = ""
    session: str | None = None

    @property
    def what(self) -> str:
        """The text without the session."""
        return self.kind.value.format(self.subject)

    def __str__(self) -> str:
        return f"{self.what} in {self.session}" if self.session else self.what


SILENT = Wait(Awaited.SILENT)
UNKNOWN_PROTOCOL = Wait(Awaited.UNKNOWN_PROTOCOL)
