"""Runs a play's steps in order: tasks, blocks, handlers, and those that the controller plans only now."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from dshplay.errors import Problem
from dshplay.language.facts import Facts
from dshplay.language.plan import Block, Call, Emit, Flush, InOtherHome, Later, Planned, Step, Task
from dshplay.language.values import NotKnown
from dshplay.run import play_secrets
from dshplay.run.task_runner import Playing, Stop, TaskRunner
from dshplay.secrets import Secrets


def ask(emit: Emit, question: int, registered: dict[str, Any], facts: Facts) -> Any:
    """Send the controller this host's values, and return what it has planned with them."""
    answer = emit({"event": "ask", "question": question, "registered": registered, "facts": dict(facts)})
    if answer is None:
        raise Problem("this step needs the controller, which has gone", "apply the playbook from outside the harness")
    if isinstance(answer, str):
        raise Problem(answer)
    return answer


class Steps:
    """Walks one play's steps. `validate` overrides how late steps and other homes are run."""

    def __init__(self, play: Playing, tasks: TaskRunner) -> None:
        self._play, self._tasks = play, tasks
        self._handlers = list(play.plan.handlers)
        self._due: set[int] = set()  # the handlers that have been notified
        self._waiting: list[Step] = []  # of the innermost list of steps, the next one last

    def run(self, steps: list[Step], is_handler: bool = False) -> bool:
        """False if a step has failed."""
        outer, self._waiting = self._waiting, steps[::-1]
        try:
            while self._waiting:
                if not self._step(self._waiting.pop(), is_handler):
                    return False
            return True
        finally:
            self._waiting = outer

    def upcoming(self) -> Iterator[tuple[Task, Call]]:
        """The calls that surely come next, if none fails."""
        yield from reversed(self._tasks.waiting)
        for step in reversed(self._waiting):
            if not isinstance(step, Task) or step.check_mode:
                return
            yield from ((step, call) for call in step.calls)

    def _step(self, step: Step, is_handler: bool) -> bool:
        if isinstance(step, Task):
            return self._tasks.run(step, is_handler)
        if isinstance(step, Flush):
            return self._flush(step)
        if isinstance(step, Block):
            return self._block(step, is_handler)
        try:
            if isinstance(step, Later):
                return self.run_later(step, is_handler)
            return self.run_in_other_home(step, is_handler)
        except Problem as problem:
            self._tasks.fail("plan" if isinstance(step, Later) else "home", problem)
            return False

    def run_later(self, step: Later, is_handler: bool) -> bool:
        try:
            steps = self.planned(step)
        except (Problem, NotKnown) as error:
            if self._tasks.skip_if_unknowable("plan", error):
                return True
            raise
        return self.run(steps, is_handler)

    def planned(self, step: Later) -> list[Step]:
        planned: Planned = self._play.ask(step.question)
        self._play.stage.secrets.update(Secrets(planned.secrets, planned.certain_secrets))
        self._handlers += planned.handlers
        return planned.steps

    def run_in_other_home(self, step: InOtherHome, is_handler: bool) -> bool:
        from dshplay.run import other_home  # start-up cost

        if other_home.is_own(self._play, step):
            self._play.add_claims(step.claims)
            return self.run([*step.tasks], is_handler)
        outcome = other_home.run(self._play, step, self._tasks)
        self._play.stage.secrets.update(play_secrets.carried(outcome["registered"]))
        self._tasks.registered |= outcome["registered"]
        self._tasks.notified.update(outcome["notified"])
        return not outcome["failed"]

    def _flush(self, flush: Flush) -> bool:
        """Run the notified handlers in their own order, and then those that they have notified."""
        rounds = 0
        while self._handlers and self._take_notified():
            if (rounds := rounds + 1) > len(self._handlers):
                self._tasks.fail("handlers", Problem("the handlers notify each other without end", "remove a `notify`"))
                return False
            for number, handler in enumerate(self._handlers):
                if number in self._take_notified():
                    self._due.remove(number)
                    if not self.run(flush.earlier_steps.get(number, handler.steps), is_handler=True):
                        return False
        return True

    def _take_notified(self) -> set[int]:
        notified = self._tasks.notified
        self._due.update(number for number, each in enumerate(self._handlers) if notified.intersection(each.names))
        notified.clear()
        return self._due

    def _block(self, block: Block, is_handler: bool) -> bool:
        if block.rescue:
            self._play.commit()  # so that the block is not blamed for what came before it
        succeeds = self._attempt(block.steps, is_handler, commits=bool(block.rescue))
        if not succeeds and block.rescue and self._play.can_go_on:
            self._play.emit({"event": "rescued"})
            succeeds = self._attempt(block.rescue, is_handler, commits=False)
        return self.run(block.always, is_handler) and succeeds

    def _attempt(self, steps: list[Step], is_handler: bool, commits: bool) -> bool:
        try:
            succeeds = self.run(steps, is_handler)
            if commits and self._play.can_go_on:
                self._play.commit()
            return succeeds
        except Stop:
            self._play.drop_failed_commit()
            return False
