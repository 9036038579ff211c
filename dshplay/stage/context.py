"""What stays the same for one whole run on a host."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from dshplay.language.plan import Claim
from dshplay.secrets import Secrets

Progress = Callable[[str], None]


def silent(_text: str) -> None:
    """Drop a line of progress."""


class RunContext(NamedTuple):
    """The run's settings."""

    dsh_bin: Path | None = None
    check: bool = True  # nothing may be written in the home
    rehearsal: bool = False  # this is not the host that the play is for, so its services say nothing
    accepted: frozenset[str] = frozenset()  # the rules whose errors may stay in the home
    claims: tuple[Claim, ...] = ()  # what the play's tasks manage, also those that a tag leaves out
    progress: Progress = silent


class RunFindings:
    """What a run gathers on its way, shared by all of its views of the host."""

    def __init__(self, cleanup: ExitStack | None = None) -> None:
        self.secrets = Secrets()
        self.warnings: list[str] = []
        self.cleanup = cleanup or ExitStack()

    def take_warnings(self) -> list[str]:
        taken = list(dict.fromkeys(self.warnings))
        self.warnings.clear()
        return taken
