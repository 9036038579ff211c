"""Bringing a harness back, where no service manager does."""

from __future__ import annotations

import logging
import time
from typing import TYPE_CHECKING

from dshplay.errors import Problem
from dshplay.protocol.service_spec import ServiceSpec, read_service
from dshplay.service.managers.process import ProcessManager
from dshplay.service.running_harnesses import running_harnesses
from dshplay.system import disk, locks

if TYPE_CHECKING:
    from dshplay.keeper.daemon import Keeper

log = logging.getLogger("keeper")
# The same limit as the systemd unit's.
BURST, WINDOW = 5, 60


def may_start(starts: list[float], now: float) -> bool:
    return sum(now - each < WINDOW for each in starts) < BURST


class Supervisor:
    def __init__(self, keeper: Keeper) -> None:
        self.keeper = keeper
        self.starts: list[float] = []
        self.gave_up = False

    def reset(self) -> None:
        self.starts, self.gave_up = [], False

    def tend(self) -> None:
        keeper = self.keeper
        if keeper.companion or self.gave_up or not (keeper.spec and keeper.spec.keeper_supervises):
            return
        # A run holds this while it switches the harness, so that the two of us never both start one.
        switching = locks.Lock(keeper.layout.state / "switching")
        if switching.try_acquire():
            try:
                if spec := read_service(keeper.layout):
                    self._start_if_missing(spec)
            finally:
                switching.release()

    def _start_if_missing(self, spec: ServiceSpec) -> None:
        manager = ProcessManager(self.keeper.layout, spec)
        if not spec.running or manager.pid() or running_harnesses(self.keeper.layout):
            return
        if not disk.has_room(self.keeper.layout.state):
            return  # it could not boot, and would be given up on
        if not may_start(self.starts, time.monotonic()):
            log.error("the harness ended %d times within %d s, and stays down until `dshplay restart`", BURST, WINDOW)
            self.gave_up = True
            return
        log.warning("the harness is not running, so it is started")
        self.starts = [*self.starts[-BURST:], time.monotonic()]
        try:
            manager.start()
        except (Problem, OSError) as error:
            log.error("it could not be started: %s", error)
