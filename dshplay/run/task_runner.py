"""Running one task of a play: its conditions, its loop, its module, and what is shown and registered."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

from dshplay.change.transaction import Transaction
from dshplay.errors import Problem
from dshplay.language import arguments, loops
from dshplay.language.expressions import Scope, lookup_key
from dshplay.language.facts import Facts, user_name
from dshplay.language.plan import Call, Event, Plan, Task
from dshplay.language.values import NotKnown
from dshplay.profile.stage import Stage
from dshplay.run import module, play_secrets
from dshplay.run.host import Host, Result
from dshplay.run.module import Action, Module

# What a task registers, and what is shown of it.
Outcome = tuple[Result, Event]
# What each run of a task that acts came to, by the task's place and the run's number.
Acted = dict[str, Outcome]
_UNKNOWN = "it depends on a command that check mode does not run"


class _NotRun(dict[str, Any]):
    """The result of an action that check mode has left out."""

    def __missing__(self, key: str) -> Any:
        raise NotKnown


def as_problem(error: Problem | OSError) -> Problem:
    if isinstance(error, Problem):
        return error
    return Problem(
        f"{error.strerror}: {error.filename}" if error.filename else str(error),
        "check the path, its owner and the free space",
    )


class Playing(Protocol):
    """What a task needs of its play."""

    plan: Plan
    stage: Stage
    host: Host
    transaction: Transaction

    def emit(self, event: Event) -> None: ...
    def commit(self) -> None: ...
    def failure(self, task: Task, problem: Problem) -> Outcome: ...


class LastAct(NamedTuple):
    """The part of a task that waits until the play has succeeded."""

    task: Task
    run: Callable[[], Result | None]


def _waits_for_success(instance: Module) -> bool:
    return isinstance(instance, Action) and type(instance).after_success is not Action.after_success


class TaskRunner:
    def __init__(self, play: Playing) -> None:
        self._play, self.plan, self.stage = play, play.plan, play.stage
        self.registered = dict(self.plan.registered)
        self.notified: set[str] = set()
        self.acted: Acted = {}
        self.staged: list[Module] = []  # since the last commit
        self.last_acts: dict[tuple[str, str | None], LastAct] = {}  # by module and user
        self.waiting = [(task, call) for task in reversed(self.plan.tasks) for call in reversed(task.calls)]
        self._runs: Counter[str] = Counter()

    def build(self, cls: type[Module], values: dict[str, Any]) -> Module:
        instance = arguments.build(cls, values)
        for secret in arguments.secrets_in(instance):
            self.stage.secrets.add(secret)
        return instance

    def scope(self, call: Call, **extra: Any) -> Scope:
        def lookup(*args: Any, **options: Any) -> Any:
            found = self.plan.lookups[lookup_key(*args, **options)]
            if isinstance(found, Problem):
                raise found
            return found

        variables = ChainMap(extra, call.variables, self.registered, Facts(self.stage.layout))  # type: ignore[arg-type]
        return Scope(variables, lookup, self.stage.secrets)

    def run(self, task: Task, is_handler: bool = False) -> bool:
        """Run a task and report it. False if the play cannot go on."""
        self._play.emit({"event": "start", "name": task.name, "handler": is_handler})
        outcomes: list[Outcome] = []
        for call in task.calls:
            if not is_handler:
                self.waiting.pop()
            try:
                outcomes += [self._call(task, each) for each in self._expand(task, call)]
            except NotKnown:
                outcomes.append((_NotRun(), {"status": "skipped", "msg": _UNKNOWN}))
            except Problem as problem:
                outcomes.append(self._play.failure(task, problem))
        statuses = {shown["status"] for _, shown in outcomes}
        status = next((each for each in ("failed", "changed", "ok") if each in statuses), "skipped")
        if task.register:
            summary = {"changed": "changed" in statuses, "failed": status == "failed", "skipped": status == "skipped"}
            results = [result for result, _ in outcomes]
            self.registered[task.register] = (
                summary | {"results": results} if task.looped or not results else results[0]
            )
        if status == "changed":
            self.notified.update(task.notify)
        shown = [{"status": each["status"], "msg": "hidden by no_log"} if task.no_log else each for _, each in outcomes]
        status = "ignored" if status == "failed" and task.ignore_errors else status
        self._play.emit(
            {"event": "task", "name": task.name, "module": task.module.name, "status": status, "results": shown}
        )
        return status != "failed"

    def _expand(self, task: Task, call: Call) -> list[Call]:
        if task.host_loop is None or call.skipped:
            return [call]
        scope = self.scope(call)
        if loops.is_ruled_out(scope, call.when):
            return [call._replace(skipped=True)]
        items = loops.items(scope, task.host_loop, task.position)
        return [call._replace(variables=call.variables | {"item": item}) for item in items]

    def _call(self, task: Task, call: Call) -> Outcome:
        item = {"item": call.variables["item"]} if task.looped and "item" in call.variables else {}
        scope = self.scope(call)
        try:
            if call.skipped or not all(map(scope.holds, call.when)):
                result: Result = {"changed": False, "failed": False, "skipped": True}
                shown: Event = {"status": "skipped"}
            else:
                result, shown = self._perform(task, call, scope.render_all(call.args))
        except (Problem, OSError) as error:
            result, shown = self._play.failure(task, as_problem(error))
        result.update(item)
        if item:
            self.stage.secrets.add_named(item)
        return result, shown | item

    def _perform(self, task: Task, call: Call, values: dict[str, Any]) -> Outcome:
        stage = self.stage
        instance = self.build(module.load(task.module), values)
        is_elsewhere = bool(task.become_user) and task.become_user != user_name()
        place = str(task.position)
        self._runs[place] += 1
        earlier = self.acted.get(run := f"{place} {self._runs[place]}")
        acts = not earlier and (is_elsewhere or (isinstance(instance, Action) and instance.needed(self._play.host)))
        if acts and not self.plan.check:
            self._play.commit()
        writes, request, stage.notes = len(stage.writes), stage.request, []
        stands = False
        try:
            if earlier:
                result, shown = earlier
            elif is_elsewhere:
                result, shown, is_undoable = self._run_elsewhere(task, instance, values)
                acts = not is_undoable  # what is undone with the play has to be done again with it
            else:
                result, shown = self._execute(task, instance, acts, writes)
            has_changed = result["changed"]
            if acts and not _waits_for_success(instance):
                self.acted[run] = result, shown
            play_secrets.learn_from_result(values, result, stage.secrets)
            self._judge(task, call, result)
            stands = not result["failed"]
        finally:
            if not stands:
                stage.rewind(writes)
                stage.request = request
        if stands and not (is_elsewhere or isinstance(instance, Action)):
            self.staged.append(instance)
        if stands and _waits_for_success(instance) and not self.plan.check:
            self._note_last_act(task, instance, values, is_elsewhere, has_changed)
        if task.no_log:
            stage.secrets.add(str(result.get("stdout", "")))
        status = "failed" if result["failed"] else "changed" if result["changed"] else "ok"
        details = {
            key: result[key]
            for key in ("msg", "rc", "stdout", "stderr")
            if key in result and (key == "msg" or result["failed"])
        }
        return result, shown | details | {"status": status, "warnings": self.stage.findings.take_warnings()}

    def _run_elsewhere(self, task: Task, instance: Module, values: dict[str, Any]) -> tuple[Result, Event, bool]:
        from dshplay.run import become  # start-up cost

        plan = play_secrets.for_other_user(self.plan, values, self.stage.secrets)
        run = partial(become.run_task, plan, task, values, self._play.emit)
        if self.plan.check or isinstance(instance, Action):  # neither leaves anything to undo
            return run(become.new_token() if _waits_for_success(instance) else None)
        return become.delegate(self._play.transaction, self.plan, str(task.become_user), run)

    def _note_last_act(
        self, task: Task, instance: Module, values: dict[str, Any], is_elsewhere: bool, has_changed: bool
    ) -> None:
        """Of a module's tasks only the last one counts, even where it finds nothing to change."""

        def run() -> Result | None:
            assert isinstance(instance, Action)
            if not is_elsewhere:
                return instance.after_success(self._play.host)
            from dshplay.run import become  # start-up cost

            plan = play_secrets.for_other_user(self.plan, values, self.stage.secrets)
            return become.run_task(plan, task, values, self._play.emit).result

        key = task.module.name, task.become_user if is_elsewhere else None
        self.last_acts.pop(key, None)
        if has_changed:
            self.last_acts[key] = LastAct(task, run)

    def _execute(self, task: Task, instance: Module, acts: bool, writes: int) -> Outcome:
        stage = self.stage
        if isinstance(instance, Action) and (self.plan.check or not acts):
            known = {"changed": acts, "failed": False, "skipped": False}
            return _NotRun(known) if acts else instance.skipped_result() | known, {}
        try:
            result = instance.run(self._play.host) or {}
        except (Problem, OSError):
            raise
        except Exception as error:
            raise module.crash(error, task.module.path, f"the module {task.module.name} failed") from None
        changed = acts or bool(stage.notes) or any(write.shown for write in stage.writes[writes:])
        shown = {}
        if self.plan.diff and changed and not task.no_log:
            from dshplay.stage import diffs  # start-up cost

            lines = [
                line
                for write in diffs.net_changes(stage.writes[writes:])
                for line in diffs.describe(stage, write, stage.secrets)
            ]
            shown["diff"] = "\n".join([*stage.notes, *lines])
        return {"changed": changed, "failed": False, **result}, shown

    def _judge(self, task: Task, call: Call, result: Result) -> None:
        for key, conditions in (("changed", task.changed_when), ("failed", task.failed_when)):
            if conditions:
                scope = self.scope(call, **({task.register: result} if task.register else {}))
                try:
                    result[key] = all(map(scope.holds, conditions))
                except NotKnown:
                    if key == "changed":
                        raise
        if task.failed_when and not result["failed"]:
            result.pop("msg", None)
        if result["failed"]:
            result.setdefault("msg", "`failed_when` holds")
