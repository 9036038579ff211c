"""Turns one play into the plan for one host."""

from functools import partial
from typing import Any, NamedTuple

from dshplay.errors import Problem
from dshplay.language.plan import Handler, Later, Plan, Step
from dshplay.language.values import NeedsHost
from dshplay.playbook.controller import LocalController
from dshplay.playbook.inventory import Connection, Host
from dshplay.playbook.sources import PlaySource
from dshplay.playbook.step_planner import StepPlanner
from dshplay.playbook.task_planner import Delegation
from dshplay.playbook.variables import HostState, Options

__all__ = ["Connection", "Errand", "HostState", "Options", "Planner", "Target"]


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
    """Plans one play for one host. It is built in layers: variables, then one task, then steps, then the play."""

    batch: dict[str, Any] = {}  # the variables that tell of the play's other hosts

    def target(self, plan: Plan) -> Target:
        connection = None
        if not self.is_local():
            from dshplay.playbook.connection import connection_to  # start-up cost

            # In a check without an inventory, the play's pattern stands for its hosts. It is no address.
            is_pattern = self.reader.offline and self.host.name not in self.host.inventory.hosts
            connection = Connection(self.host.name) if is_pattern else connection_to(self)
        return Target(self.host.name, connection, plan.python, plan.become_user)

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
            steps += [*self.steps(section, problems), self.flush()]
        handlers = self.handlers(problems)
        self.plan_early_flushes()
        self.check_notified(problems)
        if not self.needs_facts:
            return self._plan(steps, handlers)
        question = state.question(partial(self._plan_again, included, had_started))
        return self._plan([], [])._replace(later=Later(question, self.play.position))

    def _plan_again(self, included: dict[str, Any] | None, had_started: bool, values: dict[str, Any]) -> Plan:
        """Plan the whole play anew, with the values that the host has sent."""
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
