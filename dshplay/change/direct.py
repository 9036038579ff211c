"""A change under a harness that we can stop and start: trial, drain, stop, write, start, check, resume."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from dshplay import store
from dshplay.change import health, upgrade
from dshplay.change.cutover import Switch
from dshplay.change.impact import Impact, assess
from dshplay.change.plan import Course, Releases
from dshplay.change.transaction import StillDown
from dshplay.change.trial import boot_wait, failure_summary
from dshplay.errors import Problem
from dshplay.profile.stage import Stage
from dshplay.service import code
from dshplay.service.managers.choice import manager_for
from dshplay.service.managers.process import Spec, first_directory, keeper_supervises, terminate
from dshplay.service.running_harnesses import running_harnesses
from dshplay.system import disk, processes


def _rival(process: processes.Process) -> Problem:
    return Problem(f"another harness runs on this home, as process {process.pid}", "stop it first")


class DirectSwitch(Switch):
    @contextmanager
    def changing(self) -> Iterator[None]:
        after = self.stage.read_state(self.layout.service)
        if not (self.process or self.before or after):
            yield
            return
        staged, untouched = self._view(True), self._view(False)
        course = self._course(after, assess(staged, untouched), self._releases(after, staged, untouched))
        if course.starts:
            self._check_can_start(after)
        if course.needs_trial and staged.find_release():
            self._refuse_from_inside()
            health.pass_trial(staged, untouched, upgrade.newest_session(self.layout) if course.upgrades else None)
        with closing(self.contact):
            with self._switching():
                course = self._follow_process(course, after)
                self.journal.record.setdefault("previous", self._previous(after))
                drained = self._drain_for(course, after)
                self._make_way(course, after)
                yield
                self._take_effect(course, after, drained)
            restarted_for = course.stop_for if course.stops and course.starts else None
            self._finish(after, drained or (course.starts and not course.runs_now), restarted_for)

    def _course(self, after: Spec, impact: Impact, releases: Releases | None) -> Course:
        should_run = self._should_run(after)
        stop_for = self._reason(impact, after) if should_run else None if should_run is None else "a stop"
        return Course(impact, bool(self.process), should_run, stop_for, releases)

    def _check_can_start(self, spec: Spec) -> None:
        """What the trial copy, with a home and a directory of its own, would not notice."""
        if spec["workdir"] and self.stage.stat(Path(spec["workdir"])).kind != "directory":
            raise Problem(f"the service's directory, {spec['workdir']}, has gone", "create it, or apply the playbook")
        for other in running_harnesses(self.layout):
            if self.process and other.pid != self.process.pid:
                raise _rival(other)

    def _follow_process(self, course: Course, after: Spec) -> Course:
        """The harness may have ended, or been started again, since the course was set."""
        seen, self.process = self.process, self._find_process()
        if (seen and seen.pid) == (self.process and self.process.pid):
            return course
        return course._replace(
            runs_now=bool(self.process),
            should_run=course.should_run or self._should_run(after),
            stop_for=course.stop_for or "a harness that has only just started",
        )

    def _drain_for(self, course: Course, after: Spec) -> bool:
        # New rows, and the few that are known to be safe, need no keeper in a harness that has none.
        if not (course.stops or (course.reloads and (self.before or after or course.impact.restart))):
            return False
        why = str(course.stop_for) if course.stops else "a reload"
        return self._drain(why, self.stage.requests.get("force", False), required=course.stops)

    def _make_way(self, course: Course, after: Spec) -> None:
        if course.stops or course.reloads or course.starts:
            self._mark(switched=True, rows=list(course.impact.rows))
        if course.stops:
            self._stop(self.before or after)
        if course.releases:
            self._prepare_data(*course.releases)

    def _take_effect(self, course: Course, after: Spec, drained: bool) -> None:
        impact = course.impact
        self._refresh(after, course.stops)
        if course.starts:
            self._start(after, impact)
        elif course.reloads and drained:
            self._confirm_reload(after, impact)
        elif after.get("adopted") and self.process and not self.contact.reach_companion():
            self.stage.warn("the harness has not picked up the companion; it will at its next start")
        if course.releases:
            # From here on the new release may hold work, so nothing takes it back by itself.
            self._mark(final=True)
        if course.reloads and not after and impact.outlasts_reload:
            self.stage.warn(f"restart the harness, since {impact.restart}; with dsh_service, dshplay does that")

    def _releases(self, after: Spec, staged: Stage, untouched: Stage) -> Releases | None:
        changes = after and self.before and not after["adopted"] and after["executable"] != self.before["executable"]
        if not changes or not Path(self.before["executable"]).exists():
            return None
        releases = Releases(untouched.release.version, staged.release.version)
        return releases if releases.old != releases.new else None

    def _prepare_data(self, old: str, new: str) -> None:
        self.progress(f"backing up the sessions and settings of {old}")
        self._mark(backup=str(upgrade.back_up(self.layout, old)))
        if shelf := upgrade.make_readable(self.layout, new):
            self.stage.warn(f"{new} cannot read the newer session logs, which are now in {shelf}")

    def _is_ours(self, after: Spec) -> bool:
        spec = self.before or after
        if not (self.process and spec):
            return False
        return manager_for(self.layout, spec).pid() in (self.process.pid, *processes.ancestors(self.process.pid))

    def _should_run(self, after: Spec) -> bool | None:
        if not after:
            return False if self.before and not self.before["adopted"] else None
        if "running" in self.stage.requests or after["running"] != self.before.get("running"):
            return bool(self.stage.requests.get("running", after["running"]))
        # One that a person has stopped through systemd stays stopped.
        is_due = keeper_supervises(after) or "left_down" in self.stage.requests
        return bool(self.process or (after["running"] and is_due))

    def _reason(self, impact: Impact, after: Spec) -> str | None:
        taking_over = (impact or "running" in self.stage.requests) and not self._is_ours(after)
        return self.stage.requests.get("restart") or impact.restart or ("taking it over" if taking_over else None)

    def _previous(self, after: Spec) -> Spec | None:
        """How to bring back what runs now."""
        if self.process is None:
            return None
        if self._is_ours(after):
            return self.before or after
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
            "workdir": first_directory(self.process.cwd),
        }

    def _stop(self, spec: Spec) -> None:
        self.progress("stopping the harness")
        self._mark(stopped=True)
        if spec:
            manager_for(self.layout, spec).stop()
        if self.process and self._is_alive():
            terminate(self.layout, self.process.pid)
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

    def _start(self, spec: Spec, impact: Impact) -> None:
        manager, deadline = manager_for(self.layout, spec), time.monotonic() + boot_wait(spec)
        for other in running_harnesses(self.layout):
            # Turning linger on starts the user's manager, which starts the new unit by itself.
            if keeper_supervises(spec) or manager.pid() not in (other.pid, *processes.ancestors(other.pid)):
                raise _rival(other)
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
        self._check(self.contact.ask("rows"), impact, spec)

    def _confirm_reload(self, after: Spec, impact: Impact) -> None:
        self.progress("waiting for the harness to reload")
        rows = health.await_reload(self.contact, impact)
        if rows is not None:
            self._check(rows, impact, after)
        elif after:
            self._drain("it did not reload", False, required=True)
            self._stop(after)
            self._start(after, impact)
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
        with closing(self.contact):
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
                    self._start_previous(previous, restored)
                # The journal must be gone before the keeper will resume anything.
                self.journal.discard()
            self._finish(restored, bool(restarts and previous) or (reloads and drained), None)

    def _start_previous(self, previous: Spec, restored: Spec) -> None:
        try:
            if previous.get("adopted") and not restored:
                manager_for(self.layout, previous).start()  # it has no companion to report any more
            else:
                self._start(previous, Impact({}, None))
        except Problem as problem:
            raise StillDown(f"the files are as they were, but {problem.message}", problem.fix) from None
