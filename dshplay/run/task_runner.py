"""Running one task of a play: its conditions, its loop, its module, and what is shown and registered."""

import re
import time
from collections import ChainMap, Counter
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple, Protocol

from dshplay.change.transaction import Transaction
from dshplay.errors import Problem
from dshplay.language import arguments, loops
from dshplay.language.expressions import Scope, lookup_key
from dshplay.language.facts import Facts, user_name
from dshplay.language.plan import FAILURE_NAMES, SET_FACT, SHARED, Call, Claim, Event, Plan, Task
from dshplay.language.values import NotKnown, Undefined, as_tested
from dshplay.profile.stage import Stage
from dshplay.run import module, play_secrets
from dshplay.run.host import Host, Result
from dshplay.run.module import Action, Module
from dshplay.secrets import mask_shapes

# What a task registers, and what is shown of it.
Outcome = tuple[Result, Event]
# What each run of a task that acts came to, by the task's place and the run's number.
Acted = dict[str, Outcome]
_NOT_RUN = "not run"
_UNKNOWN = "it depends on a command that check mode does not run"


class _NotRun(dict[str, Any]):
    """The result of an action that check mode has left out."""

    def __missing__(self, key: str) -> Any:
        raise NotKnown


def not_run(known: Result) -> Result:
    """A result of which any other key is unknown."""
    return _NotRun(known | {_NOT_RUN: True})


def _revived(value: Any) -> Any:
    """A registered result as it was before it crossed the wire."""
    if isinstance(value, dict) and isinstance(value.get("results"), list):
        return value | {"results": [*map(_revived, value["results"])]}
    return _NotRun(value) if isinstance(value, dict) and _NOT_RUN in value else value


def _loop_result(results: list[Result], status: str) -> Result:
    summary = {"failed": "One or more items failed", "skipped": "All items skipped"}.get(status, "All items completed")
    whole = {"changed": any(each.get("changed") for each in results), "skipped": status == "skipped", "msg": summary}
    return whole | {"results": results, "failed": status == "failed"}


class Stop(Exception):
    """The play has failed, and that has been reported."""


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
    can_go_on: bool

    def emit(self, event: Event) -> None: ...
    def commit(self) -> None: ...
    def drop_failed_commit(self) -> None: ...
    def ask(self, question: int) -> Any: ...
    def add_claims(self, claims: list[Claim]) -> None: ...
    def failure(self, task: Task, problem: Problem) -> Outcome: ...


class LastAct(NamedTuple):
    """The part of a task that waits until the play has succeeded."""

    task: Task
    run: Callable[[], Result | None]


def _waits_for_success(instance: Module) -> bool:
    return isinstance(instance, Action) and type(instance).after_success is not Action.after_success


class TaskRunner:
    """Runs a play's tasks, and keeps what they register and notify."""

    def __init__(self, play: Playing) -> None:
        self._play, self.plan, self.stage = play, play.plan, play.stage
        self.registered = {name: _revived(value) for name, value in self.plan.registered.items()}
        self._from_first: list[Any] | None = deepcopy(self.registered.pop(SHARED, None))
        self.shared: list[Any] = []  # what the `run_once` tasks came to
        self._to_notify: list[str] = []
        self._lacks_facts = False  # check mode has had to skip a `set_fact`
        self.notified: set[str] = set()
        self.acted: Acted = {}
        self.staged: list[tuple[Module, dict[str, str]]] = []  # since the last commit, each with its environment
        self.last_acts: dict[tuple[str, str | None], LastAct] = {}  # by module and user
        self.waiting: list[tuple[Task, Call]] = []  # of the running task
        self._runs: Counter[str] = Counter()

    def build(self, cls: type[Module], values: dict[str, Any]) -> Module:
        instance = arguments.build(cls, values)
        for secret in arguments.secrets_in(instance):
            self.stage.secrets.add(secret)
        return instance

    def scope(self, call: Call, **extra: Any) -> Scope:
        def lookup(*args: Any, **options: Any) -> Any:
            found = call.lookups[lookup_key(*args, **options)]
            if isinstance(found, Problem):
                raise found
            return found

        layers: list[Any] = [extra, call.variables, self.registered, call.fallbacks, Facts(self.stage.layout)]
        return Scope(ChainMap(*layers), lookup, self.stage.secrets)

    def run(self, task: Task, is_handler: bool = False) -> bool:
        """Run a task and report it. False if it has failed."""
        if task.run_once and self._take_shared(task):
            return True
        self._play.emit({"event": "start", "name": task.name, "handler": is_handler})
        before = dict(self.registered) if task.run_once else {}
        self._to_notify = []
        outcomes = self._run_calls(task)
        statuses = {shown["status"] for _, shown in outcomes}
        status = next((each for each in ("failed", "changed", "ok") if each in statuses), "skipped")
        result = _loop_result([each for each, _ in outcomes], status) if task.loop else outcomes[0][0]
        if task.register:
            self.registered[task.register] = result
        notified = self._to_notify if status == "changed" else []
        self.notified.update(notified)
        if task.run_once:
            self._share(task, before, notified)
        status = "ignored" if status == "failed" and task.ignore_errors else status
        if status == "failed":
            self._note_failure(task.name, task.module.name, result)
        shown = [{"status": each["status"], "msg": "hidden by no_log"} if task.no_log else each for _, each in outcomes]
        event = {"event": "task", "name": task.name, "module": task.module.name, "status": status, "results": shown}
        self._play.emit(event | ({"has_changed": True} if result.get("changed") and status == "ignored" else {}))
        return status != "failed"

    def _run_calls(self, task: Task) -> list[Outcome]:
        outcomes: list[Outcome] = []
        self.waiting = [(task, call) for call in reversed(task.calls)]
        while self.waiting:
            try:
                for call in self._expand(task, self.waiting.pop()[1]):
                    if outcomes and task.loop and task.loop.pause:
                        time.sleep(task.loop.pause)
                    outcomes.append(self._call(task, call))
                    if task.register:  # a loop's next turn sees this one's result
                        self.registered[task.register] = outcomes[-1][0]
            except NotKnown:
                outcomes.append(self.unknowable(task))
            except Problem as problem:
                outcomes.append(self._play.failure(task, problem))
        return outcomes

    def unknowable(self, task: Task) -> Outcome:
        """The outcome of a task that needs the result of a command which check mode has left out."""
        self._lacks_facts |= task.module == SET_FACT
        return not_run({}), {"status": "skipped", "msg": _UNKNOWN}

    def _note_failure(self, name: str, action: str, result: Result) -> None:
        self.registered.update(zip(FAILURE_NAMES, ({"name": name, "action": action}, result), strict=True))

    def fail(self, name: str, problem: Problem) -> None:
        """Report the failure of something that is no task."""
        self._note_failure(name, name, {"failed": True, "msg": problem.message})
        self._report_step(name, "failed", mask_shapes(str(problem)))

    def skip_if_unknowable(self, name: str, error: Problem | NotKnown) -> bool:
        """Report a step as skipped if check mode has left out a command whose result it may lack."""
        has_gaps = self._lacks_facts or any(isinstance(each, _NotRun) for each in self.registered.values())
        if isinstance(error, Problem) and not (has_gaps and re.search("is undefined|has no attribute", error.message)):
            return False
        self._report_step(name, "skipped", f"{_UNKNOWN}: {error.message}" if isinstance(error, Problem) else _UNKNOWN)
        return True

    def _report_step(self, name: str, status: str, message: str) -> None:
        results = [{"status": status, "msg": message}]
        self._play.emit({"event": "task", "name": name, "module": name, "status": status, "results": results})

    def _share(self, task: Task, before: dict[str, Any], notified: list[str]) -> None:
        """Keep what a `run_once` task has set and notified, for the batch's other hosts."""
        values = {name: value for name, value in self.registered.items() if before.get(name) is not value}
        self.shared.append([str(task.position), play_secrets.for_next_play(values, self.stage.secrets), notified])

    def _take_shared(self, task: Task) -> bool:
        """On the batch's other hosts, take what a `run_once` task came to on the first."""
        if self._from_first is None:
            return False
        if found := next((each for each in self._from_first if each[0] == str(task.position)), None):
            self._from_first.remove(found)
            self.stage.secrets.update(play_secrets.carried(found[1]))
            self.registered |= found[1]
            self.notified.update(found[2])
        return True

    def _expand(self, task: Task, call: Call) -> list[Call]:
        if task.loop is None or task.loop.items is None or call.skipped:
            return [call]
        scope = self.scope(call)
        try:
            turns = loops.turns(scope, task.loop)
        except (Problem, NotKnown):
            if loops.is_ruled_out(scope, call.when, task.loop.names):
                return [call._replace(skipped=True)]
            raise
        return [call._replace(variables=call.variables | turn) for turn in turns]

    def _call(self, task: Task, call: Call) -> Outcome:
        turn = {name: call.variables[name] for name in task.loop.names if name in call.variables} if task.loop else {}
        scope, label = self.scope(call), {}
        try:
            if task.loop and turn:
                self.stage.secrets.add_named(turn)
                has_label = task.loop.label is not None and not call.skipped
                label["item"] = scope.render(task.loop.label) if has_label else turn[task.loop.variable]
            if call.skipped or not all(map(scope.holds, call.when)):
                result: Result = {"changed": False, "failed": False, "skipped": True}
                result["skip_reason"] = "Conditional result was False"
                shown: Event = {"status": "skipped"}
            else:
                layers = (arguments.convert(dict[str, object], scope.render(each)) for each in call.environment)
                environment = {name: str(as_tested(value)) for each in layers for name, value in each.items()}
                self.stage.secrets.add_named(environment)
                self._play.host.environment = environment
                result, shown = self._attempts(task, call, scope.render_all(call.args))
                self._to_notify += call.notify
        except (Problem, OSError) as error:
            if self._lacks_facts and isinstance(error, Undefined):
                raise NotKnown from None
            result, shown = self._play.failure(task, as_problem(error))
        if task.loop and turn:
            result.update(as_tested(turn), ansible_loop_var=task.loop.variable)
        return result, shown | label

    def _attempts(self, task: Task, call: Call, values: dict[str, Any]) -> Outcome:
        result, shown = self.perform(task, call, values)
        if task.module == SET_FACT and not result["failed"]:
            self.registered |= result["ansible_facts"]
        if task.retry is None or isinstance(result, _NotRun):
            return result, shown
        until, retries, delay = task.retry
        for attempt in range(1, retries + 2):
            if attempt > 1:
                self.stage.context.progress(f"trying again, {retries + 2 - attempt} left")
                time.sleep(delay)
                result, shown = self.perform(task, call, values)
            result["attempts"] = attempt
            scope = self.scope(call, **({task.register: result} if task.register else {}))
            if all(map(scope.holds, until)) if until else not result["failed"]:
                return result, shown
        message = result.get("msg") or f"`until` does not hold after {retries} retries"
        result |= {"failed": True, "attempts": retries, "msg": message}
        return result, shown | {"status": "failed", "msg": message}

    def perform(self, task: Task, call: Call, values: dict[str, Any]) -> Outcome:
        """Run a module once, here or elsewhere. What it has staged is dropped if it fails or only pretends."""
        stage = self.stage
        instance = self.build(module.load(task.module), values)
        is_elsewhere = call.delegation is not None or (bool(task.become_user) and task.become_user != user_name())
        pretends, environment = self._pretends(task), self._play.host.environment
        place = str(task.position)
        self._runs[place] += 1
        earlier = self.acted.get(run := f"{place} {self._runs[place]}")
        acts = not earlier and (is_elsewhere or (isinstance(instance, Action) and instance.needed(self._play.host)))
        if acts and not (pretends or self.plan.check):
            self._play.commit()
        writes, request, stage.notes = len(stage.writes), stage.request, []
        is_kept = False
        try:
            if earlier:
                result, shown = earlier
            elif call.delegation is not None:
                result, shown = self._play.ask(call.delegation)
                result = _revived(result)
            elif is_elsewhere:
                result, shown, is_undoable = self._run_elsewhere(task, instance, values)
                acts = not is_undoable  # what is undone with the play has to be done again with it
            else:
                result, shown = self._execute(task, instance, acts, writes)
            has_changed = result["changed"]
            if acts and not _waits_for_success(instance):
                self.acted[run] = result, shown
            play_secrets.learn_from_result(values | {"environment": environment}, result, stage.secrets)
            self._judge(task, call, result)
            is_kept = not result["failed"] and (self.plan.check or not pretends)
        finally:
            if not is_kept:
                stage.rewind(writes)
                stage.request = request
        if acts and not (pretends or self.plan.check or stage.request or stage.pending()):
            stage.forget()  # the action may have changed what the stage has seen
        has_raised = shown.pop("has_raised", False)
        if is_kept and not (has_raised or is_elsewhere or isinstance(instance, Action)):
            self.staged.append((instance, environment))
        if is_kept and _waits_for_success(instance) and not self.plan.check:
            self._note_last_act(task, instance, values, is_elsewhere, has_changed)
        if task.no_log:
            stage.secrets.add(str(result.get("stdout", "")))
        return result, shown | self._to_show(task, result)

    def _to_show(self, task: Task, result: Result) -> Event:
        if result["failed"]:
            status, keys = "failed", ["msg", "rc", "stdout", "stderr"]
        else:
            status = "changed" if result["changed"] else "skipped" if result.get("skipped") else "ok"
            # With `failed_when`, the message may tell of a failure that does not count.
            has_message = task.module.name == "debug" or (result.get("msg") and not task.failed_when)
            keys = ["msg"] if has_message else []
        shown = {key: result[key] for key in keys if key in result}
        if self.plan.verbosity and "msg" not in shown:
            shown["msg"] = {key: value for key, value in result.items() if key != _NOT_RUN}
        return shown | {"status": status, "warnings": self.stage.findings.take_warnings()}

    def _pretends(self, task: Task) -> bool:
        return self.plan.check if task.check_mode is None else task.check_mode

    def _run_elsewhere(self, task: Task, instance: Module, values: dict[str, Any]) -> tuple[Result, Event, bool]:
        from dshplay.run import become  # start-up cost

        environment = self._play.host.environment
        plan = play_secrets.for_other_user(self.plan, values | {"environment": environment}, self.stage.secrets)
        run = partial(become.run_task, plan, task, values, environment, self._play.emit)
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
            return become.run_task(plan, task, values, {}, self._play.emit).result

        key = task.module.name, task.become_user if is_elsewhere else None
        self.last_acts.pop(key, None)
        if has_changed:
            self.last_acts[key] = LastAct(task, run)

    def _execute(self, task: Task, instance: Module, acts: bool, writes: int) -> Outcome:
        stage = self.stage
        if isinstance(instance, Action) and (self._pretends(task) or not acts):
            known = {"changed": acts, "failed": False}
            if acts:
                return not_run(known), {}
            return self._detailed(task, instance, instance.skipped_result() | known), {}
        try:
            result = self._detailed(task, instance, instance.run(self._play.host) or {})
        except (Problem, OSError) as error:
            if not (task.failed_when or task.retry):
                raise
            stage.rewind(writes)
            return self._play.failure(task, as_problem(error))[0], {"has_raised": True}  # for those to judge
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

    def _detailed(self, task: Task, instance: Module, result: Result) -> Result:
        return instance.more_to_register(self._play.host, result) | result if task.register else result

    def _judge(self, task: Task, call: Call, result: Result) -> None:
        for key, conditions in (("changed", task.changed_when), ("failed", task.failed_when)):
            if conditions:
                scope = self.scope(call, **({task.register: result} if task.register else {}))
                try:
                    result[key] = all(map(scope.holds, conditions))
                except NotKnown:
                    if key == "changed":
                        raise
        if task.failed_when:
            result["failed_when_result"] = result["failed"]
        if result["failed"] and not result.get("msg"):
            result["msg"] = "`failed_when` holds"
