"""Plans a whole playbook for every host, so that all of it is checked before anything runs."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dshplay.errors import Position, Problem, Problems, collected, did_you_mean, located
from dshplay.harness.syntax.source import Source
from dshplay.language.arguments import Duration
from dshplay.language.expressions import Scope
from dshplay.language.plan import Plan
from dshplay.playbook.controller import LocalController
from dshplay.playbook.inventory import Host, Inventory, UnknownHost
from dshplay.playbook.loader import Loader
from dshplay.playbook.planner import Planner
from dshplay.playbook.planner import Target as Target
from dshplay.playbook.reading import UNOPENED_VAULT, File, Reader, text_value
from dshplay.playbook.sources import Inherited, PlaySource
from dshplay.playbook.variables import HostState, Options, setting


class Rollout(NamedTuple):
    name: str
    batches: list[list[tuple[Target, Plan]]]
    max_fail_percentage: float | None
    soak: float
    states: dict[str, HostState]
    has_run_once: bool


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
    words = re.findall(r"""(?:\{\{.*?\}\}|"[^"]*"|'[^']*'|\S)+""", text)
    if not all(re.match(r"\w+=", word) for word in words):
        words = [text]  # one value with spaces in it
    if not re.match(r"\w+=", text.lstrip()):
        raise Problem("-e takes key=value, @file or a JSON mapping", "write -e name=value", rule="bad-playbook")
    pairs = (word.partition("=") for word in words)
    return [(name.strip(), re.sub(r"""(?s)^(["'])(.*)\1$""", r"\2", value)) for name, _, value in pairs]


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
    search: tuple[Path, ...] = ()  # where every task's files are looked for before the playbook's directory

    def __init__(self, playbook: Path, reader: Reader, inventory: Inventory, options: Options, limit: str = "") -> None:
        self.playbook, self.reader, self.inventory, self.options = playbook, reader, inventory, options
        self.limit = {host.name for host in inventory.select(limit)} if limit else None
        self.states: dict[str, HostState] = {}
        self.plays: list[PlaySource] = []

    def rollouts(self) -> list[Rollout]:
        rollouts, problems = self.examine()
        if problems:
            raise Problems(problems)
        return rollouts

    def examine(self) -> tuple[list[Rollout], list[Problem]]:
        """Every problem, and the plans for the tasks that have none."""
        loader = Loader(self.reader, self.options.extra, self.playbook)
        plays = self.plays = loader.plays(Inherited(search=self.search))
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
        states = self.states.values()
        if self.options.start_at and states and not any(state.has_started for state in states):
            raise Problem(
                f"no task is called '{self.options.start_at}'", "--list-tasks shows them", rule="bad-playbook"
            )
        known = {"all", "always", "never", "tagged", "untagged"}.union(*(state.tags for state in states))
        written = (file.text for file in self.reader.files.values())
        if self.options.tags or self.options.skip_tags:
            # A tag may also be in a play that has no host, or in a file that is not included this time.
            for text in written:
                if re.search(r"\binclude_(?:tasks|role)\b", text):
                    known |= self.options.tags | self.options.skip_tags
                known.update(
                    word
                    for line in re.findall(r"\btags:.*(?:\n\s*- [\w.-]+$)*", text, re.M)
                    for word in re.findall(r"[\w.-]+", line[5:])
                )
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

    def state(self, host: str) -> HostState:
        return self.states.get(host) or self.states.setdefault(host, HostState(self.states))

    def _plan(
        self, play: PlaySource, host: Host, batch: dict[str, Any], controller: LocalController, problems: list[Problem]
    ) -> tuple[Target, Plan]:
        state = self.state(host.name)
        before = set(state.registered), state.included, state.is_uncertain, state.has_started

        def planned() -> tuple[Planner, Plan]:
            planner = Planner(play, host, self.options, controller, state)
            planner.batch = batch
            return planner, planner.plan(problems)

        planner, plan = planned()
        if planner.learned_late and not problems:
            # An earlier task may have made something of that secret.
            state.registered, state.included, state.is_uncertain, state.has_started = before
            planner, plan = planned()
        return planner.target(plan), plan

    def _mentions(self, word: str) -> bool:
        return any(word in file.text for file in self.reader.files.values())

    def _play_scope(self, play: PlaySource) -> Scope:
        """The variables that no host has a part in."""
        controller = LocalController(play.playbook, self.reader)
        variables = {"groups": self.inventory.members(), **play.role_defaults, **play.variables}
        variables["playbook_dir"] = str(play.playbook.absolute().parent)
        for each in play.vars_files:
            with suppress(Problem):  # it may be a host's own file
                variables |= controller.variables(
                    Scope(variables | self.options.extra, controller.lookup).render(each.value)
                )
        return Scope(variables | play.role_variables | self.options.extra, controller.lookup)

    def _rollout(self, play: PlaySource, problems: list[Problem]) -> Rollout:
        scope = self._play_scope(play)
        sizes = setting(scope, play.settings, "serial", list[str], [])
        if not all(re.fullmatch(r"\d+|\d+(?:\.\d+)?%", size) for size in sizes):
            raise Problem(
                "`serial` takes numbers and percentages",
                'write [1, "25%"]',
                play.settings["serial"].position,
                "bad-playbook",
            )
        tolerated = setting(scope, play.settings, "max_fail_percentage", float)
        soak = setting(scope, play.settings, "soak", Duration, 0)
        setting(scope, play.settings, "gather_facts", bool)
        planned = []
        hosts = self._hosts(play, scope)
        names = [host.name for host in hosts]
        batch_of = {name: batch for batch in _batches(names, sizes) for name in batch}
        for host in hosts:
            batch = {"ansible_play_hosts_all": names, "ansible_play_batch": batch_of[host.name]}
            found: list[Problem] = []
            controller = LocalController(play.playbook, self.reader)
            with collected(found, play.position):
                planned.append(self._plan(play, host, batch, controller, found))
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
        # A step that is planned later may have it too, which only the text of the files can tell.
        has_run_once = len(planned) > 1 and any(
            any(task.run_once for task in plan.all_tasks()) or (plan.has_late_steps() and self._mentions("run_once"))
            for _, plan in planned
        )
        return Rollout(
            planned[0][1].name if planned else str(play.name),
            _batches(planned, sizes),
            tolerated,
            soak,
            self.states,
            has_run_once,
        )
