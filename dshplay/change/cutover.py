"""Taking a harness through one change of its files, or back: look at the home, plan, and run the plan."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager

from dshplay.change import trial_needs
from dshplay.change.drivers.desktop import DesktopDriver
from dshplay.change.drivers.driver import Driver
from dshplay.change.drivers.managed import ManagedDriver
from dshplay.change.executor import Executor, FileSteps
from dshplay.change.health import HealthCheck
from dshplay.change.home_views import HomeViews
from dshplay.change.phase_log import PhaseLog
from dshplay.change.plan import Harness, Situation, plan_change
from dshplay.change.steps import ChangePlan
from dshplay.change.undo_plan import Unfinished, plan_undo
from dshplay.harness.layout import Layout
from dshplay.profile.stage import Stage
from dshplay.protocol.service_spec import BOOT_WAIT, read_service
from dshplay.service.keeper_session import KeeperSession, Resumed
from dshplay.service.running_harnesses import profile_of, running_harnesses
from dshplay.system.locks import Lock


class Cutover:
    def __init__(self, stage: Stage, log: PhaseLog, files: FileSteps, switching: Lock) -> None:
        self._stage, self._log, self._files, self._switching = stage, log, files, switching
        self._before = read_service(stage.layout)
        layout = Layout(stage.layout.home, self._booted_profile())
        self._views = HomeViews(stage, layout, self._before)
        self._keeper = KeeperSession(layout, stage.context.progress)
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

    @contextmanager
    def _keeper_stands_back(self) -> Iterator[None]:
        """Keep the keeper from starting the harness or resuming its work.

        A failure leaves the lock held, so that nothing runs on the failed boot before the undo.
        """
        self._switching.acquire(BOOT_WAIT, lambda: None)
        yield
        self._switching.release()

    def _situation(self) -> Situation:
        before, after, request = self._before, self._stage.service(), self._stage.request
        # Without a harness or a service, composing the trees would be for nothing.
        if not (before or after or self._is_for_application() or running_harnesses(self._views.layout)):
            return Situation(Harness.NONE, None, None, installs=trial_needs.installs(self._views))
        impact = self._views.impact()
        harness = self._driver.look(after, is_affected=bool(impact or request.restart))
        views = self._views
        return Situation(
            *(harness, before, after, impact, request, views.releases(), views.touches_service()),
            installs=trial_needs.installs(views),
            removes_key=trial_needs.removes_key(views),
            is_customised=not harness.is_running and trial_needs.is_customised(views),
        )

    def change(self) -> Resumed:
        """Commit the stage. Returns what became of the sessions that this interrupted."""
        with closing(self._keeper):
            situation = self._situation()
            plan = plan_change(situation)
            self._executor(situation, plan).run(plan.checks)
            with self._keeper_stands_back():
                if plan.afterwards:
                    situation = self._look_again(situation)
                    plan = plan_change(situation)
                    self._log.note_previous(self._driver.previous(situation.after))
                executor = self._executor(situation, plan)
                executor.run(plan.cutover)
            executor.run(plan.afterwards)
        return executor.resumed

    def _look_again(self, situation: Situation) -> Situation:
        """Allow for a harness that has ended, or been started, during the trial."""
        seen = self._driver.pid
        harness = self._driver.look_again(situation.after, situation.harness)
        return situation._replace(harness=harness, just_started=self._driver.pid not in (seen, None))

    def undo(self) -> None:
        """Take back what the log holds, whichever run wrote it."""
        log = self._log
        with closing(self._keeper):
            with self._keeper_stands_back():
                harness = self._driver.look(None, is_affected=False)
                change = Unfinished(
                    log.phases, harness, bool(self._before), log.wrote_files, bool(log.backup), bool(log.previous)
                )
                plan = plan_undo(change)
                executor = self._executor(Situation(harness, self._before, None), plan)
                executor.run(plan.cutover)
            executor.run(plan.afterwards)
