"""Taking a harness through one change of its files, or back: look at the home, plan, and run the plan."""

from __future__ import annotations

from dshplay.change import live_rows, reach, trial_needs
from dshplay.change.drivers.desktop import DesktopDriver
from dshplay.change.drivers.driver import Driver
from dshplay.change.drivers.managed import ManagedDriver
from dshplay.change.executor import Executor, FileSteps
from dshplay.change.health import HealthCheck
from dshplay.change.home_views import HomeViews
from dshplay.change.outcome import Outcome
from dshplay.change.phase_log import PhaseLog
from dshplay.change.plan import Harness, Situation, plan_change
from dshplay.change.standstill import Standstill
from dshplay.change.steps import ChangePlan, Phase
from dshplay.change.undo_plan import Unfinished, may_reload_back, plan_undo
from dshplay.harness.layout import Layout
from dshplay.profile.stage import Stage
from dshplay.protocol.scope import Scope
from dshplay.protocol.service_spec import read_service
from dshplay.service.running_harnesses import profile_of, running_harnesses
from dshplay.system import processes


class Cutover:
    def __init__(self, stage: Stage, log: PhaseLog, files: FileSteps, standstill: Standstill) -> None:
        self._stage, self._log, self._files, self._standstill = stage, log, files, standstill
        self._before = read_service(stage.layout)
        layout = Layout(stage.layout.home, self._booted_profile())
        self._views = HomeViews(stage, layout, self._before)
        self._keeper = standstill.keeper(layout, stage.context.progress)
        self._checks = HealthCheck(self._views, self._keeper)
        self._driver: Driver = (
            DesktopDriver(stage, self._before, self._keeper, log)
            if self._is_for_application()
            else ManagedDriver(stage, layout, self._before, self._keeper)
        )

    def _is_for_application(self) -> bool:
        service = self._before or self._stage.service()
        return self._log.is_for_application or (service.is_desktop if service else self._stage.layout.is_desktop)

    def _booted_profile(self) -> str:
        if self._before:
            return self._before.profile
        by_hand = [] if self._is_for_application() else running_harnesses(self._stage.layout)
        return profile_of(by_hand[0]) if by_hand else self._stage.layout.profile_name

    def _executor(self, situation: Situation, plan: ChangePlan) -> Executor:
        return Executor(
            situation,
            plan,
            views=self._views,
            driver=self._driver,
            keeper=self._keeper,
            checks=self._checks,
            log=self._log,
            files=self._files,
        )

    def _situation(self) -> Situation:
        before, after, request = self._before, self._stage.service(), self._stage.request
        # Without a harness or a service, composing the trees would be for nothing.
        if not (before or after or self._is_for_application() or running_harnesses(self._views.layout)):
            return Situation(Harness.NONE, None, None, installs=trial_needs.installs(self._views))
        impact = self._views.impact()
        harness = self._driver.look(after, is_affected=bool(impact or request.restart))
        views = self._views
        return Situation(
            harness,
            before,
            after,
            impact,
            request,
            releases=views.releases(),
            touches_service=views.touches_service(),
            installs=trial_needs.installs(views),
            removes_key=trial_needs.removes_key(views),
            is_customised=not harness.is_running and trial_needs.is_customised(views),
        )

    def change(self) -> Outcome:
        """Commit the stage."""
        situation = self._situation()
        if situation.before:
            situation = self._without_doubt(situation)
        plan = plan_change(situation)
        self._executor(situation, plan).run(plan.checks)
        with self._standstill.switching():
            if plan.afterwards:
                situation = self._look_again(situation)
                plan = plan_change(situation)
                self._log.note_previous(self._driver.previous(situation.after))
            executor = self._executor(situation, plan)
            executor.run(plan.cutover)
            executor.mark_undone(self._log.undoes_epoch)
        executor.run(plan.afterwards)
        self._standstill.release()
        return executor.outcome()

    def _is_alive(self) -> bool:
        return self._driver.pid is not None and processes.is_alive(self._driver.pid)

    def _without_doubt(self, situation: Situation) -> Situation:
        """Ask the live harness whether the rows that change need a restart."""
        impact = situation.impact
        if not (impact.is_in_doubt and situation.harness.is_running) or situation.request.restart:
            return situation
        self._keeper.await_ready(3)
        found = live_rows.ask_reach(self._keeper.ask, list(impact.old_rows))
        return situation if found is None else situation._replace(impact=reach.refine(impact, found))

    def _look_again(self, situation: Situation) -> Situation:
        """Allow for a harness that has ended, or been started, during the trial."""
        seen = self._driver.pid
        harness = self._driver.look_again(situation.after, situation.harness)
        situation = situation._replace(harness=harness, just_started=self._driver.pid not in (seen, None))
        if not (situation.before or situation.after) and situation.impact.is_in_doubt and harness.is_running:
            # Not before the trial: lending it the companion is a change to the live harness.
            self._log.enter(Phase.CONTACTED)
            if self._keeper.reach_companion(self._is_alive):
                return self._without_doubt(situation)
        return situation

    def undo(self) -> None:
        """Take back what the log holds, whichever run wrote it."""
        log = self._log
        with self._standstill.switching():
            harness = self._driver.look(None, is_affected=Phase.SWITCHED in log.phases)
            phases = log.phases
            if harness.is_running and log.switched_pid not in (None, self._driver.pid):
                phases |= {Phase.RESTARTED}  # by someone else, and so on the new files
            scope = self._scope_back() if harness.is_running and may_reload_back(phases) else None
            change = Unfinished(
                phases, harness, bool(self._before), log.wrote_files, bool(log.backup), bool(log.previous), scope
            )
            plan = plan_undo(change)
            executor = self._executor(Situation(harness, self._before, None), plan)
            executor.run(plan.cutover)
        executor.run(plan.afterwards)
        self._standstill.release()

    def _scope_back(self) -> Scope | None:
        """Find the work that reloading the old rows touches. None if that is in doubt, or takes a restart."""
        rows = self._log.reloaded_rows
        if rows is None or Phase.CONTACTED not in self._log.phases or not self._keeper.await_ready(3):
            return None
        found = live_rows.ask_reach(self._keeper.ask, rows)
        scope = None if found is None else reach.joint_scope(rows, found)
        return scope if isinstance(scope, Scope) else None
