"""Bringing a harness back, where no service manager does."""

from __future__ import annotations

import logging
import time

from dshplay.errors import Problem
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.settings import Settings
from dshplay.protocol.service_spec import ServiceSpec, read_service
from dshplay.service.managers.process import ProcessManager
from dshplay.service.running_harnesses import running_harnesses
from dshplay.system import disk, locks

log = logging.getLogger("keeper")
# The same limit as the systemd unit's.
BURST, WINDOW = 5, 60


def may_start(starts: list[float], now: float) -> bool:
    return sum(now - each < WINDOW for each in starts) < BURST


class Supervisor:
    def __init__(self, settings: Settings, link: CompanionLink) -> None:
        self._settings, self._link = settings, link
        self._starts: list[float] = []
        self.gave_up = False

    def reset(self) -> None:
        self._starts, self.gave_up = [], False

    def tend(self) -> None:
        layout, spec = self._settings.layout, self._settings.spec
        if self._link.is_connected or self.gave_up or not (spec and spec.keeper_supervises):
            return
        # A run holds this while it switches the harness, so that the two of us never both start one.
        switching = locks.Lock(layout.state / "switching")
        if switching.try_acquire():
            try:
                if spec := read_service(layout):
                    self._start_if_missing(spec)
            finally:
                switching.release()

    def _start_if_missing(self, spec: ServiceSpec) -> None:
        layout = self._settings.layout
        manager = ProcessManager(layout, spec)
        if not spec.running or manager.pid() or running_harnesses(layout):
            return
        if not disk.has_room(layout.state):
            return  # it could not boot, and would be given up on
        if not may_start(self._starts, time.monotonic()):
            log.error("the harness ended %d times within %d s, and stays down until `dshplay restart`", BURST, WINDOW)
            self.gave_up = True
            return
        log.warning("the harness is not running, so it is started")
        self._starts = [*self._starts[-BURST:], time.monotonic()]
        try:
            manager.start()
        except (Problem, OSError) as error:
            log.error("it could not be started: %s", error)
