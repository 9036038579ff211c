"""Why a harness has to be stopped or restarted."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class Cause(Enum):
    """Each value is the text for people, with room for the reason's subject."""

    ASKED = "{}"
    PACKAGES = "its packages or plugins change"
    ENV_FILE = ".env changes"
    SERVICE = "its service changes"
    PATCH_FILE = "a patch file changes"
    UNREADABLE = "its files could not be read before"
    SCRIPT = "a plugin's script changes"
    UNSAFE_ROW = "the row '{}' is not known to reload safely"
    HOLDS_WORK = "a reload of the row '{}' would take down plugins that hold the agents' work"
    FOLLOWS_AGENTS = "a reload of the row '{}' would take down a plugin that may follow each agent from its start"
    TAKEOVER = "taking it over"
    JUST_STARTED = "a harness that has only just started"
    NOT_RELOADED = "it did not reload"
    STOP = "a stop"


class Reason(NamedTuple):
    cause: Cause
    subject: str = ""  # the row, or who has asked

    @property
    def is_about_reloading(self) -> bool:
        """Whether a reload would bring the whole change, and only disturb the agents."""
        return self.cause in (Cause.UNSAFE_ROW, Cause.HOLDS_WORK, Cause.FOLLOWS_AGENTS)

    def __str__(self) -> str:
        return self.cause.value.format(self.subject)
