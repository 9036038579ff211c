"""Plans a play's blocks, roles and includes for one host, and leaves for later what needs that host's values."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from dshplay.errors import Problem, did_you_mean, located
from dshplay.language import loops
from dshplay.language.plan import (
    FAILURE_NAMES,
    Block,
    Flush,
    Handler,
    InOtherHome,
    Later,
    Planned,
    Step,
    Task,
    walk,
)
from dshplay.language.values import NeedsHost, Templated
from dshplay.playbook.keywords import FOLDERS
from dshplay.playbook.loader import MAX_DEPTH, MAX_TASKS
from dshplay.playbook.sources import BlockSource, Directive, Inherited, RoleSource, Source, TaskSource
from dshplay.playbook.task_planner import TaskPlanner
from dshplay.playbook.variables import Guarded


class StepPlanner(TaskPlanner):
    """Walks a play's sources in order. Each problem is added to `problems`, and the walk goes on."""

    def steps(self, sources: list[Source], problems: list[Problem]) -> list[Step]:
        steps: list[Step] = []
        for step in (step for source in sources for step in self._step(source, problems)):
            last = steps[-1] if steps else None
            if isinstance(step, InOtherHome) and isinstance(last, InOtherHome) and step[:2] == last[:2]:
                last.tasks.extend(step.tasks)
            else:
                steps.append(step)
        return steps

    def _step(self, source: Source, problems: list[Problem]) -> list[Step]:
        if isinstance(source, BlockSource):
            return self._block(source, problems)
        if isinstance(source, RoleSource):
            return self._role(source, problems)
        steps: list[Step] = []
        with self.checking(source.position, problems):
            if self._selects(source):
                steps = self._now_or_later(source, problems)
            else:
                self.claim_unplanned(source)
        return steps

    def _selects(self, source: TaskSource | Directive) -> bool:
        if self.in_handler:
            return True
        if (pattern := self.options.start_at) and not self.state.has_started:
            from fnmatch import fnmatchcase  # start-up cost

            names = self._names(source.name, source.context)
            self.state.has_started = any(name == pattern or fnmatchcase(name, pattern) for name in names)
            if not self.state.has_started:
                return False
        self.state.tags |= (tags := self.tags(source.context))
        return self.options.selects(tags)

    def _block(self, source: BlockSource, problems: list[Problem]) -> list[Step]:
        if not (source.rescue or source.always):
            return self.steps(source.steps, problems)
        outer, self.may_not_run = self.may_not_run, True
        steps = self.steps(source.steps, problems)
        self.register(*FAILURE_NAMES)
        rescue = self.steps(source.rescue, problems)
        self.may_not_run = outer
        return [Block(steps, rescue, self.steps(source.always, problems))]

    def _role(self, source: RoleSource, problems: list[Problem]) -> list[Step]:
        if source.identity in self.roles_run:
            return []
        steps = self.steps(source.steps, problems)
        tasks = (step for step in walk(steps) if isinstance(step, Task | Later))
        if source.identity and any(
            isinstance(each, Later) or not all(call.skipped for call in each.calls) for each in tasks
        ):
            self.roles_run.add(source.identity)
        return steps

    def _now_or_later(self, source: TaskSource | Directive, problems: list[Problem]) -> list[Step]:
        try:
            return self._later(source) if self.state.is_uncertain else self._planned(source, problems)
        except NeedsHost as need:
            self.note_need(need)
            return self._later(source)
        finally:
            self._note_names(source)

    def _planned(self, source: TaskSource | Directive, problems: list[Problem]) -> list[Step]:
        self.controller.search = source.context.search
        action = source.module.name if isinstance(source, TaskSource) else source.word
        self.controller.folder = FOLDERS.get(action, "files")
        return [self.task(source)] if isinstance(source, TaskSource) else self._directive(source, problems)

    def _note_names(self, source: TaskSource | Directive) -> None:
        """Note the variables that a task sets."""
        if isinstance(source, TaskSource):
            self.register(*filter(None, [source.register]), *self.fact_names(source))

    def _later(self, source: TaskSource | Directive) -> list[Step]:
        included = None if self.state.is_uncertain else self.state.included
        self.claim_unplanned(source)
        if isinstance(source, Directive):
            self.state.is_uncertain |= source.word != "meta"  # it may define any variable
        return [Later(self.state.question(partial(self._answer, source, included, self.depth)), source.position)]

    def _answer(self, source: TaskSource | Directive, included: Any, depth: int, values: dict[str, Any]) -> Planned:
        """Plan a late step, now that the host has got there and sent its `values`."""
        problems: list[Problem] = []
        steps: list[Step] = []
        self.learn(values, included)
        self.depth, self.may_not_run = depth, False
        with self.checking(source.position, problems):
            try:
                steps = self._planned(source, problems)
            except NeedsHost:
                message = "a lookup, a path or `hostvars` here depends on this very task's result"
                raise Problem(message, "move it to a task that follows", rule="bad-template") from None
        handlers = self.handlers(problems)
        self.raise_masked(problems)
        secrets = self.secrets_given([steps, handlers])
        return Planned(steps, handlers, frozenset(secrets.values), frozenset(secrets.certain))

    def _directive(self, source: Directive, problems: list[Problem]) -> list[Step]:
        if source.word == "include_vars" and self.may_not_run:
            raise Guarded(())
        scope = self.scope(source.context)
        if source.loop and loops.is_ruled_out(scope, source.context.when, scope.late | source.loop.names):
            return []
        with located(source.position):
            # Every turn is decided before the tasks of the first can set a variable. Only `include_vars` acts at once.
            turns = self._taken_turns(source)
            taken = turns if source.word == "include_vars" else list(turns)
            return [step for turn, args in taken for step in self._carry_out(source, args, turn, problems)]

    def _taken_turns(self, source: Directive) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        """The loop's variables and the rendered arguments, for each turn whose conditions hold."""
        for turn, scope in self.turns(source):
            if all(map(scope.holds, source.context.when)):
                yield turn, scope.render_all(source.args)

    def _carry_out(
        self, source: Directive, args: dict[str, Any], turn: dict[str, Any], problems: list[Problem]
    ) -> list[Step]:
        if source.word == "meta":
            return [self.flush()] if args["action"] == "flush_handlers" else []
        if source.word == "include_vars":
            found = self.controller.variables(args["file"])
            self.secrets.update(self.reader.secrets)
            self.state.included = self.state.included | ({args["name"]: Templated(found)} if "name" in args else found)
            return []
        with self._included():
            included = source.load(args, turn)
            self.count += len(included.steps)
            self.unplanned_handlers += included.handlers
            return self.steps(included.steps, problems)

    @contextmanager
    def _included(self) -> Iterator[None]:
        if self.depth > MAX_DEPTH or self.count > MAX_TASKS:
            message = f"includes nest more than {MAX_DEPTH} deep, or make more than {MAX_TASKS:,} tasks"
            raise Problem(message, "check that no file includes itself without end", rule="too-large")
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1

    def flush(self) -> Flush:
        """A point at which handlers run, which `plan_early_flushes` may fill in."""
        self.flushes.append((flush := Flush({}), self.state.included))
        return flush

    def plan_early_flushes(self) -> None:
        """Handlers are planned last. Plan them again for each flush that comes before an `include_vars`."""
        last = self.state.included
        self.in_handler = self.may_not_run = True
        for flush, included in list(self.flushes):
            for number, source in enumerate(self.planned_handlers if included is not last else ()):
                self.state.included, problems = included, list[Problem]()
                steps = self.steps(source.steps, problems)
                if not problems:  # else it needs those later variables, and is not meant to run here
                    flush.earlier_steps[number] = steps
        self.state.included = last
        self.in_handler = self.may_not_run = False

    def handlers(self, problems: list[Problem]) -> list[Handler]:
        """Plan the handlers that have not been planned yet."""
        handlers: list[Handler] = []
        origins: dict[str, object] = {}
        self.in_handler = self.may_not_run = True
        while self.unplanned_handlers:
            source = self.unplanned_handlers.pop(0)
            self.planned_handlers.append(source)
            names = self._names(source.name, source.context)
            topics = [str(self.scope(source.context).render(each)) for each in source.listen]
            # Of two handlers with one name, the first in a list counts, and that of the last list.
            names = [name for name in names if origins.get(name) is not source.origin]
            origins |= dict.fromkeys(names, source.origin)
            for number, earlier in enumerate(handlers):
                if not {*names}.isdisjoint(earlier.names):
                    kept = tuple(name for name in earlier.names if name not in (*names, *topics))
                    handlers[number] = earlier._replace(names=kept)
            handlers.append(Handler((*names, *topics), self.steps(source.steps, problems)))
            self.handler_names.update(names, topics)
        self.in_handler = self.may_not_run = False
        return handlers

    def _names(self, name: Any, context: Inherited) -> list[str]:
        """The names by which a task or handler can be called: its own, and that with its role's in front."""
        if name is None:
            return []
        title = self.title(self.scope(context), name)
        return [title, f"{context.role} : {title}"] if context.role else [title]

    def check_notified(self, problems: list[Problem]) -> None:
        for name, position in () if self.state.is_uncertain else self.notified.items():
            if name not in self.handler_names:
                fix = did_you_mean(name, self.handler_names, "add it under `handlers`")
                problems.append(Problem(f"there is no handler named '{name}'", fix, position, "bad-playbook"))
