"""A change under a Desktop application, which owns the process. Only the companion can see or reach it."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from dshplay.change import health
from dshplay.change.cutover import Switch
from dshplay.change.impact import Impact, assess
from dshplay.change.trial import boot_wait
from dshplay.errors import Problem
from dshplay.service.managers.process import Spec
from dshplay.system import disk, processes


class DesktopSwitch(Switch):
    def _find_process(self) -> None:
        return None

    def _is_open(self) -> bool:
        self._mark(contacted=True, desktop=True)
        if self.contact.ask("await_ready", timeout=3) if self.before else self.contact.reach_companion():
            self.process = processes.Process(self.contact.ask("status")["pid"], [], {}, "")
        return self.process is not None

    @contextmanager
    def changing(self) -> Iterator[None]:
        requests, after = self.stage.requests, self.stage.read_state(self.stage.layout.service)
        staged, untouched = self._view(True), self._view(False)
        impact = assess(staged, untouched)
        why = requests.get("restart") or impact.restart
        with closing(self.contact):
            is_open = bool(impact or why) and self._is_open()
            restarts = bool(is_open and why and self.contact.ask("can_restart"))
            if is_open:
                self._refuse_from_inside()
            elif "restart" in requests:
                self.stage.warn("the application is not running, so there is nothing to restart")
            if (impact or restarts) and staged.find_release():
                health.pass_trial(staged, untouched, None)
            with self._switching():
                drained = bool(is_open and (impact or restarts))
                if drained:
                    self._drain(why or "a reload", requests.get("force", False), required=True)
                    self._mark(switched=True, rows=list(impact.rows))
                yield
                if after and not is_open:
                    self.contact.update_keeper()
                if restarts:
                    self._restart(after or self.before, impact)
                elif is_open:
                    self._without_restart(after, impact)
            self._finish(after, drained, why if restarts else None)
            if after and is_open and self._touches_service():
                self.contact.update_keeper()  # not earlier, since the drain would end with the keeper

    def _restart(self, spec: Spec, impact: Impact) -> None:
        if impact.rows and not impact.packages:
            health.await_reload(self.contact, impact)  # so that a refusal has one whole reload to take back
        self.progress("asking the application to restart")
        if not self.contact.ask("restart_application"):
            raise Problem("the restart was declined in the application, or not answered", "run this again, and agree")
        self._mark(restarted=True)
        deadline = time.monotonic() + boot_wait(spec)
        while not self.contact.ask("await_ready", timeout=0.5):
            if time.monotonic() > deadline:
                raise Problem(f"the application was not back within {boot_wait(spec):g} s", "open it; its work resumes")
        self._check(self.contact.ask("rows"), impact, spec)

    def _without_restart(self, after: Spec, impact: Impact) -> None:
        requests = self.stage.requests
        why = requests.get("restart") or (impact.outlasts_reload and impact.restart)
        if impact.rows and not why:
            rows = health.await_reload(self.contact, impact)
            why = "a change that it has not reloaded" if rows is None else None
            self._check(rows or [], impact, after)
        if why:
            self.contact.ask("expect_manual_restart", why=why, missions=requests.pop("missions", {}))
            then = "its work resumes" if after else "only with dsh_service would its work resume"
            self.stage.warn(f"a manual restart is needed ({why}): quit the application and open it; {then}")

    @contextmanager
    def undoing(self) -> Iterator[None]:
        record = self.journal.record
        with closing(self.contact):
            with self._switching():
                drained = bool(record.get("switched") and self._drain_for_rollback())
                changed = bool(self.journal.changes)
                yield
                if drained and changed and record.get("restarted"):
                    self.progress("asking the application to restart, for the rollback")
                    if self.contact.ask("restart_application"):
                        self.contact.ask("await_ready", timeout=boot_wait(self.before))
                    else:
                        self.stage.warn("the files are back, but the application runs the change until it restarts")
                elif drained:
                    self._await_rows_back()
                self.journal.discard()
            self._finish(disk.read_state(self.layout.service), drained, None)
