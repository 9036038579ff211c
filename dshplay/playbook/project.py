"""Plans a whole playbook for every host, so that all of it is checked before anything runs."""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import Any, NamedTuple

from dshplay.errors import Position, Problem, Problems, collected, did_you_mean, located
from dshplay.harness.syntax.source import Source
from dshplay.language.arguments import Duration
from dshplay.language.expressions import Scope
from dshplay.language.plan import Plan
from dshplay.playbook.controller import LocalController
from dshplay.playbook.inventory import Host, Inventory, UnknownHost
from dshplay.playbook.loader import Loader, PlaySource
from dshplay.playbook.planner import Options, Planner, setting
from dshplay.playbook.reading import UNOPENED_VAULT, File, Reader, text_value


class Target(NamedTuple):
    """A host, and how to reach it. `connection` is None for this machine."""

    name: str
    connection: dict[str, Any] | None
    python: str | None
    become_user: str | None


class Rollout(NamedTuple):
    name: str
    batches: list[list[tuple[Target, Plan]]]
    max_fail_percentage: float
    soak: float


def target_of(planner: Planner, plan: Plan) -> Target:
    connection = None if planner.is_local() else planner.connection()
    return Target(planner.host.name, connection, plan.python, plan.become_user)


def extra_variables(reader: Reader, given: tuple[str, ...]) -> dict[str, Any]:
    """Each -e is `key=value ...`, `@file`, or a YAML or JSON mapping."""
    variables: dict[str, Any] = {}
    for each in given:
        if each.startswith("@"):
            variables |= reader.variables(Path(each[1:]).expanduser())
        elif each.lstrip().startswith("{"):
            file = File(Source("-e", each.encode(errors="surrogateescape"), private=True), reader, "bad-playbook")
            if "!!js" in re.sub(r""""(?:[^"\\]|\\.)*"|'[^']*'""", "", each):
                raise Problem("-e cannot pass `!!js`", "write it in the playbook", rule="bad-playbook")
            variables |= file.variables(file.root, "-e")
        else:
            variables |= {name: text_value(value, Position("-e")) for name, value in _assignments(each)}
    return variables


def _assignments(text: str) -> list[tuple[str, str]]:
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        words = list(lexer)
    except ValueError:
        words = [text]
    if not all(re.match(r"\w+=", word) for word in words):
        words = [text]  # one value with spaces in it
    if not re.match(r"\w+=", text.lstrip()):
        raise Problem("-e takes key=value, @file or a JSON mapping", "write -e name=value", rule="bad-playbook")
    return [(name.strip(), value) for name, _, value in (word.partition("=") for word in words)]


def _batches(hosts: list[Any], sizes: list[str]) -> list[list[Any]]:
    batches: list[list[Any]] = []
    rest = hosts
    while rest:
        size = sizes[min(len(batches), len(sizes) - 1)] if sizes else "0"
        count = max(1, int(len(hosts) * float(size[:-1]) / 100)) if size.endswith("%") else int(size) or len(rest)
        batches.append(rest[:count])
        rest = rest[count:]
    return batches


class Project:
    def __init__(self, playbook: Path, reader: Reader, inventory: Inventory, options: Options, limit: str = "") -> None:
        self.playbook, self.reader, self.inventory, self.options = playbook, reader, inventory, options
        self.limit = {host.name for host in inventory.select(limit)} if limit else None
        self._registered: dict[str, set[str]] = {}

    def rollouts(self) -> list[Rollout]:
        rollouts, problems = self.examine()
        if problems:
            raise Problems(problems)
        return rollouts

    def examine(self) -> tuple[list[Rollout], list[Problem]]:
        """Every problem, and the plans for the tasks that have none."""
        loader = Loader(self.reader, self.options.extra)
        plays = loader.plays(self.playbook)
        problems, rollouts = loader.problems, []
        # With a task missing, what it registers or handles would be reported as missing too.
        follow_on = ("undefined-variable", "bad-playbook") if problems else ()
        found: list[Problem] = []
        for play in plays:
            with collected(found, play.position):
                rollouts.append(self._rollout(play, found))
        problems += [problem for problem in found if problem.rule not in follow_on]
        if not problems:
            self._check_selection(plays, rollouts)
        return rollouts, sorted(problems, key=lambda problem: (problem.position or Position(""))[:3])

    def _check_selection(self, plays: list[PlaySource], rollouts: list[Rollout]) -> None:
        known = {"all", "always", "never"}.union(*(task.context.tags for play in plays for task in play.tasks))
        for tag in sorted((self.options.tags | self.options.skip_tags) - known):
            raise Problem(f"no task has the tag '{tag}'", did_you_mean(tag, known), rule="bad-playbook")
        if not any(rollout.batches for rollout in rollouts):
            fix = "check -l" if self.limit is not None else "name an inventory with -i, or write `hosts: localhost`"
            raise Problem("no host matches", fix, plays[0].settings["hosts"].position, "bad-inventory")

    def _hosts(self, play: PlaySource, scope: Scope) -> list[Host]:
        pattern = ",".join(setting(scope, play.settings, "hosts", list[str]))
        stand_in = self.reader.offline and not self.inventory.hosts
        try:
            with located(play.settings["hosts"].position):
                hosts = self.inventory.select(pattern)
        except UnknownHost:
            if not stand_in:
                raise
            hosts = []
        if stand_in and not hosts:
            return [Host(pattern, self.inventory)]
        return [host for host in hosts if self.limit is None or host.name in self.limit]

    def _plan(
        self, play: PlaySource, host: Host, controller: LocalController, problems: list[Problem]
    ) -> tuple[Target, Plan]:
        registered = self._registered.setdefault(host.name, set())
        by_earlier_plays = set(registered)
        planner = Planner(play, host, self.options, controller, registered)
        plan = planner.plan(problems)
        if planner.learned_late and not problems:
            # An earlier task may have made something of that secret.
            planner = Planner(play, host, self.options, controller, by_earlier_plays)
            plan = planner.plan(problems)
        return target_of(planner, plan), plan

    def _rollout(self, play: PlaySource, problems: list[Problem]) -> Rollout:
        scope = Scope(play.variables | self.options.extra, LocalController(play.playbook, self.reader).lookup)
        sizes = setting(scope, play.settings, "serial", list[str], [])
        if not all(re.fullmatch(r"\d+|\d+(?:\.\d+)?%", size) for size in sizes):
            raise Problem(
                "`serial` takes numbers and percentages",
                'write [1, "25%"]',
                play.settings["serial"].position,
                "bad-playbook",
            )
        tolerated = setting(scope, play.settings, "max_fail_percentage", float, 0)
        soak = setting(scope, play.settings, "soak", Duration, 0)
        setting(scope, play.settings, "gather_facts", bool)
        planned = []
        for host in self._hosts(play, scope):
            found: list[Problem] = []
            controller = LocalController(play.playbook, self.reader)
            with collected(found, play.position):
                planned.append(self._plan(play, host, controller, found))
            may_be_elsewhere = (
                self.reader.offline and host.name not in self.inventory.hosts and not host.is_this_machine
            )
            for problem in found:
                is_undefined = problem.rule == "undefined-variable"
                controller.mask(problem)
                if self.reader.unchecked_vaults and (is_undefined or problem.rule == UNOPENED_VAULT):
                    message = f"this needs a value from a vault, and was not checked: {problem.message}"
                    self.reader.skip(message, problem.position, "pass it with -e", UNOPENED_VAULT)
                elif may_be_elsewhere and is_undefined:
                    self.reader.skip(
                        f"{problem.message}, unless an inventory or a vault sets it", problem.position, "pass -i or -e"
                    )
                else:
                    problems.append(problem)
        return Rollout(planned[0][1].name if planned else str(play.name), _batches(planned, sizes), tolerated, soak)
