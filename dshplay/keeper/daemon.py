"""The keeper's state, and the loop that tends it."""

from __future__ import annotations

import asyncio
import logging
import logging.handlers
import os
import signal
import sys
import time
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.keeper.gate.drain import Report
from dshplay.keeper.gate.gatekeeper import Gatekeeper
from dshplay.keeper.jobs import restarts
from dshplay.keeper.jobs.recovery import Recovery
from dshplay.keeper.power import neighbours, tool
from dshplay.keeper.power.controller import PowerController
from dshplay.keeper.resume.resumer import Resumer
from dshplay.keeper.rpc.calls import Calls
from dshplay.keeper.rpc.listener import listen
from dshplay.keeper.rpc.peer import SILENCE, NoAnswer, Peer
from dshplay.keeper.rpc.routes import ROUTES
from dshplay.keeper.supervisor import Supervisor
from dshplay.language import arguments
from dshplay.protocol.resume_rules import ResumeRules
from dshplay.protocol.service_spec import ServiceSpec, read_service
from dshplay.system import disk, locks
from dshplay.system.native import WINDOWS, filesystem

log = logging.getLogger("keeper")
_TICK = 1
_LOG_BYTES = 2 << 20
# A keeper without a service is only there for one play.
_IDLE_EXIT = 10


class Keeper:
    def __init__(self, home: Path) -> None:
        self.layout = Layout(home)
        self.code = str(Path(__file__).with_name("__main__.py"))
        self.spec: ServiceSpec | None = None
        self.policy: dict[str, Any] = {}
        self.rules = ResumeRules()
        self.memory = self._read(self.layout.state / "keeper.json")
        self.companion: Peer | None = None
        self.clients: set[Peer] = set()
        self.boot_id: str | None = None
        self.ready = False
        self.sessions: list[Report] = []
        self.jobs: set[asyncio.Task[Any]] = set()
        self.stopping = False
        self.resumer = Resumer(self)
        self.gate = Gatekeeper(self)
        self.supervisor = Supervisor(self)
        self.restarts = restarts.Restarts(self)
        self.power = PowerController(self)
        self.recovery = Recovery(self)
        self._tasks: set[asyncio.Task[Any]] = set()
        self._resuming: asyncio.Task[Any] | None = None
        self._change = asyncio.Event()
        self._needed_at = time.monotonic()
        self.reload()
        self.started_under = self.spec.manager if self.spec else "process"

    def _read(self, path: Path) -> dict[str, Any]:
        try:
            return disk.read_state(path)
        except Problem as problem:
            log.error("%s", problem.message)
            return {}

    def reload(self) -> None:
        self.spec, self.policy = read_service(self.layout, self._read), self._read(self.layout.policy)
        if self.spec:
            os.environ.update(self.spec.keeper_env)  # a login job, or the companion, gives it none
        self.layout = Layout(self.layout.home, self.spec.profile if self.spec else "web")
        self.rules = arguments.build(ResumeRules, self.policy.get("resume", {}))
        self.supervisor.reset()
        self.restarts.forget_plugins()
        self.power.reload()

    def remember(self, **facts: Any) -> None:
        self.memory |= facts
        try:
            disk.write_state(self.layout.state / "keeper.json", self.memory, spared=True)
        except OSError as error:
            log.error("cannot store the keeper's state: %s", error)
        self.changed()

    # The companion

    @property
    def is_online(self) -> bool:
        return self.companion is not None and self.ready

    @property
    def state(self) -> str:
        if self.restarts.under_way or self.is_switching() or (self.companion and not self.ready):
            return "restarting"
        return "online" if self.is_online else "offline"

    @property
    def restart_needed(self) -> str | None:
        """Why a person has to restart the application."""
        needed = self.memory.get("restart_needed", {})
        return needed["why"] if self.boot_id and needed.get("boot") == self.boot_id else None

    async def ask(self, call: str, **args: Any) -> Any:
        if self.companion is None:
            raise Problem("the harness is not online", "see `dshplay status`")
        return await self.companion.ask(call, **args)

    async def configure(self) -> None:
        tools = [restarts.TOOL] * self.rules.self_restart + tool.describe(self.power)
        if self.companion:
            with suppress(NoAnswer):
                await self.ask("configure", patience=SILENCE, tools=tools, routes=ROUTES)

    # Waiting

    def changed(self) -> None:
        self._change.set()
        self._change = asyncio.Event()

    async def next_change(self, timeout: float) -> None:
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._change.wait(), max(0, timeout))

    def wake_in(self, seconds: float) -> None:
        asyncio.get_running_loop().call_later(seconds + 0.01, self.changed)

    def hurry(self) -> None:
        self.gate.hurried = True
        self.changed()

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        def done(task: asyncio.Task[Any]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                log.error("%s", error, exc_info=None if isinstance(error, Problem) else error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(done)
        return task

    # Tending

    def is_switching(self) -> bool:
        """A run is between stopping the harness and having checked the new one, or has died on the way."""
        return locks.is_held(self.layout.state / "switching") or self.recovery.is_needed

    def is_changing(self) -> bool:
        state = self.layout.state
        return bool(self.jobs) or (state / "pending").exists() or locks.is_held(state / "lock")

    def may_resume(self) -> bool:
        return self.is_online and not (self.gate.holders or self.is_switching())

    async def _tend(self) -> None:
        for guarded in (self.layout.manifest, self.layout.credentials):
            locks.clear_if_nameless(guarded)
        if self.recovery.is_needed:
            self.recovery.attempt()
        elif not self.is_switching() and not self.recovery.under_way:
            self.supervisor.tend()
            if not (self.layout.state / "pending").exists():
                await self.restarts.watch_plugins()
            if self.is_online and (self._resuming is None or self._resuming.done()) and self.resumer.due():
                self._resuming = self.spawn(self.resumer.run())
        if self.spec or self.clients or self._tasks:
            self._needed_at = time.monotonic()
        self.stopping |= time.monotonic() - self._needed_at > _IDLE_EXIT or not self.layout.state.exists()

    async def _accept(self, peer: Peer) -> None:
        self.clients.add(peer)
        await peer.listen(Calls(self).handler_for)
        self.clients.discard(peer)
        if peer is self.companion:
            log.info("the harness %s has gone", self.boot_id)
            self.companion, self.boot_id, self.ready, self.sessions = None, None, False, []
            self.wake_in(0.2)  # its process is about to end
        await self.gate.release(peer)
        self.changed()

    async def serve(self) -> None:
        server = await listen(self.layout, self._accept)
        if not WINDOWS:
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.stop)
        log.info("the keeper has started, as process %d", os.getpid())
        # A harness that is already running needs a moment to find us.
        await asyncio.sleep(0.3)
        with suppress(OSError):
            neighbours.register(self.layout)
        watching = asyncio.create_task(self.power.watch())
        while not self.stopping:
            try:
                await self._tend()
            except Exception:
                log.exception("the keeper could not tend the harness")
            await self.next_change(_TICK)
        server.close()
        watching.cancel()
        log.info("the keeper has stopped")

    def stop(self) -> None:
        self.stopping = True
        self.changed()


def run_keeper(home: Path) -> None:
    state = Layout(home).state
    only_one = locks.Lock(state / "keeper.lock")
    if not state.is_dir() or not only_one.try_acquire():
        sys.exit(0)
    filesystem.set_mode(state, 0o700)
    (state / "keeper.log").touch(disk.PRIVATE)
    handler = logging.handlers.RotatingFileHandler(
        state / "keeper.log", maxBytes=_LOG_BYTES, backupCount=1, encoding="utf-8"
    )
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s", handlers=[handler])

    async def main() -> None:
        await Keeper(home).serve()
        # At once: jobs go on by themselves, and nothing may wait for them.
        os._exit(0)

    asyncio.run(main())
