"""The two ways in which a change ends other than by succeeding or being undone."""

from __future__ import annotations

import os
from pathlib import Path

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.system import processes


class InsideHarness(Exception):
    """This run is an agent's tool call, which a drain would wait for, and a restart would end."""


class StillDown(Problem):
    """A change has been undone, and the old harness does not start either. The keeper goes on trying."""


def refuse_from_inside(layout: Layout, harness: int) -> None:
    by_variables = "DSH_SESSION_ID" in os.environ and Path(os.environ.get("DSH_HOME", "")) == layout.home
    if by_variables or harness in processes.ancestors(os.getpid()):
        raise InsideHarness
