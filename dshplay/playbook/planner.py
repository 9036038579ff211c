"""Turns one play into the plan for one host."""

import re
from functools import partial
from typing import Any, Literal, NamedTuple

from dshplay.errors import Problem
from dshplay.language.expressions import Scope
from dshplay.language.plan import Flush, Handler, Later, Plan, Step
from dshplay.language.values import NeedsHost
from dshplay.playbook.controller import LocalController
from dshplay.playbook.inventory import SSH_ARGUMENTS, Host
from dshplay.playbook.sources import PlaySource, Setting
from dshplay.playbook.step_planner import StepPlanner
from dshplay.playbook.task_planner import Delegation
from dshplay.playbook.variables import HostState, Options, setting

__all__ = ["HostState", "Options", "Planner", "setting"]

# ssh's options for a connection, by whether they take a value.
_SWITCHES, _TAKES_VALUE = "[46AaCgKkMqTtvXxYy]*", "[BbcDEeFIiJLlmoPpRSw]"


class Connection(NamedTuple):
    """What the inventory tells ssh about a host. The user's ssh config says the rest."""

    host: str
    user: str | None = None
    port: int | None = None
    key_file: str | None = None
    options: tuple[str, ...] = ()
    program: str = "ssh"


class Target(NamedTuple):
    """A host, and how to reach it. `connection` is None for this machine."""

    name: str
    connection: Connection | None
    python: str | None
    become_user: str | None


class Errand(NamedTuple):
    """A plan that the controller runs on one host for another."""

    target: Target
    plan: Plan


class Planner(StepPlanner):
    batch: dict[str, Any] = {}  # the variables that tell of the play's other hosts

    def is_local(self) -> bool:
        kind, scope = Literal["local", "ssh"], self.scope()
        chosen = self.variable(
            scope, "ansible_connection", kind, setting(scope, self.play.settings, "connection", kind)
        )
        return chosen == "local" if chosen else self.host.is_this_machine

    def target(self, plan: Plan) -> Target:
        return Target(self.host.name, None if self.is_local() else self._connection(), plan.python, plan.become_user)

    def _connection(self) -> Connection:
        scope = self.scope()
        host = self.variable(scope, "ansible_host", str | None) or self.host.name
        user = self.variable(scope, "ansible_user", str | None)
        # ssh puts both into a ProxyCommand, which a shell runs.
        for name, text, unfit in (("address", host, r"[\s\\]"), ("user", user or "", r"\\$")):
            if re.search(rf"""^-|[\0-\x1f'"`;&<>|(){{}}]|\$.|{unfit}""", text):
                message = f"{self.host.name}: its {name} has a character that ssh would read as an option or a command"
                raise Problem(message, "check ansible_host and ansible_user", self.play.position, "bad-inventory")
        return Connection(
            host,
            user,
            self.variable(scope, "ansible_port", int | None),
            self.variable(scope, "ansible_ssh_private_key_file", str | None),
            tuple(word for name in SSH_ARGUMENTS if name in scope.variables for word in self._ssh_words(scope, name)),
            self.variable(scope, "ansible_ssh_executable", str, "ssh"),
        )

    def _ssh_words(self, scope: Scope, name: str) -> list[str]:
        import shlex  # start-up cost

        place = self.host.inventory.place_of(name) or self.play.position
        text = setting(scope, {name: Setting(scope.variables[name], place)}, name, str | None) or ""
        if self.secrets_given(text).certain:
            message = f"{name} holds a secret, which others could read on ssh's command line"
            raise Problem(message, "put that option in your ssh config", self.play.position, "bad-inventory")
        try:
            words = shlex.split(text)
        except ValueError:
            raise Problem(f"{name} has a quote that is not closed", "close it", place, "bad-inventory") from None
        rest = iter(words)
        for word in rest:
            # ssh would take a stray word for the host, and so go to another machine.
            is_option = re.fullmatch(rf"-{_SWITCHES}(?:{_TAKES_VALUE}.*)?", word, re.DOTALL) and word != "-"
            lacks_value = re.fullmatch(rf"-{_SWITCHES}{_TAKES_VALUE}", word) and next(rest, None) is None
            if not is_option or lacks_value:
                message = f"{name}: '{self.secrets.redact(word)}' is not a whole option for a connection"
                raise Problem(message, "write options as ssh takes them: -o 'Name=a value'", place, "bad-inventory")
        # A failure is explained by what ssh says, so it is neither silenced nor drowned.
        return [word for word in words if not re.fullmatch("-[qv]+", word)]

    def plan(self, problems: list[Problem]) -> Plan:
        """Plan the play, or else ask for the host's values if they decide the whole of it."""
        state = self.state
        included, had_started = None if state.is_uncertain else state.included, state.has_started
        self.variables |= self.batch
        self.needs_facts = state.is_uncertain
        try:
            self.read_vars_files()
            self.home = self.home_in(self.scope())
        except NeedsHost as need:
            self.note_need(need)
            self.needs_facts = state.is_uncertain = True
        except Problem as problem:
            if not (state.is_uncertain and problem.rule == "undefined-variable"):
                raise
        try:
            self.user = self.become_user(self.scope(), self.play.settings)
        except NeedsHost:
            message = "a play's `become` cannot depend on a fact or a result"
            raise Problem(message, "put it on a block", self.play.position, "bad-playbook") from None
        self.is_offline = self.variable(self.scope(), "dsh_offline", bool, False) and not self.reader.offline
        steps = []
        for section in filter(None, self.play.sections):
            steps += [*self.steps(section, problems), Flush()]
        handlers = self.handlers(problems)
        self.check_notified(problems)
        if not self.needs_facts:
            return self._plan(steps, handlers)
        question = state.question(partial(self._plan_again, included, had_started))
        return self._plan([], [])._replace(later=Later(question, self.play.position))

    def _plan_again(self, included: dict[str, Any] | None, had_started: bool, values: dict[str, Any]) -> Plan:
        again = Planner(self.play, self.host, self.options, self.controller, self.state)
        again.batch, self.state.has_started = self.batch, had_started
        again.learn(values, included)
        problems: list[Problem] = []
        plans = []
        with self.checking(self.play.position, problems):
            plans.append(again.plan(problems))
        self.raise_masked(problems)
        return plans[0]

    def _plan(self, steps: list[Step], handlers: list[Handler]) -> Plan:
        play, scope = self.play, self.scope()
        secrets = self.secrets_given([steps, handlers])
        return Plan(
            self.secrets.redact(self.title(scope, play.name)),
            play.playbook.name,
            str(play.playbook.absolute().parent) if self.is_local() else None,
            *self.home,
            steps,
            handlers,
            tuple(self.claims.get(self.home, ())),
            frozenset(secrets.values),
            self.options.check,
            self.options.diff,
            {},
            self.variable(scope, "ansible_python_interpreter", str),
            self.user,
            frozenset(secrets.certain),
            verbosity=self.options.verbosity,
        )

    def delegate(self, delegation: Delegation, values: dict[str, Any]) -> Errand:
        inventory, playbook = self.host.inventory, self.play.playbook
        host = inventory.hosts.get(delegation.host) or Host(delegation.host, inventory)
        play = PlaySource("", playbook, self.play.position)
        other = Planner(play, host, self.options, LocalController(playbook, self.reader), HostState())
        plan = other.plan([])._replace(tasks=[delegation.task], secrets=delegation.secrets)
        return Errand(other.target(plan), plan._replace(certain_secrets=delegation.certain_secrets, is_errand=True))
