"""What ends a change other than its success or its undo: a run that would wait for itself, or a harness left down."""

from __future__ import annotations

import os
from itertools import takewhile
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.system import processes


class InsideHarness(Exception):
    """This run is an agent's tool call, which a drain would wait for, and a restart would end."""


class Postponed(Exception):
    """The drain has timed out under `on_timeout: later`, so the keeper is to apply the change after `waits`."""

    def __init__(self, waits: list[str]) -> None:
        self.waits = waits
        self.notice = f"not applied yet: the keeper applies this after {'; '.join(waits)}; see `dshplay status`"

    def as_failure(self) -> Problem:
        """For a change that cannot be left to the keeper."""
        return Problem(f"the drain timed out, waiting for {'; '.join(self.waits)}", "run this when that has ended")


class StillDown(Problem):
    """A change has been undone, and the old harness does not start either. The keeper goes on trying."""


def refuse_from_inside(layout: Layout, harness: int) -> None:
    by_variables = "DSH_SESSION_ID" in os.environ and Path(os.environ.get("DSH_HOME", "")) == layout.home
    if by_variables or harness in processes.ancestors(os.getpid()):
        raise InsideHarness


def refuse_from_command(layout: Layout, status: dict[str, Any]) -> None:
    """Refuse to wait for the home's lock if its holder is the play whose `command` has started us."""
    from dshplay.system.locks import holder  # start-up cost

    play, ancestors = holder(layout.state / "lock"), [*processes.ancestors(os.getpid())]
    # A play does not wait for a keeper or a harness that it has started, so what they run can wait for the play.
    services = status["pid"], (status["keeper"] or {}).get("pid")
    if play and play in takewhile(lambda pid: pid not in services, ancestors):
        raise Problem(
            f"this would wait for the play that is changing {layout.home}, and that play is waiting for this command",
            "make it part of the play, with `import_tasks` or the module dsh_restart, or run it afterwards",
        )
