"""Running one play on this host, as one transaction."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from dshplay.change.interruptions import InsideHarness, Postponed
from dshplay.change.transaction import Transaction
from dshplay.errors import Problem, did_you_mean
from dshplay.harness.layout import Layout, default_home
from dshplay.language import arguments
from dshplay.language.facts import Facts
from dshplay.language.plan import Claim, Emit, Event, ModuleRef, Plan, Task
from dshplay.language.values import NotKnown
from dshplay.profile.home_warnings import warn_about_home
from dshplay.profile.installer import Requirement
from dshplay.profile.stage import Stage
from dshplay.profile.stored_secrets import learn_stored_secrets
from dshplay.protocol import postponed
from dshplay.run import module, play_secrets
from dshplay.run.host import Host, Result
from dshplay.run.module import Action, Module
from dshplay.run.steps import Steps, ask
from dshplay.run.task_runner import Acted as Acted
from dshplay.run.task_runner import LastAct, Outcome, Stop, TaskRunner, as_problem
from dshplay.secrets import mask_shapes
from dshplay.stage.context import RunContext, RunFindings


def _only_ask(emit: Emit, event: Event) -> Any:
    return emit(event) if event["event"] == "ask" else None


def _directory_of(plan: Plan) -> Path:
    return Path(plan.directory) if plan.directory else Path.home()


def home_of(plan: Plan) -> Path:
    return _directory_of(plan) / Path(plan.home).expanduser() if plan.home else default_home()


def whole_plan(plan: Plan, emit: Emit) -> Plan:
    """The plan itself, or the one that the controller makes of this host's facts, if it needs them."""
    if plan.later is None:
        return plan
    whole: Plan = ask(emit, plan.later.question, plan.registered, Facts(Layout(default_home(), plan.profile)))
    return whole._replace(registered=plan.registered)


def run_play(
    plan: Plan,
    emit: Emit,
    earlier: list[Plan],
    acted: Acted | None = None,
    token: str | None = None,
    *,
    is_for_keeper: bool = False,
) -> dict[str, Any]:
    """Run a play, and return what came of it.

    `earlier` are the plays that check mode has left uncommitted. They are staged again, unseen.
    `acted` is what an agent's run of this play has done already.
    `token` says that this is one task of another user's play, and names its log until that play has ended.
    `is_for_keeper` says that it is one which was left to the keeper, and so no newer apply.
    """
    with ExitStack() as cleanup:
        previous = None
        for each in earlier:
            previous = Play(whole_plan(each, emit), partial(_only_ask, emit), cleanup, previous)
            previous.run()
        play = Play(whole_plan(plan, emit), emit, cleanup, previous)
        play.tasks.acted |= acted or {}
        play.token, play.is_for_keeper = token, is_for_keeper
        return play.run()


class Play:
    """Holds a play's stage and transaction, and commits or rolls back as its steps go."""

    is_rehearsal = False

    def __init__(self, plan: Plan, emit: Emit, cleanup: ExitStack, previous: Play | None = None) -> None:
        self.plan = plan
        self._emit = emit
        directory = _directory_of(plan)
        dsh_bin = directory / Path(plan.dsh_bin).expanduser() if plan.dsh_bin else None
        context = RunContext(dsh_bin, plan.check, self.is_rehearsal, plan.accepted, plan.claims, self.progress)
        self.stage = stage = Stage(Layout(home_of(plan), plan.profile), context, RunFindings(cleanup))
        stage.secrets.update(play_secrets.known_at_start(plan))
        self.host = Host(stage, directory, self)
        if previous:
            stage.share_assumptions(previous.stage)
            stage.continue_from(previous.stage)
        self.transaction = Transaction(
            stage, self._replay, play=stage.secrets.redact(plan.name), playbook=plan.playbook
        )
        self.tasks = TaskRunner(self)
        self.steps = Steps(self, self.tasks)
        self.host.verbosity = plan.verbosity
        self.can_go_on = True  # no failed commit has undone earlier ones
        self._undone: dict[str, Any] | None = None  # what came of that undo
        self._had_committed = False
        self._writes_settled = 0  # in check mode, as of the last commit
        self.token: str | None = None
        self.is_for_keeper = False
        self._is_provisional = False  # its log waits under `token`
        self._is_armed = False
        self._lacks: str | None = None
        self._replaying: list[Module] | None = None
        self._used: list[Claim] = []  # by the modules that other modules have used

    def emit(self, event: Event) -> None:
        self._emit(play_secrets.masked(event, self.stage.secrets))

    def ask(self, question: int) -> Any:
        registered = play_secrets.for_next_play(self.tasks.registered, self.stage.secrets)
        return ask(self._emit, question, registered, Facts(self.stage.layout))

    def progress(self, text: str) -> None:
        self.emit({"event": "progress", "text": text})

    def run(self) -> dict[str, Any]:
        outcome: dict[str, Any] = {"failed": False, "rolled_back": False}
        try:
            self._run_tasks()
        except BaseException as error:
            outcome = self._roll_back()
            if self._undone:
                outcome = self._undone | {"leftovers": [*self._undone["leftovers"], *outcome["leftovers"]]}
            if isinstance(error, InsideHarness | Postponed):
                outcome = self._defer(error)
            elif not isinstance(error, Stop):
                raise
        finally:
            self.transaction.close()
        return outcome | self._for_the_controller(outcome["failed"])

    def _for_the_controller(self, has_failed: bool) -> dict[str, Any]:
        layout, number = self.transaction.layout, self.transaction.archived
        lacks = None
        if self._lacks and has_failed:
            lacks = [self._lacks, *(Facts(layout)[f"ansible_{name}"] for name in ("system", "architecture"))]
        return {
            "registered": play_secrets.for_next_play(self.tasks.registered, self.stage.secrets),
            "lacks": lacks,
            "notified": sorted(self.tasks.notified),
            "shared": self.tasks.shared,
            "harness": self.transaction.effect(),
            "is_provisional": self._is_provisional,
            # What `rollback` and `power` need to take this play back.
            "change": number and {"home": str(layout.home), "profile": layout.profile_name, "to": number - 1},
            "armed": self._is_armed and {"home": str(self.stage.layout.home), "profile": self.plan.profile},
        }

    def _defer(self, why: InsideHarness | Postponed) -> dict[str, Any]:
        """Leave the play to the keeper. The controller sends `deferred` back in `hand_over`, with the later plays."""
        text = "an agent runs this, so the keeper applies the play once that tool call has ended; see `dshplay logs`"
        deferred = {"home": str(self.stage.layout.home), "profile": self.plan.profile, "acted": self.tasks.acted}
        if isinstance(why, Postponed):
            text, deferred = why.notice, deferred | {"waits": why.waits}
        self.emit({"event": "warning", "text": text})
        return {"failed": False, "rolled_back": False, "deferred": deferred}

    def _run_tasks(self) -> None:
        self._guarded("prepare", self._prepare)
        if not self.steps.run(self.plan.tasks):
            raise Stop
        self.commit()
        self._guarded("commit", self._finish)
        self._guarded("resume", self.transaction.check_resumed)
        self.transaction.close()  # power waits for a home whose lock is held
        if not self.plan.check and any(claim.kind == "service" for claim in self.claims()):
            from dshplay.run.health_report import require_working_service  # start-up cost

            self._guarded("health", partial(require_working_service, self.stage))
        for act in () if self.token else self.tasks.last_acts.values():
            self._guarded(act.task.name, partial(self._perform_last_act, act))

    def _finish(self) -> None:
        warn_about_home(self.stage, self.transaction.log is not None or bool(self.stage.writes))
        if self.token is None:
            self.transaction.finish()
            return
        from dshplay.run.delegated import put_by  # start-up cost

        self._is_provisional = put_by(self.transaction, self.token)

    def _perform_last_act(self, act: LastAct) -> None:
        try:
            result = act.run() or {}
            if result.get("failed"):
                raise Problem(result["msg"])
        except Problem as problem:
            if not act.task.ignore_errors:
                raise
            self.stage.warn(f"{act.task.name}: {problem.message}")
        else:
            self._note_power(result.get("power", {}))

    def _note_power(self, power: dict[str, Any]) -> None:
        from dshplay.protocol.status import missed_text  # start-up cost

        self._is_armed |= power.get("state", "off") != "off"
        for task in power.get("misses", ()):
            self.stage.warn(missed_text(task))

    def _prepare(self) -> None:
        stage = self.stage
        if not (self.plan.check or self.plan.is_errand):
            self.transaction.recover()
            if not (self.is_for_keeper or self.token) and (warning := postponed.replace(stage.layout)):
                stage.warn(warning)
        learn_stored_secrets(stage)

    def _guarded(self, name: str, step: Callable[[], None]) -> None:
        """Run a step of the play's own, which is shown only when it fails."""
        try:
            step()
        except (Problem, OSError) as error:
            self.tasks.fail(name, as_problem(error))
            raise Stop from None
        finally:
            for warning in self.stage.findings.take_warnings():
                self.emit({"event": "warning", "text": warning})

    def commit(self) -> None:
        self._had_committed = self.transaction.log is not None
        self._guarded("commit", self.transaction.commit)
        self.tasks.staged.clear()
        self._writes_settled = len(self.stage.writes)

    def drop_failed_commit(self) -> None:
        """Undo a commit that has failed inside a block. If that undoes earlier commits too, no rescue can follow."""
        if self.plan.check:
            self.stage.rewind(self._writes_settled)
            return
        outcome = self._roll_back()
        if self._had_committed or not outcome["rolled_back"]:
            self.can_go_on, self._undone = False, self._undone or outcome
        self.stage.forget()
        self.tasks.staged.clear()

    def _roll_back(self) -> dict[str, Any]:
        transaction = self.transaction
        undoes = transaction.log is not None or (bool(self.stage.writes) and not self.plan.check)
        try:
            self._guarded("rollback", transaction.roll_back)
        except Stop:
            undoes = False
        return {
            "failed": True,
            "rolled_back": undoes and all(each.is_restored for each in transaction.leftovers),
            "leftovers": [self.stage.secrets.redact(each._asdict()) for each in transaction.leftovers],
        }

    def _replay(self) -> None:
        """Stage the uncommitted tasks again, since the files under them have changed."""
        self._replaying, running = [instance for instance, _ in self.tasks.staged], self.host.environment
        for _, environment in list(self.tasks.staged):
            self.host.environment = environment
            self._replaying.pop(0).run(self.host)
        self._replaying, self.host.environment = None, running
        self.stage.findings.take_warnings()  # they have been shown

    def use(self, name: str, values: dict[str, Any]) -> Result:
        """Run one of our modules for another module."""
        known = module.built_in_names()
        if name not in known:
            raise Problem(f"dshplay has no module '{name}' to use", did_you_mean(name, known), rule="bad-module")
        cls = module.load(ModuleRef(name))
        if issubclass(cls, Action):
            message = f"{name} acts at once, so another module cannot use it"
            raise Problem(message, "make it a task of its own", rule="bad-module")
        instance = self.tasks.build(cls, values)
        self._used += cls.claims({key: getattr(instance, key) for key in cls.identity if key in values})
        return instance.run(self.host) or {}

    def add_claims(self, claims: list[Claim]) -> None:
        self._used += claims

    def claims(self) -> list[Claim]:
        return [*self.plan.claims, *self._used]

    def upcoming_requirements(self) -> Iterator[Requirement]:
        for task in self._upcoming() if self._replaying is None else self._replaying:
            with suppress(Problem):  # that task will report it
                if wanted := task.requirement(self.host):
                    yield wanted

    def _upcoming(self) -> Iterator[Module]:
        """The tasks that will surely be staged before the next commit."""
        for task, call in self.steps.upcoming():
            cls = module.load(task.module)
            if not call.skipped and (issubclass(cls, Action) or task.become_user):
                return
            if not (call.skipped or call.when or call.variables or call.fallbacks or task.loop):
                with suppress(Problem, NotKnown):
                    yield arguments.build(cls, self.tasks.scope(call).render_all(call.args))

    def failure(self, task: Task, problem: Problem) -> Outcome:
        place = task.argument_positions.get(getattr(problem, "argument", ""), task.position)
        problem.position = problem.position or place
        self._lacks = problem.lacks or self._lacks
        shown = {"status": "failed", "msg": mask_shapes(str(problem))}
        return {"changed": False, "failed": True, "msg": problem.message}, shown
