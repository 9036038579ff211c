"""The hosts of a command that has no playbook."""

from __future__ import annotations

from pathlib import Path

from dshplay.errors import Position, Problem, Problems
from dshplay.playbook.controller import LocalController
from dshplay.playbook.inventory import Inventory
from dshplay.playbook.planner import HostState, Options, Planner, Target
from dshplay.playbook.reading import Reader
from dshplay.playbook.sources import PlaySource


def targets(sources: tuple[str, ...], limit: str, reader: Reader | None = None) -> list[tuple[Target, str | None, str]]:
    """Each with the home and profile that the inventory gives it, as an empty play would see them."""
    reader = reader or Reader()
    hosts = Inventory(reader, sources).select(limit or ("all" if sources else "localhost"))
    if not hosts:
        raise Problem("no host matches", "check -i and -l")
    play = PlaySource("", Path("playbook"), Position(sources[0] if sources else "-i"))
    problems: list[Problem] = []
    found = []
    for host in hosts:
        planner = Planner(play, host, Options({}), LocalController(play.playbook, reader), HostState())
        plan = planner.plan(problems)
        found.append((planner.target(plan), plan.home, plan.profile))
    if problems:
        raise Problems(problems)
    return found
