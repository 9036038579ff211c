"""The driver for the Desktop application, which owns the process. Only the companion can see or reach it."""

from __future__ import annotations

import time

from dshplay.change.phase_log import PhaseLog
from dshplay.change.plan import Harness
from dshplay.change.reasons import Reason
from dshplay.change.steps import Phase
from dshplay.errors import Problem
from dshplay.profile.stage import Stage
from dshplay.protocol.service_spec import ServiceSpec, boot_wait
from dshplay.service.keeper_session import KeeperSession


class DesktopDriver:
    def __init__(self, stage: Stage, before: ServiceSpec | None, keeper: KeeperSession, log: PhaseLog) -> None:
        self._stage, self._before, self._keeper, self._log = stage, before, keeper, log
        self.pid: int | None = None

    def look(self, after: ServiceSpec | None, *, is_affected: bool) -> Harness:
        if not is_affected:
            return Harness.APP_CLOSED
        self._log.enter_application()
        if not (self._keeper.await_ready(3) if self._before else self._keeper.reach_companion()):
            if self._stage.request.restart:
                self._stage.warn("the application is not running, so there is nothing to restart")
            return Harness.APP_CLOSED
        self.pid = self._keeper.harness_pid()
        return Harness.APP_RESTARTABLE if self._keeper.can_restart_application() else Harness.APP_OPEN

    def look_again(self, after: ServiceSpec | None, seen: Harness) -> Harness:
        return seen

    def previous(self, after: ServiceSpec | None) -> ServiceSpec | None:
        return None

    def check_start(self, spec: ServiceSpec) -> None:
        """The application sees to that."""

    def stop(self, spec: ServiceSpec | None) -> None:
        raise AssertionError("only a person stops the application, so no plan has this step")

    def start(self, spec: ServiceSpec | None) -> None:
        self._stage.context.progress("asking the application to restart")
        had_restarted = Phase.RESTARTED in self._log.phases
        self._log.enter(Phase.RESTARTED)
        if not self._keeper.restart_application():
            if not had_restarted:
                self._log.leave(Phase.RESTARTED)
            raise Problem("the restart was declined in the application, or not answered", "run this again, and agree")
        limit = boot_wait(spec or self._before)
        deadline = time.monotonic() + limit
        while not self._keeper.await_ready(0.5):
            if time.monotonic() > deadline:
                raise Problem(f"the application was not back within {limit:g} s", "open it; its work resumes")

    def start_previous(self, previous: ServiceSpec | None, restored: ServiceSpec | None) -> bool:
        if not self._keeper.await_ready(3):  # a keeper that has just started has not heard from it yet
            return False  # it boots the old files when someone opens it
        self._stage.context.progress("asking the application to restart, for the rollback")
        if self._keeper.restart_application():
            self._keeper.await_ready(boot_wait(self._before))
        else:
            self._stage.warn("the files are back, but the application runs the change until it restarts")
        return True

    def advise_restart(self, why: Reason, after: ServiceSpec | None, missions: dict[str, str]) -> str:
        self._keeper.expect_manual_restart(str(why), missions)
        then = "its work resumes" if after else "only with dsh_service would its work resume"
        return f"a manual restart is needed ({why}): quit the application and open it; {then}"
