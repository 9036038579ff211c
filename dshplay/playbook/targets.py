"""The hosts of a command that has no playbook."""

from collections.abc import Callable
from pathlib import Path

from dshplay.errors import Position, Problem, Problems
from dshplay.language.plan import Plan
from dshplay.playbook.controller import LocalController
from dshplay.playbook.inventory import Inventory
from dshplay.playbook.planner import HostState, Options, Planner, Target
from dshplay.playbook.reading import Reader
from dshplay.playbook.sources import PlaySource


def _with_user_directory(plan_again: Callable[..., Plan]) -> Plan:
    """Plan a home that is named by a fact. Such a command asks for none, but a host takes `~` for the usual one."""
    facts = {"user_dir": "~", "env": {"HOME": "~"}}
    named = {f"ansible_{name}": value for name, value in facts.items()}
    try:
        return plan_again({"registered": {}, "facts": named | {"ansible_facts": facts}})
    except Problem:
        message = "the inventory's dsh_home or dsh_profile depends on a fact, which only `apply` asks for"
        raise Problem(message, "pass --home, and --profile if it is not web", rule="bad-inventory") from None


def targets(
    sources: tuple[str, ...], limit: str, reader: Reader | None = None, needs_home: bool = True
) -> list[tuple[Target, str | None, str]]:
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
        target = planner.target(plan)
        if plan.later and needs_home:
            plan = _with_user_directory(planner.state.questions[plan.later.question])
        found.append((target, plan.home, plan.profile))
    if problems:
        raise Problems(problems)
    return found
