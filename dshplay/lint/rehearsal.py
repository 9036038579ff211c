"""Runs a playbook in check mode, as on a host that has no home yet. No real home is read or written.

The facts are this machine's. The result of a task that looks at the host, such as `command` or `stat`, is unknown.
"""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from dshplay.change import precommit
from dshplay.errors import Position, Problem, collected
from dshplay.harness.rulebook import RULES, lenient
from dshplay.language.plan import Call, Event, InOtherHome, Later, Plan, Task
from dshplay.language.values import NotKnown
from dshplay.playbook.controller import PLACEHOLDER
from dshplay.playbook.project import Rollout
from dshplay.playbook.variables import HostState
from dshplay.profile.stage import Stage
from dshplay.run import other_home
from dshplay.run.play import Play, home_of, whole_plan
from dshplay.run.steps import Steps
from dshplay.run.task_runner import Outcome, TaskRunner, not_run

# These run, but their failures say nothing of the playbook, since they depend on the rest of the host.
_GENERAL = ("file", "copy", "template", "lineinfile", "set_fact")
_RUNTIME = "dsh_runtime"
# Only the real host, or a network, could answer.
_NEEDS_THE_HOST = ("no-harness", "unavailable")
# Another host's facts might have led to a file that exists, or to a variable that is defined.
_MAY_DIFFER_BY_HOST = ("unreadable-file", "undefined-variable", "bad-template")
# A task that was left out might have brought what these miss.
ABOUT_SOMETHING_MISSING = ("unknown-id", "missing-bundle", "missing-package", "unknown-model", "unknown-preset")


class HostPlans(NamedTuple):
    plans: list[Plan]
    state: HostState  # plans their late steps


def plans_by_host(rollouts: list[Rollout]) -> dict[str, HostPlans]:
    hosts: dict[str, HostPlans] = {}
    for rollout in rollouts:
        for target, plan in (pair for batch in rollout.batches for pair in batch):
            hosts.setdefault(target.name, HostPlans([], rollout.states[target.name])).plans.append(plan)
    return hosts


def _shapes_the_home(task: Task) -> bool:
    return task.module.source is None and task.module.name.startswith("dsh_")


def _unplanned(error: Problem | NotKnown, position: Position) -> list[Problem]:
    """The findings for a late step that could not be planned."""
    if isinstance(error, NotKnown):
        return [Problem("this needs the result of a task that only `apply` runs", "", position, "unchecked")]
    found: list[Problem] = []
    with collected(found, position):
        raise error
    return [
        Problem(f"this depends on the host, and here {each.message}", each.fix, each.position, "unchecked")
        if each.rule in _MAY_DIFFER_BY_HOST
        else each
        for each in found
    ]


class _Tasks(TaskRunner):
    """Goes on after a failure, and runs only the tasks that can do no harm."""

    _play: _Play

    def run(self, task: Task, is_handler: bool = False) -> bool:
        self._play.rehearsal.tasks.append(task)
        patient = task._replace(ignore_errors=True, failed_when=[], changed_when=[], retry=None, check_mode=None)
        return super().run(patient, is_handler)

    def perform(self, task: Task, call: Call, values: dict[str, Any]) -> Outcome:
        is_harmless = _shapes_the_home(task) or (task.module.source is None and task.module.name in _GENERAL)
        if is_harmless and not task.become_user:
            if task.module.name == _RUNTIME:
                self.stage.harness.dsh_bin = None  # the playbook's own release counts, also if it comes late
            return super().perform(task, call, values)
        return not_run({"changed": True, "failed": False}), {"status": "skipped"}

    def unknowable(self, task: Task) -> Outcome:
        if _shapes_the_home(task):
            self._play.left_out(_unplanned(NotKnown(), task.position))
        return super().unknowable(task)


class _Steps(Steps):
    _play: _Play

    def run_later(self, step: Later, is_handler: bool) -> bool:
        try:
            steps = self.planned(step)
        except (Problem, NotKnown) as error:
            self._play.left_out(_unplanned(error, step.position))
            return True
        return self.run(steps, is_handler)

    def run_in_other_home(self, step: InOtherHome, is_handler: bool) -> bool:
        # The rehearsal may have given the play another harness.
        alike = step._replace(home=step.home._replace(dsh_bin=self._play.plan.dsh_bin))
        if other_home.is_own(self._play, alike):
            return super().run_in_other_home(alike, is_handler)
        plan = other_home.plan_of(self._play, step, self._tasks)
        if step.user and (home := plan.home or "~/.dsh").startswith("~/"):
            plan = plan._replace(home=f"/home/{step.user}{home[1:]}")  # that user need not exist here
        self._tasks.registered |= self._play.rehearsal.play(plan)
        return True


class _Play(Play):
    """A play that notes each failure and goes on."""

    is_rehearsal = True

    def __init__(self, plan: Plan, rehearsal: Rehearsal, previous: Play | None) -> None:
        super().__init__(plan, rehearsal.hear, rehearsal.cleanup, previous)
        self.rehearsal = rehearsal
        self.problems: list[Problem] = []
        self.tasks = _Tasks(self)
        self.steps = _Steps(self, self.tasks)
        self.stage.assume_missing(self.stage.layout.home)

    def left_out(self, problems: list[Problem]) -> None:
        self.problems += problems
        self.rehearsal.has_gaps = True

    def failure(self, task: Task, problem: Problem) -> Outcome:
        outcome = super().failure(task, problem)
        if problem.rule in _NEEDS_THE_HOST:
            if not self.rehearsal.is_blind:
                message = f"rows and bundles were not checked from here on: {problem.message}"
                self.left_out([Problem(message, problem.fix, task.position, "unchecked")])
            self.rehearsal.is_blind = True
        elif _shapes_the_home(task):
            if problem.position and not Path(problem.position.file).exists():
                problem.message = f"{Path(problem.position.file).name}: {problem.message}"
                problem.position = task.position
            problem.rule = problem.rule if problem.rule in RULES else "task-failed"
            self.problems.append(lenient(problem, self.rehearsal.is_blind))
        return outcome

    def commit(self) -> None:
        with collected(self.problems):
            precommit.settle(self.stage)


class Rehearsal:
    """One host's plays. `stages` has what they leave, by profile."""

    def __init__(
        self, host: HostPlans, cleanup: ExitStack, dsh_bin: Path | None, progress: Callable[[str], None]
    ) -> None:
        self.problems: list[Problem] = []
        self.for_want_of_values: list[Problem] = []  # a secret or a vault's value was only a placeholder
        self.stages: dict[Path, Stage] = {}
        self.tasks: list[Task] = []  # those that were reached
        self.is_blind = False  # the harness or a bundle could not be had
        self.has_gaps = False  # a task that may shape the home could not be tried
        self.cleanup, self._state, self._dsh_bin, self._progress = cleanup, host.state, dsh_bin, progress
        self._latest: dict[Path, _Play] = {}  # by home
        for plan in host.plans:
            host.state.results = self._play_whole(plan._replace(registered=host.state.results))

    def hear(self, event: Event) -> Any:
        if event["event"] == "progress":
            self._progress(event["text"])
        return self._state.questions[event["question"]](event) if event["event"] == "ask" else None

    def _play_whole(self, plan: Plan) -> dict[str, Any]:
        try:
            whole = whole_plan(plan, self.hear)
        except (Problem, NotKnown) as error:
            assert plan.later
            self.problems += _unplanned(error, plan.later.position)
            self.has_gaps = True
            return plan.registered
        return self.play(whole)

    def play(self, plan: Plan) -> dict[str, Any]:
        """Rehearse one plan, and return what it has registered."""
        dsh_bin = str(self._dsh_bin.absolute()) if self._dsh_bin else plan.dsh_bin
        pins_runtime = any(task.module.name == _RUNTIME for task in plan.all_tasks())
        plan, home = plan._replace(check=True, dsh_bin=None if pins_runtime else dsh_bin), home_of(plan)
        play = self._latest[home] = _Play(plan, self, self._latest.get(home))
        registered: dict[str, Any] = play.run()["registered"]
        for problem in play.problems:
            self._report(problem, play.stage)
        self.stages[play.stage.layout.profile] = play.stage
        for other in self.stages.values():
            if other is not play.stage and other.layout.home == play.stage.layout.home:
                other.rewind(0)
                other.continue_from(play.stage)
        return registered

    def _report(self, problem: Problem, stage: Stage) -> None:
        is_guess = f"'{PLACEHOLDER}'" in problem.message
        lenient(problem, self.has_gaps and problem.rule in ABOUT_SOMETHING_MISSING)
        self.at_task(problem, stage)
        problem.message, problem.fix = stage.secrets.redact([problem.message, problem.fix])
        (self.for_want_of_values if is_guess else self.problems).append(problem)
        if is_guess:
            self._progress(f"{problem.position}: not checked, since its value is only known to `apply`")

    def at_task(self, problem: Problem, stage: Stage) -> Problem:
        """Move a finding in a file that does not exist to the task that would write it."""

        def is_named(task: Task) -> bool:
            names = (call.args[key] for call in task.calls for key in ("id", "name") if key in call.args)
            return any(f"'{name}'" in problem.message for name in names)

        if problem.position and Path(problem.position.file).is_relative_to(stage.layout.home) and self.tasks:
            problem.position = next(filter(is_named, reversed(self.tasks)), self.tasks[0]).position
        return problem
