"""The steps that take a running harness through a change of its files, whoever owns its process."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dshplay.change import health
from dshplay.change.impact import Impact, expected
from dshplay.change.transaction import refuse_from_inside
from dshplay.change.trial import BOOT_WAIT
from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.keeper.gate.drain import SILENT
from dshplay.profile.stage import Stage
from dshplay.service.keeper_session import KeeperSession
from dshplay.service.managers.choice import manager_for
from dshplay.service.managers.process import Spec, keeper_supervises
from dshplay.service.running_harnesses import profile_of, running_harnesses
from dshplay.system import disk, processes
from dshplay.system.locks import Lock

if TYPE_CHECKING:
    from dshplay.change.undo.log import UndoLog


class Switch:
    def __init__(self, stage: Stage, journal: UndoLog, switching: Lock) -> None:
        self.switching = switching
        self.stage, self.journal, self.progress = stage, journal, stage.progress
        self.before = disk.read_state(stage.layout.service)
        self.process = self._find_process()
        booted = self.before.get("profile") or (self.process and profile_of(self.process))
        self.layout = Layout(stage.layout.home, booted or stage.layout.profile_name)
        self.contact = KeeperSession(self.layout, self.progress)
        self.unwell: set[str] | None = None  # the rows that failed before the change, if the harness has said

    def changing(self) -> AbstractContextManager[None]:
        """Around the writing of the stage."""
        raise NotImplementedError

    def undoing(self) -> AbstractContextManager[None]:
        """Around the undoing of the journal."""
        raise NotImplementedError

    def _find_process(self) -> processes.Process | None:
        found = running_harnesses(self.stage.layout)
        if len(found) > 1 and self.before:
            ours = manager_for(self.stage.layout, self.before).pid()
            found.sort(key=lambda each: ours not in (each.pid, *processes.ancestors(each.pid)))
        return found[0] if found else None

    def _view(self, staged: bool) -> Stage:
        """The home through the profile that runs, which need not be the play's."""
        stage = self.stage
        service = stage.read_state(stage.layout.service) if staged else self.before
        release = None if service else stage.find_release()
        executable = service.get("executable") or (release and release.executable)
        view = Stage(self.layout, Path(executable) if executable else None)
        view.accepted, view.secrets, view.progress, view.warnings = (
            stage.accepted,
            stage.secrets,
            stage.progress,
            stage.warnings,
        )
        if staged:
            view.continue_from(stage)
        return view

    @contextmanager
    def _switching(self) -> Iterator[None]:
        """While this is held, the keeper neither starts the harness nor resumes its work.

        A failure leaves it held, so that nothing runs on the failed boot before the rollback.
        """
        self.switching.acquire(BOOT_WAIT, lambda: None)
        yield
        self.switching.release()

    def _mark(self, **facts: Any) -> None:
        self.journal.record.update(facts)
        self.journal.save()

    def _refuse_from_inside(self) -> None:
        if self.process:
            refuse_from_inside(self.layout, self.process.pid)

    def _is_alive(self) -> bool:
        return self.process is not None and processes.is_alive(self.process.pid)

    def _drain(self, why: str, force: bool, required: bool) -> bool:
        self._refuse_from_inside()
        self._mark(contacted=True)
        if not self.contact.reach_companion(self._is_alive):
            if not self._is_alive():
                return False  # it has crashed, perhaps for the very reason that this change removes
            if required and not force:
                fix = "check that the profile's `hmr` row is on, or use `dshplay restart --force`, or stop it yourself"
                raise Problem("the running harness did not load the companion, so it cannot be drained", fix)
            self.stage.warn("the running harness could not be drained")
            return False
        self.progress(f"draining: {why}")
        cut = self.contact.ask("drain", why=why, timeout=0 if force else None, force=force)
        for each in cut:
            self.stage.warn(f"did not wait for {each}")
        self.unwell = None if SILENT in cut else health.unwell(self.contact.ask("rows"))
        return True

    def _touches_service(self) -> bool:
        ours = (
            self.stage.resolve(self.layout.state),
            Path.home() / ".config/systemd",
            Path.home() / "Library/LaunchAgents",
        )
        return any(write.path.is_relative_to(each) for write in self.stage.writes for each in ours)

    def _check(self, rows: list[dict[str, Any]], impact: Impact, spec: Spec) -> None:
        if not health.unwell(rows):
            return
        live = Stage(self.layout, Path(spec["executable"]) if spec.get("executable") else self.stage.dsh_bin)
        live.accepted, live.secrets, live.warnings = self.stage.accepted, self.stage.secrets, self.stage.warnings
        if live.find_release():
            health.check_rows(live, rows, impact, self.unwell)

    def _finish(self, after: Spec, resumes: bool, restarted_for: str | None) -> None:
        if resumes:
            missions = self.stage.requests.pop("missions", {}) if restarted_for or not self.process else {}
            outcomes = self.contact.ask("release", restarted_for=restarted_for, missions=missions)
            self.journal.record["resumed"] = outcomes
            for session, each in outcomes.items():
                if each["outcome"] == "held":
                    self.stage.warn(f"{session} was not resumed: {each['why']}")
            if count := sum(each["outcome"] == "resumed" for each in outcomes.values()):
                self.progress(f"resumed {count} session{'s' * (count > 1)}")
        if self.journal.record.get("contacted"):
            self.contact.withdraw_companion()
        if not after or (keeper_supervises(after) and not after["running"]):
            if self.before:
                manager_for(self.layout, self.before).stop_keeper()
            self.contact.dismiss_keeper()

    def _drain_for_rollback(self) -> bool:
        if not self.contact.ask("await_ready", timeout=3):
            return False
        self.progress("draining: a rollback")
        self.contact.ask("drain", why="a rollback", timeout=None, force=True)
        return True

    def _await_rows_back(self) -> None:
        """The harness reloads the old files as it did the new, and that too can cut work off."""
        with suppress(Problem):
            health.await_reload(self.contact, expected(self._view(False), self.journal.record.get("rows", [])))
