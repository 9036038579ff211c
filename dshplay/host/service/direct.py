"""A change under a harness that we can stop and start: trial, drain, stop, write, start, check, resume."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dshplay.errors import Problem
from dshplay.harness.versions import order
from dshplay.host import disk, processes, store
from dshplay.host.service import code, health, upgrade
from dshplay.host.service.impact import Impact, assess
from dshplay.host.service.managers import manager_for
from dshplay.host.service.process import Spec, keeper_supervises, terminate
from dshplay.host.service.switch import Switch
from dshplay.host.stage import Stage
from dshplay.host.trial import boot_wait, failure_summary


class DirectSwitch(Switch):
    @contextmanager
    def changing(self) -> Iterator[None]:
        stage, requests = self.stage, self.stage.requests
        after = stage.read_state(stage.layout.service)
        if not (self.process or self.before or after):
            yield
            return
        staged, untouched = self._view(True), self._view(False)
        impact = assess(staged, untouched)
        is_ours = bool(
            self.process and (self.before or after).get("manager") and self._is_managed(self.before or after)
        )
        wanted = self._wanted(after)
        why = self._reason(impact, after, is_ours) if wanted else None if wanted is None else "a stop"
        stops = bool(self.process and wanted is not None and why)
        reloads = bool(self.process and not stops and (impact.rows or impact.restart))
        old, new = self._versions(after, staged, untouched)
        is_upgrade = order(new) > order(old)
        if wanted is not False and (stops or reloads or (wanted and is_upgrade)) and staged.find_release():
            self._refuse_from_inside()
            health.pass_trial(staged, untouched, upgrade.newest_session(self.layout) if is_upgrade else None)
        with ExitStack() as held:
            held.callback(self.contact.close)
            with self._switching():
                if (self._find_process() or (None,))[0] != (self.process or (None,))[0]:
                    self.process = self._find_process()
                    stops = bool(self.process and wanted is not None)
                self.journal.record.setdefault("previous", self._previous(is_ours))
                # New rows, and the few that are known to be safe, need no keeper in a harness that has none.
                drains = stops or (reloads and bool(self.before or after or impact.restart))
                drained = drains and self._drain(why or "a reload", requests.get("force", False), required=stops)
                unwell = health.unwell(self.contact.ask("rows")) if drained else None
                if stops or reloads or (wanted and not self.process):
                    self._mark(switched=True, rows=list(impact.rows))
                if stops:
                    self._stop(self.before or after)
                if old != new:
                    self._prepare_data(old, new)
                yield
                self._refresh(after, stops)
                if wanted and (stops or not self.process):
                    self._start(after, impact, unwell)
                elif reloads and drained:
                    self._confirm_reload(after, impact, unwell)
                elif after.get("adopted") and self.process and not self.contact.reach_companion():
                    stage.warn("the harness has not picked up the companion; it will at its next start")
                if old != new:
                    # From here on the new release may hold work, so nothing takes it back by itself.
                    self._mark(final=True)
                if reloads and not after and impact.outlasts_reload:
                    stage.warn(f"restart the harness, since {impact.restart}; with dsh_service, dshplay does that")
            self._finish(after, drained or bool(wanted and not self.process), why if stops and wanted else None)

    def _versions(self, after: Spec, staged: Stage, untouched: Stage) -> tuple[str, str]:
        """The release before and after, where the service changes from one to another."""
        changes = after and self.before and not after["adopted"] and after["executable"] != self.before["executable"]
        if not changes or not Path(self.before["executable"]).exists():
            return "0", "0"
        return untouched.release.version, staged.release.version

    def _prepare_data(self, old: str, new: str) -> None:
        self.progress(f"backing up the sessions and settings of {old}")
        self._mark(backup=str(upgrade.back_up(self.layout, old)))
        if shelf := upgrade.make_readable(self.layout, new):
            self.stage.warn(f"{new} cannot read the newer session logs, which are now in {shelf}")

    def _is_managed(self, spec: Spec) -> bool:
        pid = manager_for(self.layout, spec).pid()
        return bool(self.process and pid and pid in (self.process.pid, *processes.ancestors(self.process.pid)))

    def _wanted(self, after: Spec) -> bool | None:
        """Whether a harness should run afterwards. None when that is not ours to say."""
        if not after:
            return False if self.before and not self.before["adopted"] else None
        if "running" in self.stage.requests or after["running"] != self.before.get("running"):
            return bool(self.stage.requests.get("running", after["running"]))
        # One that a person has stopped through systemd stays stopped.
        return bool(self.process or (after["running"] and keeper_supervises(after)))

    def _reason(self, impact: Impact, after: Spec, is_ours: bool) -> str | None:
        taking_over = not is_ours and (impact or "running" in self.stage.requests)
        return self.stage.requests.get("restart") or impact.restart or ("taking it over" if taking_over else None)

    def _previous(self, is_ours: bool) -> Spec | None:
        """How to bring back what runs now."""
        if self.process is None or is_ours:
            return (self.before or self.stage.read_state(self.layout.service)) if self.process else None
        arguments = processes.launch_arguments(self.process)
        launcher = self.process.argv[: len(self.process.argv) - len(arguments)]
        overlay = store.root() / "companion" / f"overlay-{processes.identity(self.process.pid) or ''}".replace("/", "-")
        disk.make_private_directory(overlay.parent)
        disk.write_atomic(overlay, code.overlay(self.layout))
        at = 2 if arguments[0] == "--profile" else 1
        argv = [*launcher, *arguments[:at], "--patch", str(overlay), *arguments[at:]]
        return {
            "manager": "process",
            "argv": argv,
            "inherited": self.process.env,
            "env": {},
            "workdir": self.process.cwd,
        }

    def _stop(self, spec: Spec) -> None:
        self.progress("stopping the harness")
        self._mark(stopped=True)
        if spec:
            manager_for(self.layout, spec).stop()
        if self.process and (left := self._find_process()):
            terminate(self.layout, left.pid)
        self.contact.withdraw_companion()

    def _refresh(self, after: Spec, stopped: bool) -> None:
        """Make the service manager and the keeper follow the files."""
        if not stopped and after == self.before and not self.stage.requests and not self._touches_service():
            return
        if after != self.before or self._touches_service() or "refresh" in self.stage.requests:
            for spec in {each["manager"]: each for each in (self.before, after) if each}.values():
                manager_for(self.layout, spec).refresh()
        has_keeper = after and (after["running"] or not keeper_supervises(after))
        if self.before and after and self.before["manager"] != after["manager"]:
            manager_for(self.layout, self.before).stop_keeper()
        if has_keeper and (not stopped or self._touches_service()):
            self.contact.update_keeper()

    def _start(self, spec: Spec, impact: Impact, unwell: set[str] | None) -> None:
        manager, deadline = manager_for(self.layout, spec), time.monotonic() + boot_wait(spec)
        for other in processes.harnesses_of(self.layout.home):
            # Turning linger on starts the user's manager, which starts the new unit by itself.
            if keeper_supervises(spec) or manager.pid() not in (other.pid, *processes.ancestors(other.pid)):
                raise Problem(f"another harness runs on this home, as process {other.pid}", "stop it first")
        self.progress("starting the harness")
        logged = self.layout.log.stat().st_size if self.layout.log.exists() else 0
        manager.start()
        pid = manager.pid()
        while not self.contact.ask("await_ready", timeout=0.5):
            if not (pid and processes.is_alive(pid)) or time.monotonic() > deadline:
                manager.stop()
                fresh = (disk.read_optional(self.layout.log) or b"")[logged:].decode(errors="replace")
                output = failure_summary(fresh or "\n".join(manager.log_tail(40)))
                what = "did not start" if time.monotonic() < deadline else f"was not ready within {boot_wait(spec):g} s"
                raise Problem(f"the harness {what}:\n{output}", "see `dshplay logs`")
        self._check(self.contact.ask("rows"), impact, unwell, spec)

    def _confirm_reload(self, after: Spec, impact: Impact, unwell: set[str] | None) -> None:
        self.progress("waiting for the harness to reload")
        rows = health.await_reload(self.contact, impact)
        if rows is not None:
            self._check(rows, impact, unwell, after)
        elif after:
            self._drain("it did not reload", False, required=True)
            self._stop(after)
            self._start(after, impact, unwell)
        else:
            self.stage.warn("the harness has not reloaded its patch files; restart it")

    @contextmanager
    def undoing(self) -> Iterator[None]:
        record = self.journal.record
        previous, switched = record.get("previous"), record.get("switched")
        if not (switched or record.get("contacted") or self.before):
            yield
            return
        # A harness that is not ours, and that we never stopped, follows its files back by itself.
        untouched = bool(self.process and not self.before and not record.get("stopped"))
        restarts = switched and not untouched and bool(self.journal.changes or not self.process)
        with ExitStack() as held:
            held.callback(self.contact.close)
            with self._switching():
                self.process = self._find_process()
                reloads = bool(switched and untouched and record.get("contacted"))
                drained = bool((restarts or reloads) and self.process and self._drain_for_rollback())
                if restarts:
                    self._stop(self.before)
                yield
                if reloads and drained:
                    self._await_rows_back()
                if "backup" in record and (shelf := upgrade.restore(self.layout, Path(record["backup"]))):
                    self.stage.warn(f"what the other release wrote is now in {shelf}")
                restored = disk.read_state(self.layout.service)
                for spec in {each["manager"]: each for each in (self.before, restored) if each}.values():
                    manager_for(self.layout, spec).refresh()
                if self.before and not restored:
                    manager_for(self.layout, self.before).stop_keeper()
                if restored and restored["running"]:
                    self.contact.update_keeper()
                if restarts and previous and not self._find_process():
                    if previous.get("adopted") and not restored:
                        manager_for(self.layout, previous).start()  # it has no companion to report any more
                    else:
                        self._start(previous, Impact({}, None), None)
                # The journal must be gone before the keeper will resume anything.
                self.journal.discard()
            self._finish(restored, bool(restarts and previous) or (reloads and drained), None)
