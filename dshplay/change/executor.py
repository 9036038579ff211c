"""Running a plan's steps, forward or back. What a step may leave behind is logged before it runs."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from dshplay.change import health, live_rows, upgrade
from dshplay.change.drivers.driver import Driver
from dshplay.change.home_views import HomeViews
from dshplay.change.interruptions import Postponed, refuse_from_inside
from dshplay.change.outcome import Outcome
from dshplay.change.phase_log import PhaseLog
from dshplay.change.plan import Situation, explain
from dshplay.change.reasons import Cause, Reason
from dshplay.change.steps import ChangePlan, Phase, Step, Way
from dshplay.errors import Problem
from dshplay.protocol import epochs
from dshplay.protocol.messages import Call
from dshplay.protocol.service_spec import read_service
from dshplay.service.keeper_session import KeeperSession, Resumed
from dshplay.service.managers.choice import manager_for
from dshplay.system import processes


class FileSteps(NamedTuple):
    """The steps that the transaction carries out, since they are about files and not about the harness."""

    write: Callable[[], None]
    restore: Callable[[], None]
    close_log: Callable[[], None]


class Executor:
    """Each step is the method of its name. When going back, `situation.after` is the service that has been restored."""

    def __init__(
        self,
        situation: Situation,
        plan: ChangePlan,
        *,
        views: HomeViews,
        driver: Driver,
        keeper: KeeperSession,
        checks: health.HealthCheck,
        log: PhaseLog,
        files: FileSteps,
    ) -> None:
        self.situation, self.plan = situation, plan
        self._views, self._driver, self._keeper, self._log, self._files = views, driver, keeper, log, files
        self._layout, self._warn, self._progress = views.layout, views.stage.warn, views.stage.context.progress
        self._checks = checks
        self._missions = dict(situation.request.missions)
        self._has_companion = False
        self._is_answering = False  # it has answered the drain
        self._paused = 0.0
        self._stopped_at: float | None = None  # when the agents' process was told to end
        self._is_new_boot = False
        self._is_in_effect = False  # the live harness has the new files
        self._resumed: Resumed = {}

    def outcome(self) -> Outcome:
        if not (self.plan.switches or self.situation.harness.is_running):
            return Outcome()
        restarted = self._is_new_boot and self.situation.harness.is_running
        way = Way.RESTART if restarted else self.plan.way
        return Outcome(way, explain(self.plan, self.situation.impact), self._paused, self._resumed)

    def run(self, steps: tuple[Step, ...]) -> None:
        for step in steps:
            self.perform(step)

    def perform(self, step: Step) -> None:
        if step in (Step.CONNECT, Step.DRAIN):
            self._refuse_from_inside()
            self._log.enter(Phase.CONTACTED)
        if step in (Step.STOP, Step.BACK_UP, Step.WRITE) and self.plan.switches:
            self._log.enter_switch(self.situation.impact, self._driver.pid)
        if step is Step.STOP:
            self._log.enter(Phase.STOPPED)
        if step is Step.START and not self.situation.harness.is_application:  # which may decline
            self._log.enter(Phase.RESTARTED)
        getattr(self, f"_{step.name.lower()}")()

    def _refuse_from_inside(self) -> None:
        if self._driver.pid:
            refuse_from_inside(self._layout, self._driver.pid)

    def _is_alive(self) -> bool:
        return self._driver.pid is not None and processes.is_alive(self._driver.pid)

    # Before anything is touched

    def _check_start(self) -> None:
        assert self.situation.after
        self._driver.check_start(self.situation.after)

    def _trial(self) -> None:
        if self._views.staged.harness.find():
            self._refuse_from_inside()
            releases = self.situation.releases
            session = upgrade.session_to_try(self._layout, releases.new) if releases else None
            self._checks.pass_trial(self.situation.impact, session, is_verified=Step.VERIFY in self.plan.steps)

    # The way forward

    def _reach_companion(self) -> bool:
        self._has_companion = self._keeper.reach_companion(self._is_alive)
        # One that has ended may have crashed for the very reason that this change removes.
        if not self._has_companion and self._is_alive():
            if self.plan.needs_drain and not self.situation.request.force:
                fix = "check that the profile's `hmr` row is on, or use `dshplay restart --force`, or stop it yourself"
                raise Problem("the running harness did not load the companion, so it cannot be drained", fix)
            self._warn("the running harness could not be drained or checked")
        return self._has_companion

    def _connect(self) -> None:
        if self._reach_companion():
            self._checks.note_before()

    def _drain(self) -> None:
        if not self._reach_companion():
            return
        force, why = self.situation.request.force, explain(self.plan, self.situation.impact)
        is_verified = Step.VERIFY in self.plan.steps
        if not force:  # a harness that hangs would keep us waiting for each answer
            self._keeper.take_pause()
        self._progress(f"draining: {why}")
        drained = self._keeper.drain(why, force=force, timeout=0 if force else None, scope=self.plan.scope)
        if drained.postponed_for:
            raise Postponed(drained.postponed_for)
        for work in drained.cut:
            self._warn(f"did not wait for {work}")
        self._is_answering = drained.harness_answers
        if drained.harness_answers and is_verified:
            self._checks.note_before()

    def _note_stop(self) -> None:
        if self._has_companion and self._stopped_at is None:
            self._paused += self._keeper.take_pause() if self._is_answering else 0
            self._stopped_at = time.monotonic()

    def _stop(self) -> None:
        self._note_stop()
        self._driver.stop(self.situation.before or self.situation.after)

    def _back_up(self) -> None:
        assert self.situation.releases
        old, new = self.situation.releases
        self._progress(f"backing up the sessions and settings of {old}")
        self._log.note_backup(upgrade.back_up(self._layout, old))
        if aside := upgrade.make_readable(self._layout, new):
            self._warn(f"{new} cannot read the newer session logs, which are now in {aside}")

    def _write(self) -> None:
        if (self.plan.switches or self.situation.harness.is_running) and epochs.are_counted(self._layout):
            self._log.note_epoch(epochs.read(self._layout).current + 1)
            epochs.begin_next(self._layout)
        self._files.write()

    def _refresh_manager(self) -> None:
        before, after = self.situation.before, self.situation.after
        for spec in {each.manager: each for each in (before, after) if each}.values():
            manager_for(self._layout, spec).refresh()
        if before and after and before.manager != after.manager:
            manager_for(self._layout, before).stop_keeper()

    def _update_keeper(self) -> None:
        after = self.situation.after
        if after and (after.running or not after.keeper_supervises):
            self._keeper.update_keeper()
            if warning := manager_for(self._layout, after).warning():
                self._warn(warning)

    def _start(self) -> None:
        self._note_stop()
        self._driver.start(self.situation.after)
        self._is_new_boot = self._is_in_effect = True

    def _await_reload(self) -> None:
        if self._has_companion:
            self._progress("waiting for the harness to reload")
            self._is_in_effect = live_rows.reload(self._keeper, self.situation.impact, self._is_alive)
        # Without a companion there is nobody to ask, but a harness that has ended must be started on the new files.
        if not self._is_in_effect and (self._has_companion or (self.situation.after and not self._is_alive())):
            self._fall_back()

    def _fall_back(self) -> None:
        """Do what the plan has for a harness that has not reloaded."""
        if self.plan.if_not_reloaded:
            self.plan = self.plan._replace(reason=Reason(Cause.NOT_RELOADED), scope=None, needs_drain=True)
            self.run(self.plan.if_not_reloaded)

    def _await_companion(self) -> None:
        if not self._keeper.reach_companion():
            self._warn("the harness has not picked up the companion; it will at its next start")

    def _verify(self) -> None:
        if self._is_in_effect:
            self._checks.verify(self.situation.after, self.situation.impact)

    def _keep_release(self) -> None:
        self._log.enter(Phase.FINAL)

    def _advise_restart(self) -> None:
        assert self.plan.reason
        self._warn(self._driver.advise_restart(self.plan.reason, self.situation.after, self._missions))

    def _resume(self) -> None:
        if not (self._has_companion or self._is_new_boot):
            return
        if self._is_answering and self._stopped_at is None:
            self._paused += self._keeper.take_pause()
        restarted_for = str(self.plan.reason) if self._is_new_boot and self.plan.reason else None
        self._resumed = self._keeper.release(restarted_for, self._missions if self._is_new_boot else {})
        for session, each in self._resumed.items():
            if each["outcome"] == "held":
                self._warn(f"{session} was not resumed: {each['why']}")
        if count := sum(each["outcome"] == "resumed" for each in self._resumed.values()):
            self._paused += time.monotonic() - self._stopped_at if self._stopped_at else 0
            self._progress(f"resumed {count} session{'s' * (count > 1)}")

    def _withdraw(self) -> None:
        before, after = self.situation.before, self.situation.after
        if Phase.CONTACTED in self._log.phases:
            self._keeper.withdraw_companion()
        if not after or (after.keeper_supervises and not after.running):
            if before:
                manager_for(self._layout, before).stop_keeper()
            self._keeper.dismiss_keeper()

    # The way back

    def _drain_for_undo(self) -> None:
        self._has_companion = self._keeper.await_ready(3)
        if self._has_companion:
            self._progress("draining: a rollback")
            self._keeper.drain("a rollback", force=True, scope=self.plan.scope)

    def _restore_files(self) -> None:
        self._files.restore()
        self.situation = self.situation._replace(after=read_service(self._layout))

    def _await_old_rows(self) -> None:
        # A plan with a scope was made from the companion's word, and may need no drain.
        self._has_companion |= self.plan.scope is not None
        is_back = False
        if self._has_companion:
            with suppress(Problem):
                is_back = live_rows.reload(self._keeper, self._views.rows_on_disk(self._log.rows), self._is_alive)
            if not is_back:
                self._fall_back()

    def _restore_data(self) -> None:
        assert self._log.backup
        if aside := upgrade.restore(self._layout, self._log.backup):
            self._warn(f"what the other release wrote is now in {aside}")

    def _start_previous(self) -> None:
        self._is_new_boot = self._driver.start_previous(self._log.previous, self.situation.after)

    def _close_log(self) -> None:
        self.mark_undone(self._log.epoch)
        self._files.close_log()

    def mark_undone(self, first_epoch: int | None) -> None:
        """Have the keeper resume the turns that have failed since that epoch. The old files must be in force."""
        if first_epoch is None:
            return
        # A key changes without a reload, and a turn must not be resumed before the harness has the old one back.
        if self.situation.before and self._is_alive() and self._log.has_written(self._layout.credentials):
            with suppress(Problem):
                self._keeper.ask(Call.RELOAD_ROWS, rows=[])
        epochs.begin_next(self._layout, undone_since=first_epoch)
