"""Running one play on this host."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from dshplay import resources
from dshplay.change.interruptions import InsideHarness
from dshplay.change.transaction import Transaction
from dshplay.errors import Problem, did_you_mean
from dshplay.harness.layout import Layout, default_home
from dshplay.language import arguments
from dshplay.language.expressions import NotKnown, Scope, lookup_key
from dshplay.language.facts import Facts, user_name
from dshplay.language.plan import Call, Claim, Emit, Event, ModuleRef, Plan, Task
from dshplay.profile.installer import Requirement
from dshplay.profile.stage import Stage
from dshplay.profile.stored_secrets import learn_stored_secrets
from dshplay.run import module
from dshplay.run.host import Host, Result
from dshplay.run.module import Action, Module
from dshplay.secrets import mask_shapes
from dshplay.stage.context import RunContext, RunFindings

# What each run of a task that acts came to, by the task's place and the run's number.
Acted = dict[str, tuple[Result, Event]]
_UNKNOWN = "it depends on a command that check mode does not run"


class _NotRun(dict[str, Any]):
    def __missing__(self, key: str) -> Any:
        raise NotKnown


class _Stop(Exception):
    """The play has failed, and that has been reported."""


def _failure(error: Problem | OSError) -> Problem:
    if isinstance(error, Problem):
        return error
    return Problem(
        f"{error.strerror}: {error.filename}" if error.filename else str(error),
        "check the path, its owner and the free space",
    )


def run_play(plan: Plan, emit: Emit, earlier: list[Plan], acted: Acted | None = None) -> dict[str, Any]:
    """`earlier` are the plays that check mode has left uncommitted. They are staged again, unseen.

    `acted` is what an agent's run of this play has done already.
    """
    with ExitStack() as cleanup:
        previous = None
        for each in earlier:
            previous = Play(each, lambda _: None, cleanup, previous)
            previous.run()
        play = Play(plan, emit, cleanup, previous)
        play.acted |= acted or {}
        return play.run()


class Play:
    is_rehearsal = False

    def __init__(self, plan: Plan, emit: Emit, cleanup: ExitStack, previous: Play | None = None) -> None:
        self.plan = plan
        self._emit = emit
        directory = Path(plan.directory) if plan.directory else Path.home()
        home = directory / Path(plan.home).expanduser() if plan.home else default_home()
        dsh_bin = directory / Path(plan.dsh_bin).expanduser() if plan.dsh_bin else None
        context = RunContext(dsh_bin, plan.check, self.is_rehearsal, plan.accepted, plan.claims, self.progress)
        self.stage = stage = Stage(Layout(home, plan.profile), context, RunFindings(cleanup))
        stage.secrets.values |= plan.secrets
        self.host = Host(stage, directory, self)
        if previous:
            stage.share_assumptions(previous.stage)
            stage.continue_from(previous.stage)
        self.transaction = Transaction(stage, self._replay, play=plan.name, playbook=plan.playbook)
        self.registered = dict(plan.registered)
        self._lacks: str | None = None
        self.notified: set[str] = set()
        self.acted: Acted = {}
        self._runs: Counter[str] = Counter()
        self._staged: list[Module] = []
        self._replaying: list[Module] | None = None
        self._used: list[Claim] = []  # by the modules that other modules have used
        self._waiting: list[tuple[Task, Call]] = []

    def emit(self, event: Event) -> None:
        self._emit(self.stage.secrets.mask(event))

    def progress(self, text: str) -> None:
        self.emit({"event": "progress", "text": text})

    def run(self) -> dict[str, Any]:
        outcome: dict[str, Any] = {"failed": False, "rolled_back": False}
        try:
            self._run_tasks()
        except BaseException as error:
            outcome = {"failed": True, "rolled_back": self._roll_back()}
            if isinstance(error, InsideHarness):
                outcome = self._defer()
            elif not isinstance(error, _Stop):
                raise
        finally:
            self.transaction.close()
        layout, number = self.transaction.layout, self.transaction.archived
        lacks = (
            self._lacks
            and outcome["failed"]
            and [self._lacks, *(Facts(layout)[f"ansible_{name}"] for name in ("system", "architecture"))]
        )
        # What `rollback` needs to take this play back.
        change = number and {"home": str(layout.home), "profile": layout.profile_name, "to": number - 1}
        return outcome | {"registered": self.registered, "change": change, "lacks": lacks}

    def _defer(self) -> dict[str, Any]:
        """`deferred` is for the request `hand_over`, which also takes the plays below this one."""
        text = "an agent runs this, so the keeper applies the play once that tool call has ended; see `dshplay logs`"
        self.emit({"event": "warning", "text": text})
        deferred = {"home": str(self.stage.layout.home), "profile": self.plan.profile, "acted": self.acted}
        return {"failed": False, "rolled_back": False, "deferred": deferred}

    def _run_tasks(self) -> None:
        self._guarded("prepare", self._prepare)
        self._waiting = [(task, call) for task in reversed(self.plan.tasks) for call in reversed(task.calls)]
        for task in self.plan.tasks:
            self._task(task)
        for handler in self.plan.handlers:
            if handler.name in self.notified:
                self._task(handler, is_handler=True)
        self.commit()
        self._guarded("commit", self.transaction.finish)
        self._guarded("resume", self.transaction.check_resumed)

    def _prepare(self) -> None:
        stage = self.stage
        if not self.plan.check:
            self.transaction.recover()
        learn_stored_secrets(stage)

    def _guarded(self, name: str, step: Any) -> None:
        """A step of the play's own is shown only when it fails."""
        try:
            step()
        except (Problem, OSError) as error:
            message = mask_shapes(str(_failure(error)))
            self.emit(
                {
                    "event": "task",
                    "name": name,
                    "module": name,
                    "status": "failed",
                    "results": [{"status": "failed", "msg": message}],
                }
            )
            raise _Stop from None
        finally:
            for warning in self.stage.findings.take_warnings():
                self.emit({"event": "warning", "text": warning})

    def commit(self) -> None:
        self._guarded("commit", self.transaction.commit)
        self._staged.clear()

    def _roll_back(self) -> bool:
        undoes = self.transaction.has_committed or (bool(self.stage.writes) and not self.plan.check)
        try:
            self._guarded("rollback", self.transaction.roll_back)
        except _Stop:
            return False
        return undoes

    def _replay(self) -> None:
        self._replaying = list(self._staged)
        while self._replaying:
            self._replaying.pop(0).run(self.host)
        self._replaying = None
        self.stage.findings.take_warnings()  # they have been shown

    def use(self, name: str, values: dict[str, Any]) -> Result:
        """Run one of our modules for another module."""
        known = module.names_in(resources.MODULES)
        if name not in known:
            raise Problem(f"dshplay has no module '{name}' to use", did_you_mean(name, known), rule="bad-module")
        cls = module.load(ModuleRef(name))
        if issubclass(cls, Action):
            message = f"{name} acts at once, so another module cannot use it"
            raise Problem(message, "make it a task of its own", rule="bad-module")
        instance = self._build(cls, values)
        self._used += cls.claims({key: getattr(instance, key) for key in cls.identity if key in values})
        return instance.run(self.host) or {}

    def claims(self) -> list[Claim]:
        return [*self.plan.claims, *self._used]

    def _build(self, cls: type[Module], values: dict[str, Any]) -> Module:
        instance = arguments.build(cls, values)
        for secret in arguments.secrets_in(instance):
            self.stage.secrets.add(secret)
        return instance

    def upcoming_requirements(self) -> Iterator[Requirement]:
        for task in self._upcoming() if self._replaying is None else self._replaying:
            with suppress(Problem):  # that task will report it
                if wanted := task.requirement(self.host):
                    yield wanted

    def _upcoming(self) -> Iterator[Module]:
        """The tasks that will surely be staged before the next commit."""
        for task, call in reversed(self._waiting):
            cls = module.load(task.module)
            if not call.skipped and (issubclass(cls, Action) or task.become_user):
                return
            if not (call.skipped or call.when or call.variables or task.host_loop):
                with suppress(Problem):
                    yield arguments.build(cls, self._scope(call).render_all(call.args))

    def _scope(self, call: Call, **extra: Any) -> Scope:
        def lookup(*args: Any, **options: Any) -> Any:
            found = self.plan.lookups[lookup_key(*args, **options)]
            if isinstance(found, Problem):
                raise found
            return found

        return Scope(ChainMap(extra, call.variables, self.registered, Facts(self.stage.layout)), lookup)  # type: ignore[arg-type]

    def _task(self, task: Task, is_handler: bool = False) -> None:
        self.emit({"event": "start", "name": task.name, "handler": is_handler})
        outcomes: list[tuple[Result, Event]] = []
        for call in task.calls:
            if not is_handler:
                self._waiting.pop()
            try:
                outcomes += [self._call(task, each) for each in self._expand(task, call)]
            except NotKnown:
                outcomes.append((_NotRun(), {"status": "skipped", "msg": _UNKNOWN}))
            except Problem as problem:
                outcomes.append(self.failure(task, problem))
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
        self.emit({"event": "task", "name": task.name, "module": task.module.name, "status": status, "results": shown})
        if status == "failed":
            raise _Stop

    def _expand(self, task: Task, call: Call) -> list[Call]:
        if task.host_loop is None or call.skipped:
            return [call]
        scope = self._scope(call)
        if any("item" not in scope.names(condition) and not scope.holds(condition) for condition in call.when):
            return [call._replace(skipped=True)]
        items = scope.render(task.host_loop)
        if not isinstance(items, list):
            raise Problem("`loop` needs a list", "for a mapping, add `| dict2items`", task.position)
        return [call._replace(variables=call.variables | {"item": item}) for item in items]

    def failure(self, task: Task, problem: Problem) -> tuple[Result, Event]:
        place = task.argument_positions.get(getattr(problem, "argument", ""), task.position)
        problem.position = problem.position or place
        self._lacks = problem.lacks or self._lacks
        shown = {"status": "failed", "msg": mask_shapes(str(problem))}
        return {"changed": False, "failed": True, "msg": problem.message}, shown

    def _call(self, task: Task, call: Call) -> tuple[Result, Event]:
        item = {"item": call.variables["item"]} if task.looped and "item" in call.variables else {}
        scope = self._scope(call)
        try:
            if call.skipped or not all(map(scope.holds, call.when)):
                result: Result = {"changed": False, "failed": False, "skipped": True}
                shown: Event = {"status": "skipped"}
            else:
                result, shown = self._perform(task, call, scope.render_all(call.args))
        except (Problem, OSError) as error:
            result, shown = self.failure(task, _failure(error))
        result.update(item)
        if item:
            self.stage.secrets.add_named(item)
        return result, shown | item

    def _perform(self, task: Task, call: Call, values: dict[str, Any]) -> tuple[Result, Event]:
        stage = self.stage
        instance = self._build(module.load(task.module), values)
        elsewhere = task.become_user not in (None, user_name()) if task.become_user else False
        place = str(task.position)
        self._runs[place] += 1
        earlier = self.acted.get(run := f"{place} {self._runs[place]}")
        acts = not earlier and (elsewhere or (isinstance(instance, Action) and instance.needed(self.host)))
        if acts and not self.plan.check:
            self.commit()
        writes, request, stage.notes = len(stage.writes), stage.request, []
        try:
            if earlier:
                result, shown = earlier
            elif elsewhere:
                from dshplay.run.become import run_task

                result, shown = run_task(self.plan, task, values, self.emit)
            else:
                result, shown = self._execute(task, instance, acts, writes)
            if acts:
                self.acted[run] = result, shown
            self._judge(task, call, result)
        except BaseException:
            stage.rewind(writes)
            stage.request = request
            raise
        if result["failed"]:
            stage.rewind(writes)
            stage.request = request
        elif not (elsewhere or isinstance(instance, Action)):
            self._staged.append(instance)
        if task.no_log:
            stage.secrets.add(str(result.get("stdout", "")))
        status = "failed" if result["failed"] else "changed" if result["changed"] else "ok"
        details = {
            key: result[key]
            for key in ("msg", "rc", "stdout", "stderr")
            if key in result and (key == "msg" or result["failed"])
        }
        return result, shown | details | {"status": status, "warnings": self.stage.findings.take_warnings()}

    def _execute(self, task: Task, instance: Module, acts: bool, writes: int) -> tuple[Result, Event]:
        stage = self.stage
        if isinstance(instance, Action) and (self.plan.check or not acts):
            known = {"changed": acts, "failed": False, "skipped": False}
            return _NotRun(known) if acts else instance.skipped_result() | known, {}
        try:
            result = instance.run(self.host) or {}
        except (Problem, OSError):
            raise
        except Exception as error:
            raise module.crash(error, task.module.path, f"the module {task.module.name} failed") from None
        changed = acts or bool(stage.notes) or any(write.shown for write in stage.writes[writes:])
        shown = {}
        if self.plan.diff and changed and not task.no_log:
            from dshplay.stage import diffs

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
                scope = self._scope(call, **({task.register: result} if task.register else {}))
                try:
                    result[key] = all(map(scope.holds, conditions))
                except NotKnown:
                    if key == "changed":
                        raise
        if task.failed_when and not result["failed"]:
            result.pop("msg", None)
        if result["failed"]:
            result.setdefault("msg", "`failed_when` holds")
