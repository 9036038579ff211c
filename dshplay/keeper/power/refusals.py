"""Why a power action cannot be armed, or has failed."""

from __future__ import annotations

from dshplay.errors import Problem
from dshplay.protocol.words import Word


class Refusal(Word):
    NO_POLICY = "no-policy"
    NOT_ARMED = "not-armed"
    NO_COMMAND = "no-command"
    COMMAND_FAILED = "command-failed"
    NO_POLKIT_RULE = "no-polkit-rule"
    NO_WINDOWS_RIGHT = "no-windows-right"
    NOT_AT_SCREEN = "not-at-screen"
    NO_AUTOMATION = "no-automation"
    UNSUPPORTED = "unsupported"
    BLOCKED = "blocked"
    SYSTEM_REFUSED = "system-refused"


class PowerProblem(Problem):
    """A problem that the page can put into its own words. `subject` is the program concerned, and `said` its output."""

    def __init__(self, kind: Refusal, message: str, fix: str = "", *, subject: str = "", said: str = "") -> None:
        super().__init__(message, fix)
        self.kind, self.subject, self.said = kind, subject, said
