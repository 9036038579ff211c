"""Reaching a running harness through its keeper and companion, bringing either in if it is missing."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.protocol.messages import REPEATABLE, Call, Drained
from dshplay.protocol.messages import Resumed as Resumed
from dshplay.protocol.scope import Scope
from dshplay.protocol.service_spec import ServiceSpec, read_service
from dshplay.protocol.status import KeeperStatus
from dshplay.service import code, liveness
from dshplay.service.companion_row import write_companion_row
from dshplay.service.keeper_client import Client, KeeperGone
from dshplay.service.managers.choice import manager_for
from dshplay.system import processes

RELOAD_WAIT = 20
_PATIENCE = 150
_TRIES = 3
_RECONNECT_WAIT = 3  # for the companion to find a new keeper
_WITHOUT_COMPANION = (Call.AWAIT_READY, Call.STATUS, Call.RELOAD)
_QUIT_WAIT = 8  # the harness gives itself five seconds


class AnswerLost(Problem):
    def __init__(self, call: str) -> None:
        message = f"the keeper stopped answering during `{call}`, which may or may not have been carried out"
        super().__init__(message, "see `dshplay status` and `dshplay logs` before you run this again")

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem, (self.message, self.fix)


class KeeperSession:
    def __init__(self, layout: Layout, progress: Callable[[str], None]) -> None:
        self.layout, self.progress = layout, progress
        self._client: Client | None = None

    def _spec(self) -> ServiceSpec:
        return read_service(self.layout) or ServiceSpec(keeper=code.keeper_command(self.layout))

    def _start_keeper(self, attempt: int) -> None:
        manager_for(self.layout, self._spec()).start_keeper(attempt)

    def _ask_once(self, call: str, patience: float, args: dict[str, Any]) -> Any:
        self._client = self._client or Client.reach(self.layout, self._start_keeper, self.progress)
        try:
            return self._client.ask(call, patience, **args)
        except KeeperGone:
            self.close()
            raise

    def _ask_until_answered(self, call: str, patience: float, args: dict[str, Any]) -> Any:
        for _ in range(_TRIES - 1):
            with suppress(KeeperGone):
                return self._ask_once(call, patience, args)
            if call not in _WITHOUT_COMPANION:
                self.await_ready(_RECONNECT_WAIT)
        return self._ask_once(call, patience, args)

    def _make_sure_of_keeper(self) -> None:
        """Replace a keeper that has died since the last call, so that it does not use up a call's one try."""
        try:
            self._ask_once(Call.AWAIT_READY, _PATIENCE, {"timeout": 0})
        except KeeperGone:
            self.await_ready(_RECONNECT_WAIT)

    def ask(self, call: str, patience: float = _PATIENCE, **args: Any) -> Any:
        """Make one call. A keeper that has died is started again, but its drain has died with it.

        A call that is not safe to repeat raises AnswerLost if the keeper dies over it.
        """
        if call in REPEATABLE:
            return self._ask_until_answered(call, patience, args)
        self._make_sure_of_keeper()
        try:
            return self._ask_once(call, patience, args)
        except KeeperGone:
            raise AnswerLost(call) from None

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None

    # The harness

    def await_ready(self, timeout: float) -> bool:
        return bool(self.ask(Call.AWAIT_READY, timeout=timeout))

    def status(self) -> KeeperStatus:
        status: KeeperStatus = self.ask(Call.STATUS)
        return status

    def harness_pid(self) -> int | None:
        return self.status()["pid"]

    def rows(self) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = self.ask(Call.ROWS)
        return rows

    def drain(self, why: str, *, force: bool, timeout: float | None = None, scope: Scope | None = None) -> Drained:
        """Hold the agents until `release`, or until this session ends. With `force`, a timeout is no failure."""
        within = {"scope": scope.to_wire()} if scope else {}  # an older keeper is never given one
        cut = self.ask(Call.DRAIN, _PATIENCE, why=why, timeout=timeout, force=force, **within)
        return Drained.from_wire(cut)

    def take_pause(self) -> float:
        """The longest that an agent has been held since this was last asked. 0 where the harness cannot say."""
        try:
            return float(self.ask(Call.PAUSE))
        except Problem:
            return 0

    def release(self, restarted_for: str | None, missions: dict[str, str]) -> Resumed:
        """Let the agents go on, and wait until all that was interrupted has been dealt with."""
        arguments = {"restarted_for": restarted_for, "missions": missions}
        if missions:
            with suppress(AnswerLost):
                return Resumed(self.ask(Call.RELEASE, _PATIENCE, **arguments))
            # Storing the missions is the first thing that it does, and they may have been delivered already.
            self.progress("the keeper was replaced; if a mission does not arrive, send it with `dshplay resume`")
            self.await_ready(_RECONNECT_WAIT)
        return Resumed(self._ask_until_answered(Call.RELEASE, _PATIENCE, arguments | {"missions": {}}))

    # The Desktop application

    def can_restart_application(self) -> bool:
        return bool(self.ask(Call.CAN_RESTART))

    def restart_application(self) -> bool:
        """Ask it to restart, and say whether it has gone down."""
        pid = self.harness_pid()
        with suppress(AnswerLost):
            return bool(self.ask(Call.RESTART_APPLICATION))
        deadline = time.monotonic() + _QUIT_WAIT
        while pid and processes.is_alive(pid):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.1)
        return pid is not None

    def expect_manual_restart(self, why: str, missions: dict[str, str]) -> None:
        self.ask(Call.EXPECT_MANUAL_RESTART, why=why, missions=missions)

    # The keeper and the companion themselves

    def dismiss_keeper(self) -> None:
        self.close()
        liveness.end_hung_keeper(self.layout, self.progress)
        if client := Client.connect(self.layout):
            with client:
                client.quit()

    def update_keeper(self) -> None:
        """Have the keeper that the service names, with its current policy. Replacing it ends any drain."""
        spec, running = self._spec(), self.status()["keeper"]
        is_placed = manager_for(self.layout, spec).runs_keeper(running["pid"], running.get("manager"))
        if running["code"] not in spec.keeper or not is_placed:
            self.dismiss_keeper()
        self.ask(Call.RELOAD)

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
