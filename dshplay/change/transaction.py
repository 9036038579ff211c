"""Taking a play's staged changes to the real host, wholly or not at all.

A run that changes nothing never loads the undo log or the cutover: those imports are in functions for start-up cost.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from dshplay import store
from dshplay.change.interruptions import InsideHarness, Postponed, StillDown, refuse_from_command, refuse_from_inside
from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.profile.stage import Stage
from dshplay.service import ownership
from dshplay.system import disk

if TYPE_CHECKING:
    from dshplay.change.cutover import Cutover
    from dshplay.change.outcome import Forecast, Outcome
    from dshplay.change.undo.changes import Leftover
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


def _leave_a_keeper(layout: Layout) -> None:
    """The keeper finishes an undo that fails, as on a full disk. With the harness down, only we can start one."""
    from dshplay.protocol.service_spec import read_service
    from dshplay.service.keeper_session import KeeperSession

    with suppress(Problem, OSError), closing(KeeperSession(layout, lambda _: None)) as keeper:
        if read_service(layout):
            keeper.status()


class Transaction:
    """One play's changes, from its first commit to its entry in the history.

    `replay` stages the tasks since the last commit again, for when their input has changed meanwhile.
    """

    def __init__(self, stage: Stage, replay: Callable[[], object], **about: Any) -> None:
        self.stage = stage
        self.about = about  # what the history says of it
        self.log: UndoLog | None = None  # while it is unfinished
        self.entry: UndoLog | None = None  # once it is in the history
        self.archived: int | None = None  # the entry's number, unless it must not be rolled back by itself
        self.leftovers: list[Leftover] = []  # of the last undo
        self._outcome: Outcome | None = None  # of its commits so far
        self._forecast: Forecast | None = None  # in check mode
        self.requested_on: str | None = None  # the boot on which a restart was asked for
        self.only_recovers = False
        self._replay = replay
        self._lock: Lock | None = None
        self._held = ExitStack()
        self._keep_records(as_guest=bool(ownership.other_owner(stage.layout)))

    def _keep_records(self, as_guest: bool) -> None:
        # A play as root may name a user's home and change other things. Its records must not go there.
        self._is_guest = as_guest
        self.layout = Layout(store.root() / "guest") if as_guest else self.stage.layout
        self._had_home = self.layout.home.exists()

    def become_guest(self) -> None:
        """Leave a home that does not exist yet for its owner to make."""
        if not self._lock:
            self._keep_records(as_guest=True)

    # The home's lock

    def recover(self) -> None:
        """Wait for a run that is in the middle of a change, and undo the change if that run has died."""
        disk.mend(self.layout.state)
        ownership.refuse_a_copy(self.layout)
        if any((self.layout.state / left).exists() for left in ("pending", "lifted")):
            self.lock()
            self.stage.sweep_scratch(self.layout.profile.resolve().parent)
            self.close()

    def lock(self) -> None:
        """Keep other runs off the home until `close`."""
        from dshplay.change.standstill import Standstill
        from dshplay.change.undo import history
        from dshplay.change.undo.log import pending_directory
        from dshplay.system import protection
        from dshplay.system.locks import Lock

        if self._lock:
            return
        self._held.callback(disk.remove_if_empty, disk.make_private_directory(self.layout.state))
        lock = Lock(self.layout.state / "lock")
        lock.acquire(OTHER_RUN_WAIT, self._before_waiting)
        self._held.callback(lock.release)
        lock.sign()
        self._held.enter_context(protection.noted_in(self.layout.state / "lifted"))
        self._lock, self._standstill = lock, Standstill(self.layout)
        self._held.callback(self._standstill.release)
        if (pending := pending_directory(self.layout)).exists():
            self.stage.context.progress("undoing a change that an earlier run left unfinished")
            disk.mend(pending)
            self._undo_unfinished(history.reopen(self.layout, pending))

    def _undo_unfinished(self, log: UndoLog) -> None:
        try:
            self._undo(log, has_died=True)
        except StillDown as problem:
            if self.only_recovers:
                raise
            # This run may be the very repair.
            self.stage.warn(problem.message)
            self.stage.request = self.stage.request._replace(left_down=True)
            log.discard()
            self._standstill.release()

    def _before_waiting(self) -> None:
        status = _status(self.layout)
        if status["pid"]:
            refuse_from_inside(self.layout, status["pid"])  # the other run's drain may be waiting for us
        refuse_from_command(self.layout, status)
        self.stage.context.progress("waiting for another dshplay run on this home")

    def close(self) -> None:
        self._held.close()
        self._lock = None

    # The way forward

    def open_log(self) -> UndoLog:
        from dshplay.change.undo.log import UndoLog, pending_directory

        self.lock()
        about = {"profile": self.layout.profile_name, **self.about}
        self.log = self.log or UndoLog(pending_directory(self.layout), **about)
        return self.log

    def commit(self) -> None:
        stage = self.stage
        if not stage.writes and not stage.request:
            return
        if self._is_guest and (stage.request or self._writes_in_home()):
            ownership.refuse_another_user_s(stage.layout)
        self._settle()
        if not (stage.pending() or stage.request):
            return
        if stage.context.check:
            self._foretell()
            return
        self.lock()
        self._refresh()
        if self.requested_on and self.requested_on != (_status(self.layout)["boot_id"] or "-"):
            stage.request = stage.request._replace(restart=None)  # another run has done that while we waited
        log = self.open_log()
        try:
            outcome = self._cutover(log).change()
        except (InsideHarness, Postponed):
            log.record["deferred"] = True  # it is undone only to be made again, by the keeper
            raise
        self._outcome = self._outcome.then(outcome) if self._outcome else outcome
        log.record["harness"] = self.effect()
        stage.forget()
        if log.record.get("final"):
            self.finish()
            self.archived = None

    def _foretell(self) -> None:
        from dshplay.change.forecast import forecast

        self._forecast = None if self._is_guest else forecast(self.stage)

    @property
    def resumed(self) -> dict[str, dict[str, str]]:
        """What became of each session that was interrupted."""
        return self._outcome.resumed if self._outcome else {}

    def effect(self) -> dict[str, Any] | None:
        """What this has done to the harness, or in check mode would do, in the form that is shown."""
        known = self._forecast or self._outcome
        return known.shown() if known else None

    def _writes_in_home(self) -> bool:
        home = self.stage.resolve(self.stage.layout.home)
        return any(write.path.is_relative_to(home) for write in self.stage.pending())

    def _settle(self) -> None:
        from dshplay.change.precommit import settle

        settle(self.stage)

    def _refresh(self) -> None:
        if self.stage.is_stale():
            request = self.stage.request
            self.stage.forget()
            self._replay()
            self.stage.request = request
            self._settle()

    def _cutover(self, log: UndoLog) -> Cutover:
        from dshplay.change.cutover import Cutover
        from dshplay.change.executor import FileSteps
        from dshplay.change.phase_log import PhaseLog
        from dshplay.change.undo.unfinished import undo

        layout = Layout(self.layout.home, log.record.get("profile", self.layout.profile_name))

        def write() -> None:
            with harness_locks(layout):
                self._refresh()
                log.apply(self.stage.pending())

        def restore() -> None:
            with harness_locks(layout):
                for leftover in undo(log, self.stage.context.progress):
                    self.leftovers.append(leftover)
                    self.stage.warn(str(leftover))

        stage = self.stage.view(self.layout, None) if self._is_guest else self.stage
        return Cutover(stage, PhaseLog(log), FileSteps(write, restore, log.discard), self._standstill)

    # The end

    def wants_history(self) -> bool:
        """False for a play that has nothing to do with a harness, which leaves no home behind just for its history."""
        layout = self.layout
        # Earlier tasks of another user's play may have made the home just for their logs.
        had_home = self._had_home and (
            (layout.state / "history").exists() or not (layout.state / "provisional").exists()
        )
        return (
            had_home or any(path != layout.state for path in layout.home.iterdir()) or bool(self.stage.harness.pinned())
        )

    def finish(self, needs_history: bool = False) -> None:
        """Let the change stand."""
        if self.log is None:
            return
        from dshplay.change.undo import delegations

        log = self.log
        has_history = bool(log.changes or log.delegations or log.is_rollback) and (
            needs_history or self.wants_history()
        )
        if has_history:
            self._archive(log)
        else:
            log.discard()
            self.log = None
        if log.delegations:
            for warning in delegations.confirm(log, self.stage.context.progress, has_history):
                self.stage.warn(warning)

    def _archive(self, log: UndoLog) -> None:
        from dshplay.change.undo import alert_notes, history

        if log.is_rollback:
            alert_notes.note_rollback(self.layout, log, self.stage.secrets)
        self.archived = history.archive(self.layout, log)
        self.log, self.entry = None, log
        for warning in history.tidy(self.layout, log):
            self.stage.warn(warning)

    def roll_back(self) -> None:
        log, self.log, self.leftovers = self.log, None, []
        if log:
            if log.changes or log.delegations or log.record.get("switched"):
                self.stage.context.progress("rolling back")
            self._undo(log)

    def _undo(self, log: UndoLog, *, has_died: bool = False) -> None:
        if log.record.get("final"):
            self._archive(log)
            self.entry = self.archived = None
            return
        from dshplay.change.undo import alert_notes, last_undone

        was_seen = bool(log.changes and log.record.get("contacted"))
        try:
            disk.mend(self.layout.state)
            with alert_notes.noting_undo(self.layout, log, self.stage.secrets, has_died=has_died):
                self._cutover(log).undo()
        except (Problem, OSError):
            _leave_a_keeper(self.layout)
            raise
        if was_seen:
            last_undone.write(self.layout, log.record)

    def check_resumed(self) -> None:
        """Fail if work was not resumed. The change stands, since an undo would interrupt the other sessions again."""
        failed = [f"{session}: {each['why']}" for session, each in self.resumed.items() if each["outcome"] == "failed"]
        if failed:
            raise Problem("\n".join(["some work was not resumed:", *failed]), "try again with `dshplay resume`")

    def run(self, *, may_postpone: bool = False) -> None:
        """Commit and finish, for a command that is one whole change."""
        try:
            self.commit()
            if "undid" in self.about and not self.entry:
                self.open_log()  # a rollback is a step back even where nothing was left to write
            self.finish()
        except BaseException as error:
            self.roll_back()
            if isinstance(error, Postponed) and not may_postpone:
                raise error.as_failure() from None
            if isinstance(error, Problem):
                error.message = "\n".join([error.message, *map(str, self.leftovers)])
            raise
        finally:
            self.close()
        self.check_resumed()
