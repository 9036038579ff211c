"""Reaching a running harness through its keeper and companion, bringing either in if it is missing."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from dshplay.harness.layout import Layout
from dshplay.protocol.messages import Drained
from dshplay.protocol.messages import Resumed as Resumed
from dshplay.protocol.service_spec import ServiceSpec, read_service
from dshplay.service import code
from dshplay.service.companion_row import write_companion_row
from dshplay.service.keeper_client import Client, KeeperGone
from dshplay.service.managers import systemd
from dshplay.service.managers.choice import manager_for

RELOAD_WAIT = 20


class KeeperSession:
    def __init__(self, layout: Layout, progress: Callable[[str], None]) -> None:
        self.layout, self.progress = layout, progress
        self._client: Client | None = None

    def _spec(self) -> ServiceSpec:
        return read_service(self.layout) or ServiceSpec(keeper=code.keeper_command(self.layout))

    def _start_keeper(self, attempt: int) -> None:
        manager_for(self.layout, self._spec()).start_keeper(attempt)

    def ask(self, call: str, patience: float = 150, **args: Any) -> Any:
        """Make one call. A keeper that has died is started again, but its drain has died with it."""
        for last in (False, False, True):
            self._client = self._client or Client.reach(self.layout, self._start_keeper, self.progress)
            try:
                return self._client.ask(call, patience, **args)
            except KeeperGone:
                self.close()
                if last:
                    raise
                if call in ("drain", "rows", "health", "release"):
                    self.await_ready(3)
        raise AssertionError

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None

    # The harness

    def await_ready(self, timeout: float) -> bool:
        return bool(self.ask("await_ready", timeout=timeout))

    def harness_pid(self) -> int | None:
        pid: int | None = self.ask("status")["pid"]
        return pid

    def rows(self) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = self.ask("rows")
        return rows

    def drain(self, why: str, *, force: bool, timeout: float | None = None) -> Drained:
        """Hold the agents until `release`, or until this session ends. With `force`, a timeout is no failure."""
        cut = self.ask("drain", why=why, timeout=timeout, force=force)
        return Drained.from_wire(cut)

    def release(self, restarted_for: str | None, missions: dict[str, str]) -> Resumed:
        """Let the agents go on, and wait until all that was interrupted has been dealt with."""
        resumed: Resumed = self.ask("release", restarted_for=restarted_for, missions=missions)
        return resumed

    # The Desktop application

    def can_restart_application(self) -> bool:
        return bool(self.ask("can_restart"))

    def restart_application(self) -> bool:
        """Ask it to restart, and say whether it has gone down."""
        return bool(self.ask("restart_application"))

    def expect_manual_restart(self, why: str, missions: dict[str, str]) -> None:
        self.ask("expect_manual_restart", why=why, missions=missions)

    # The keeper and the companion themselves

    def dismiss_keeper(self) -> None:
        self.close()
        if client := Client.connect(self.layout):
            with client:
                client.quit()

    def update_keeper(self) -> None:
        """Have the keeper that the service names, with its current policy. Replacing it ends any drain."""
        spec, running = self._spec(), self.ask("status")["keeper"]
        if spec.manager == "systemd":
            is_placed = systemd.unit_of(running["pid"]) == (systemd.unit_name(self.layout, "keeper"), True)
        else:
            is_placed = running.get("manager") == spec.manager
        if running["code"] not in spec.keeper or not is_placed:
            self.dismiss_keeper()
        self.ask("reload")

    def reach_companion(self, is_there: Callable[[], bool] = lambda: True) -> bool:
        """Wait for the companion. A harness that we did not start gets it by hot reload."""
        if self.await_ready(1.5):
            return True
        spec = read_service(self.layout)
        comes_with_it = spec and not spec.adopted and manager_for(self.layout, spec).pid()
        if is_there() and not comes_with_it and self.harness_pid() is None:
            where = "application, if it is open" if self.layout.is_desktop else "running harness"
            self.progress(f"bringing the companion into the {where}")
            write_companion_row(self.layout, True)
        deadline = time.monotonic() + RELOAD_WAIT
        while is_there() and time.monotonic() < deadline:
            if self.await_ready(0.5):
                return True
        return False

    def withdraw_companion(self) -> None:
        spec = read_service(self.layout)
        if not (spec and spec.adopted):
            write_companion_row(self.layout, False)
