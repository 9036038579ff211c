"""Runs a playbook in check mode, as on a host that has no home yet. No real home is read or written."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from dshplay.change import precommit
from dshplay.errors import Problem, collected
from dshplay.harness.rulebook import RULES, lenient
from dshplay.language.plan import Event, Plan, Task
from dshplay.playbook.controller import PLACEHOLDER
from dshplay.playbook.project import Rollout
from dshplay.profile.stage import Stage
from dshplay.run.host import Result
from dshplay.run.play import Play

_WRITERS = ("file", "copy", "template", "lineinfile", "set_fact")
# What says nothing of the playbook: only the real host, or a network, could answer.
_NEEDS_THE_HOST = ("no-harness", "unavailable")
# A task that was left out might have brought what these miss.
ABOUT_SOMETHING_MISSING = ("unknown-id", "missing-bundle", "missing-package", "unknown-model", "unknown-preset")


def plans_by_host(rollouts: list[Rollout]) -> dict[str, list[Plan]]:
    plans: dict[str, list[Plan]] = {}
    for rollout in rollouts:
        for target, plan in (pair for batch in rollout.batches for pair in batch):
            plans.setdefault(target.name, []).append(plan)
    return plans


class _Rehearsed(Play):
    """A play that notes each failure and goes on. It is `blind` once the harness or a bundle could not be had."""

    problems: list[Problem]
    blind = False
    is_rehearsal = True

    def failure(self, task: Task, problem: Problem) -> tuple[Result, Event]:
        outcome = super().failure(task, problem)
        if problem.rule in _NEEDS_THE_HOST:
            if not self.blind:
                message = f"rows and bundles were not checked from here on: {problem.message}"
                self.problems.append(Problem(message, problem.fix, task.position, "unchecked"))
            self.blind = True
        elif task.module.name not in _WRITERS:  # they depend on the rest of the host
            if problem.position and not Path(problem.position.file).exists():
                problem.message, problem.position = (
                    f"{Path(problem.position.file).name}: {problem.message}",
                    task.position,
                )
            problem.rule = problem.rule if problem.rule in RULES else "task-failed"
            self.problems.append(lenient(problem, self.blind))
        return outcome

    def commit(self) -> None:
        with collected(self.problems):
            precommit.settle(self.stage)


class Rehearsal:
    def __init__(
        self, plans: list[Plan], cleanup: ExitStack, dsh_bin: Path | None, progress: Callable[[str], None]
    ) -> None:
        self.problems: list[Problem] = []
        self.for_want_of_values: list[Problem] = []  # a secret or a vault's value was only a placeholder
        self.stages: dict[Path, Stage] = {}

        def emit(event: Event) -> None:
            if event["event"] == "progress":
                progress(event["text"])

        previous = None
        for plan in plans:
            play = _Rehearsed(_harmless(plan, dsh_bin), emit, cleanup, previous)
            play.problems, play.blind = [], bool(previous and previous.blind)
            stage = play.stage
            stage.assume_missing(stage.layout.home)
            play.run()
            for problem in play.problems:
                is_guess = f"'{PLACEHOLDER}'" in problem.message
                (self.for_want_of_values if is_guess else self.problems).append(_placed(problem, play, plan))
                if is_guess:
                    progress(f"{problem.position}: not checked, since its value is only known to `apply`")
            previous = play
            self.stages[stage.layout.profile] = stage
            for each in self.stages.values():
                if each is not stage:
                    each.rewind(0)
                    each.continue_from(stage)


def _placed(problem: Problem, play: _Rehearsed, plan: Plan) -> Problem:
    lenient(problem, play.blind and problem.rule in ABOUT_SOMETHING_MISSING)
    at_task(problem, plan, play.stage)
    problem.message, problem.fix = play.stage.secrets.redact([problem.message, problem.fix])
    return problem


def at_task(problem: Problem, plan: Plan, stage: Stage) -> Problem:
    """Move a finding in a file that does not exist to the task that would write it."""
    if (
        problem.position
        and Path(problem.position.file).is_relative_to(stage.layout.home)
        and (tasks := plan.all_tasks())
    ):

        def is_named(task: Task) -> bool:
            return any(
                f"'{call.args[key]}'" in problem.message
                for call in task.calls
                for key in ("id", "name")
                if key in call.args
            )

        problem.position = next(filter(is_named, reversed(tasks)), tasks[0]).position
    return problem


def _harmless(plan: Plan, dsh_bin: Path | None) -> Plan:
    def shapes_the_home(task: Task) -> bool:
        return task.module.source is None and (task.module.name.startswith("dsh_") or task.module.name in _WRITERS)

    def rehearsed(task: Task) -> Task:
        calls = (
            task.calls
            if shapes_the_home(task) and not task.become_user
            else [call._replace(skipped=True) for call in task.calls]
        )
        return task._replace(
            calls=calls, ignore_errors=True, failed_when=[], changed_when=[], retry=None, check_mode=None
        )

    pins_runtime = any(task.module.name == "dsh_runtime" for task in plan.all_tasks())
    harness = None if pins_runtime else str(dsh_bin.absolute()) if dsh_bin else plan.dsh_bin
    return plan.with_tasks(rehearsed)._replace(check=True, dsh_bin=harness)
