"""Taking a play's staged changes to the real host, wholly or not at all."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from dshplay import store
from dshplay.change.interruptions import StillDown, refuse_from_inside
from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.profile.stage import Stage
from dshplay.service import ownership
from dshplay.system import disk

if TYPE_CHECKING:
    from dshplay.change.cutover import Cutover
    from dshplay.change.undo.log import UndoLog
    from dshplay.system.locks import Lock

OTHER_RUN_WAIT = 1800


@contextmanager
def harness_locks(layout: Layout) -> Iterator[None]:
    from dshplay.system.locks import harness_lock

    with harness_lock(layout.manifest), harness_lock(layout.credentials):
        yield


def _status(layout: Layout) -> dict[str, Any]:
    from dshplay.service.status import status

    return status(layout)


class Transaction:
    """`replay` stages the tasks since the last commit again, for when their input has changed meanwhile."""

    def __init__(self, stage: Stage, replay: Callable[[], object], **about: Any) -> None:
        self.stage = stage
        # A play as root may name a user's home and change other things. Its records must not go there.
        self._is_guest = bool(ownership.other_owner(stage.layout))
        self.layout = Layout(store.root() / "guest") if self._is_guest else stage.layout
        self._replay = replay
        self._about = about
        self._journal: UndoLog | None = None
        self._lock: Lock | None = None
        self._held = ExitStack()
        self.resumed: dict[str, dict[str, str]] = {}
        self.archived: int | None = None  # its number in the history
        self.requested_on: str | None = None  # the boot on which a restart was asked for
        self.only_recovers = False
        self._had_home = self.layout.home.exists()

    @property
    def has_committed(self) -> bool:
        return self._journal is not None

    def recover(self) -> None:
        """Wait for a run that is in the middle of a change, and undo the change if that run has died."""
        disk.mend(self.layout.state)
        ownership.refuse_a_copy(self.layout)
        if (self.layout.state / "pending").exists():
            self._hold()
            self.stage.sweep_scratch(self.layout.profile.resolve().parent)
            self.close()

    def _hold(self) -> None:
        from dshplay.change.undo.log import UndoLog, pending_directory
        from dshplay.system.locks import Lock

        if self._lock:
            return
        self._held.callback(disk.remove_if_empty, disk.make_private_directory(self.layout.state))
        self._lock = Lock(self.layout.state / "lock")
        self._lock.acquire(OTHER_RUN_WAIT, self._before_waiting)
        self._held.callback(self._lock.release)
        self._switching = Lock(self.layout.state / "switching")
        self._held.callback(self._switching.release)
        if pending_directory(self.layout).exists():
            self.stage.context.progress("undoing a change that an earlier run left unfinished")
            self._undo_unfinished(UndoLog(pending_directory(self.layout)))

    def _undo_unfinished(self, journal: UndoLog) -> None:
        try:
            self._undo(journal)
        except StillDown as problem:
            if self.only_recovers:
                raise
            # This run may be the very repair.
            self.stage.warn(problem.message)
            self.stage.request = self.stage.request._replace(left_down=True)
            journal.discard()
            self._switching.release()

    def _before_waiting(self) -> None:
        if harness := _status(self.layout)["pid"]:
            refuse_from_inside(self.layout, harness)  # the other run's drain may be waiting for us
        self.stage.context.progress("waiting for another dshplay run on this home")

    def _refresh(self) -> None:
        if self.stage.is_stale():
            request = self.stage.request
            self.stage.forget()
            self._replay()
            self.stage.request = request
            self._settle()

    def _writes_in_home(self) -> bool:
        home = self.stage.resolve(self.stage.layout.home)
        return any(write.path.is_relative_to(home) for write in self.stage.pending())

    def _settle(self) -> None:
        from dshplay.change.precommit import settle

        settle(self.stage)

    def commit(self) -> None:
        stage = self.stage
        if not stage.writes and not stage.request:
            return
        if self._is_guest and (stage.request or self._writes_in_home()):
            ownership.refuse_another_user_s(stage.layout)
        self._settle()
        if stage.context.check or not (stage.pending() or stage.request):
            return
        from dshplay.change.undo.log import UndoLog, pending_directory

        self._hold()
        self._refresh()
        if self.requested_on and self.requested_on != (_status(self.layout)["boot_id"] or "-"):
            stage.request = stage.request._replace(restart=None)  # another run has done that while we waited
        about = {"profile": self.layout.profile_name, **self._about}
        self._journal = self._journal or UndoLog(pending_directory(self.layout), **about)
        self.resumed |= self._cutover(self._journal).change()
        stage.forget()
        if self._journal.record.get("final"):
            self.finish()
            self.archived = None  # not to be rolled back by itself

    def _cutover(self, log: UndoLog) -> Cutover:
        from dshplay.change.cutover import Cutover
        from dshplay.change.executor import FileSteps
        from dshplay.change.phase_log import PhaseLog

        layout = Layout(self.layout.home, log.record.get("profile", self.layout.profile_name))

        def write() -> None:
            with harness_locks(layout):
                self._refresh()
                log.apply(self.stage.pending())

        def restore() -> None:
            with harness_locks(layout):
                for path in log.undo():
                    self.stage.warn(f"{path} was not restored, because someone else has changed it since")

        stage = self.stage.view(self.layout, None) if self._is_guest else self.stage
        return Cutover(stage, PhaseLog(log), FileSteps(write, restore, log.discard), self._switching)

    def _undo(self, journal: UndoLog) -> None:
        if journal.record.get("final"):
            journal.archive(self.layout)
            return
        disk.mend(self.layout.state)
        self._cutover(journal).undo()

    def roll_back(self) -> None:
        journal, self._journal = self._journal, None
        if journal:
            if journal.changes or journal.record.get("switched"):
                self.stage.context.progress("rolling back")
            self._undo(journal)

    def finish(self) -> None:
        journal, self._journal = self._journal, None
        if journal is None:
            return
        # A play that has nothing to do with a harness leaves no home behind just for its history.
        is_home = self._had_home or any(path != self.layout.state for path in self.layout.home.iterdir())
        if journal.changes and (is_home or self.stage.harness.pinned()):
            journal.archive(self.layout)
            self.archived = int(journal.directory.name)
        else:
            journal.discard()

    def check_resumed(self) -> None:
        """The change stands, since undoing it would only interrupt the other sessions again."""
        failed = [f"{session}: {each['why']}" for session, each in self.resumed.items() if each["outcome"] == "failed"]
        if failed:
            raise Problem("\n".join(["some work was not resumed:", *failed]), "try again with `dshplay resume`")

    def run(self) -> None:
        """For a command that is one whole change."""
        try:
            self.commit()
            self.finish()
        except BaseException:
            self.roll_back()
            raise
        finally:
            self.close()
        self.check_resumed()

    def close(self) -> None:
        self._held.close()
        self._lock = None
