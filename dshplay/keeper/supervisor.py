"""Counting the harness's crashes, and bringing it back where no service manager does."""

from __future__ import annotations

import logging
import time

from dshplay.errors import Problem
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.memory import Memory
from dshplay.keeper.settings import Settings
from dshplay.protocol.service_spec import ServiceSpec, read_service
from dshplay.service.managers import systemd
from dshplay.service.managers.process import ProcessManager
from dshplay.service.running_harnesses import running_harnesses
from dshplay.system import disk, locks

log = logging.getLogger("keeper")
# The same limit as the systemd unit's.
BURST, WINDOW = 5, 60
_CRASHES_KEPT = 20
# A unit that has been down for long is asked less often, since each question starts a program.
_ASK_OFTEN_FOR, _OFTEN, _SELDOM = 120, 0.5, 15


def may_start(starts: list[float], now: float) -> bool:
    return sum(now - each < WINDOW for each in starts) < BURST


class _UnitWatch:
    """systemd counts the restarts that it makes by itself, and begins again at each that someone asks for."""

    def __init__(self) -> None:
        self.has_failed = False
        self._restarts: int | None = None
        self._boot: str | None = None
        self._changed_at = self._asked_at = time.monotonic() - _OFTEN

    def new_crashes(self, unit: str, boot: str | None) -> int:
        now = time.monotonic()
        pause = _OFTEN if now - self._changed_at < _ASK_OFTEN_FOR else _SELDOM
        if boot != self._boot:
            self._boot, self._changed_at = boot, now
        elif boot or now - self._asked_at < pause:
            return 0
        self._asked_at = now
        shown = systemd.show(unit, "NRestarts", "ActiveState")
        self.has_failed = shown.get("ActiveState") == "failed"
        before, self._restarts = self._restarts, int(shown.get("NRestarts") or 0)
        return 0 if before is None else max(0, self._restarts - before)


class Supervisor:
    def __init__(self, settings: Settings, link: CompanionLink, memory: Memory) -> None:
        self._settings, self._link, self._memory = settings, link, memory
        self._unit = _UnitWatch()
        self._starts: list[float] = []
        self._gave_up = False
        self._was_up = False  # so that a harness that has yet to be started has not crashed

    @property
    def crashes(self) -> list[float]:
        """When the harness has lately ended without being asked to, oldest first."""
        return list(self._memory.get("crashes", ()))

    @property
    def has_given_up(self) -> bool:
        """The harness has ended too often, and stays down until someone starts it."""
        spec = self._settings.spec
        return bool(spec and spec.running and not self._link.is_connected and (self._gave_up or self._unit.has_failed))

    @property
    def is_unstable(self) -> bool:
        return self.has_given_up or any(time.time() - each < WINDOW for each in self.crashes)

    def reset(self) -> None:
        self._starts, self._gave_up = [], False

    def stand_back(self) -> None:
        """Leave the harness to the run that is switching it."""
        self._was_up = False

    def _note_crashes(self, count: int) -> None:
        if count:
            self._memory.remember(crashes=[*self.crashes, *[time.time()] * count][-_CRASHES_KEPT:])

    def _is_missing(self, spec: ServiceSpec) -> bool:
        layout = self._settings.layout
        return not (ProcessManager(layout, spec).pid() or running_harnesses(layout))

    def look(self) -> None:
        """Notice a crash."""
        spec = self._settings.spec
        if spec and spec.manager == "systemd" and spec.unit:
            self._note_crashes(self._unit.new_crashes(spec.unit, self._link.boot_id))
        elif self._link.is_connected:
            self._was_up = True
            if self._gave_up:
                self.reset()  # someone else has started it
        elif self._was_up and spec and spec.keeper_supervises and self._is_missing(spec):
            self._was_up = False
            self._note_crashes(1 if spec.running else 0)

    def revive(self) -> None:
        """Start the harness if it should run and does not."""
        layout, spec = self._settings.layout, self._settings.spec
        if self._link.is_connected or self._gave_up or self._was_up or not (spec and spec.keeper_supervises):
            return
        # A run holds this while it switches the harness, so that the two of us never both start one.
        switching = locks.Lock(layout.state / "switching")
        if switching.try_acquire():
            try:
                # Without room it could not boot, and would be given up on.
                if (
                    (spec := read_service(layout))
                    and spec.running
                    and self._is_missing(spec)
                    and disk.has_room(layout.state)
                ):
                    self._start(spec)
            finally:
                switching.release()

    def _start(self, spec: ServiceSpec) -> None:
        if not may_start(self._starts, time.monotonic()):
            log.error("the harness ended %d times within %d s, and stays down until `dshplay restart`", BURST, WINDOW)
            self._gave_up = True
            return
        log.warning("the harness is not running, so it is started")
        self._starts = [*self._starts[-BURST:], time.monotonic()]
        try:
            ProcessManager(self._settings.layout, spec).start()
            self._was_up = True
        except (Problem, OSError) as error:
            log.error("it could not be started: %s", error)
