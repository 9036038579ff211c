"""Gathering the status from the keeper's parts."""

from __future__ import annotations

from dataclasses import dataclass

from dshplay.keeper.changes import Changes
from dshplay.keeper.gate import drain
from dshplay.keeper.gate.gatekeeper import Gatekeeper
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.power.controller import PowerController
from dshplay.keeper.resume.resumer import Resumer
from dshplay.keeper.supervisor import Supervisor
from dshplay.keeper.workers.crash_undo import CrashUndo
from dshplay.keeper.workers.postponed import PostponedChanges
from dshplay.keeper.workers.restarts import Restarts
from dshplay.protocol.reports import SessionReport
from dshplay.protocol.status import HarnessState, KeeperProcess, KeeperStatus, SessionStatus


def _session(report: SessionReport) -> SessionStatus:
    doing = [wait.what for wait in drain.unfinished(report, ignored=[])]
    return SessionStatus(
        session=report.session, parent=report.parent, goal=report.goal, queued=report.queued, doing=doing
    )


@dataclass(frozen=True, kw_only=True)
class StatusReader:
    process: KeeperProcess
    link: CompanionLink
    changes: Changes
    gate: Gatekeeper
    resumer: Resumer
    restarts: Restarts
    supervisor: Supervisor
    crash_undo: CrashUndo
    power: PowerController
    postponed: PostponedChanges

    def _state(self) -> HarnessState:
        is_booting = self.link.is_connected and not self.link.is_online
        if self.restarts.under_way or self.crash_undo.under_way or self.changes.is_switching or is_booting:
            return "restarting"
        return "online" if self.link.is_online else "offline"

    def read(self) -> KeeperStatus:
        return KeeperStatus(
            state=self._state(),
            power=self.power.status(),
            pid=self.link.pid,
            boot_id=self.link.boot_id,
            ready=self.link.is_online,
            cannot=self.link.lacks,
            sessions=[_session(each) for each in self.link.sessions],
            waiting_for=[str(each) for each in self.gate.waiting_for],
            pending=self.resumer.pending(),
            held=self.resumer.held_reasons(),
            last_restart=self.restarts.last(),
            restart_needed=self.restarts.needed_by_hand,
            crash_loop=self.supervisor.has_given_up and not self.crash_undo.under_way,
            undone=self.crash_undo.notice(),
            later=self.postponed.status(),
            keeper=self.process,
        )
