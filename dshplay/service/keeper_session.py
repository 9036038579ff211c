"""Reaching a running harness through its keeper and companion, bringing either in if it is missing."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.profile.stage import Stage
from dshplay.service import code, ownership
from dshplay.service.definition import set_companion_row
from dshplay.service.keeper_client import Client, KeeperGone
from dshplay.service.managers import systemd
from dshplay.service.managers.choice import manager_for
from dshplay.system import disk
from dshplay.system.locks import harness_lock

_KEEPER_WAIT = 20
RELOAD_WAIT = 20


class KeeperSession:
    def __init__(self, layout: Layout, progress: Callable[[str], None]) -> None:
        self.layout, self.progress = layout, progress
        self._client: Client | None = None

    def _spec(self) -> dict[str, Any]:
        return disk.read_state(self.layout.service) or {
            "manager": "process",
            "keeper": code.keeper_command(self.layout),
        }

    def _connect(self) -> Client:
        client = Client.connect(self.layout, self.progress)
        attempts, started, deadline = 0, 0.0, time.monotonic() + _KEEPER_WAIT
        while client is None:
            ownership.refuse_another_user_s(self.layout)
            if time.monotonic() > deadline:
                raise Problem("the keeper does not start", f"see {self.layout.state / 'keeper.log'}")
            if time.monotonic() > started + 2:
                manager_for(self.layout, self._spec()).start_keeper(attempts)
                attempts, started = attempts + 1, time.monotonic()
            time.sleep(0.02)
            client = Client.connect(self.layout, self.progress)
        return client

    def ask(self, call: str, patience: float = 150, **args: Any) -> Any:
        """A keeper that has died is started again. Its drain died with it, so the caller must not assume one."""
        for last in (False, False, True):
            self._client = self._client or self._connect()
            try:
                return self._client.ask(call, patience, **args)
            except KeeperGone:
                self.close()
                if last:
                    raise
                if call in ("drain", "rows", "release"):
                    self.ask("await_ready", timeout=3)
        raise AssertionError

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None

    def dismiss_keeper(self) -> None:
        self.close()
        if client := Client.connect(self.layout):
            with client:
                client.quit()

    def update_keeper(self) -> None:
        """Have the keeper that the service names, with its current policy. The harness notices nothing."""
        spec, running = self._spec(), self.ask("status")["keeper"]
        if spec["manager"] == "systemd":
            is_placed = systemd.unit_of(running["pid"]) == (systemd.unit_name(self.layout, "keeper"), True)
        else:
            is_placed = running.get("manager") == spec["manager"]
        if running["code"] not in spec["keeper"] or not is_placed:
            self.dismiss_keeper()
        self.ask("reload")

    def reach_companion(self, is_there: Callable[[], bool] = lambda: True) -> bool:
        """A harness that we did not start gets the companion by hot reload."""
        if self.ask("await_ready", timeout=1.5):
            return True
        spec = disk.read_state(self.layout.service)
        comes_with_it = spec and not spec["adopted"] and manager_for(self.layout, spec).pid()
        if is_there() and not comes_with_it and self.ask("status")["pid"] is None:
            where = "application, if it is open" if self.layout.is_desktop else "running harness"
            self.progress(f"bringing the companion into the {where}")
            self._edit_row(True)
        deadline = time.monotonic() + RELOAD_WAIT
        while is_there() and time.monotonic() < deadline:
            if self.ask("await_ready", timeout=0.5):
                return True
        return False

    def withdraw_companion(self) -> None:
        if not disk.read_state(self.layout.service).get("adopted"):
            self._edit_row(False)

    def _edit_row(self, wanted: bool) -> None:
        made_file = self.layout.state / "made-home-patch"
        with harness_lock(self.layout.manifest):
            stage = Stage(self.layout)
            if wanted and not stage.exists(self.layout.home_patch):
                made_file.touch()
            if wanted or b"dshplay" in (stage.read(self.layout.home_patch) or b""):
                set_companion_row(stage, wanted)
            for write in stage.pending():
                assert isinstance(write.after.data, bytes)
                disk.write_atomic(write.path, write.after.data, write.after.mode, write.after.owner)
            if not wanted and made_file.exists():
                if disk.read_optional(self.layout.home_patch) == b"[]\n":
                    self.layout.home_patch.unlink()
                made_file.unlink()
