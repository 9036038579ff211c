"""What commands, plays and other homes' keepers ask of the keeper. Each `Call` is the method `on_NAME`."""

from __future__ import annotations

import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from dshplay.errors import Problem
from dshplay.keeper.events import Events
from dshplay.keeper.gate.gatekeeper import DrainTimedOut, Gatekeeper
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.power import tool as power_tool
from dshplay.keeper.power.controller import PowerController
from dshplay.keeper.power.lookout import Lookout
from dshplay.keeper.resume.resumer import Resumer
from dshplay.keeper.rpc.peer import SILENCE, Handler, Peer
from dshplay.keeper.settings import Settings
from dshplay.keeper.status import StatusReader
from dshplay.keeper.workers.launcher import Workers
from dshplay.keeper.workers.restarts import Restarts
from dshplay.protocol.messages import Ability, ArmRequest, Resumed
from dshplay.protocol.scope import Scope
from dshplay.protocol.service_spec import read_service
from dshplay.protocol.status import KeeperStatus, PowerStatus
from dshplay.protocol.waits import SILENT
from dshplay.service.managers.process import ProcessManager
from dshplay.system import disk, processes

log = logging.getLogger("keeper")


@dataclass(frozen=True, kw_only=True)
class FromClients:
    settings: Settings
    link: CompanionLink
    events: Events
    status: StatusReader
    gate: Gatekeeper
    workers: Workers
    resumer: Resumer
    restarts: Restarts
    lookout: Lookout
    power: PowerController
    may_resume: Callable[[], bool]
    reload: Callable[[], Awaitable[None]]
    stop: Callable[[], None]

    def handler_for(self, call: str) -> Handler | None:
        handler: Handler | None = getattr(self, f"on_{call}", None)
        return handler

    def _is_agent(self, peer: Peer) -> bool:
        return self.link.pid is not None and self.link.pid in processes.ancestors(peer.pid)

    # The keeper itself

    def on_status(self, peer: Peer) -> KeeperStatus:
        return self.status.read()

    async def on_reload(self, peer: Peer) -> None:
        await self.reload()

    def on_quit(self, peer: Peer) -> None:
        self.stop()

    # Passed on to the companion

    async def on_url(self, peer: Peer) -> Any:
        return await self.link.ask("url")

    async def on_rows(self, peer: Peer) -> Any:
        return await self.link.ask("rows")

    async def on_health(self, peer: Peer, patience: float = 20, **args: Any) -> Any:
        return await self.link.ask("health", patience=patience, **args)

    async def on_reach(self, peer: Peer, rows: list[Any]) -> Any:
        return await self.link.ask("reach", patience=SILENCE, rows=rows)

    async def on_reload_rows(self, peer: Peer, rows: list[Any]) -> Any:
        return await self.link.ask("reloadRows", rows=rows)

    async def on_pause(self, peer: Peer) -> Any:
        return await self.link.ask("pause", patience=SILENCE)

    async def on_terminate(self, peer: Peer) -> None:
        await self.link.ask("terminate")

    async def on_can_restart(self, peer: Peer) -> Any:
        return await self.link.ask("canRestart")

    # The steps of a change

    def on_launch(self, peer: Peer) -> None:
        if spec := read_service(self.settings.layout):
            ProcessManager(self.settings.layout, spec).start()

    async def on_await_ready(self, peer: Peer, timeout: float) -> bool:
        link, deadline = self.link, time.monotonic() + timeout

        def is_ready() -> bool:
            # The connection of a harness that was killed closes a moment after its process has ended.
            return bool(link.is_online and link.pid and processes.is_alive(link.pid))

        while not is_ready() and time.monotonic() < deadline:
            await self.events.next_change(deadline - time.monotonic())
        return is_ready()

    async def on_would_wait_for(self, peer: Peer, scope: dict[str, Any] | None) -> list[str]:
        return [str(wait) for wait in await self.gate.would_wait_for(Scope.from_wire(scope) if scope else None)]

    async def on_drain(
        self, peer: Peer, why: str, timeout: float | None, force: bool, scope: dict[str, Any] | None = None
    ) -> list[str] | dict[str, list[str]]:
        self.resumer.take_outcomes()  # those are not this change's
        within = Scope.from_wire(scope) if scope else None
        try:
            cut = await self.gate.drain(peer, why, peer.progress, timeout=timeout, force=force, scope=within)
        except DrainTimedOut as timed_out:
            if self.settings.rules.on_timeout != "later" or SILENT in timed_out.waits:
                self.restarts.note_drain_timeout(timed_out.waits)
                raise
            return {"postponed_for": [str(wait) for wait in timed_out.waits]}
        return [str(wait) for wait in cut]

    def _keep_missions(self, missions: dict[str, str], not_on: str | None = None) -> None:
        for session, mission in missions.items():
            self.resumer.keep_mission(session, mission, not_on)

    async def on_release(self, peer: Peer, restarted_for: str | None, missions: dict[str, str]) -> Resumed:
        """Open the gate, and answer when all that was interrupted has been dealt with."""
        self._keep_missions(missions)
        await self.gate.release(peer)
        await self.gate.release_those_gone()
        while self.may_resume() and self.resumer.is_busy():
            peer.progress("")
            await self.resumer.run()
            if self.resumer.is_busy():
                await self.events.next_change(1)
        if restarted_for:
            self.restarts.note_restart_by_run(restarted_for)
        if why := self.link.lacks.get(Ability.RESUME):
            return {session: {"outcome": "held", "why": why} for session in self.resumer.pending()}
        return self.resumer.take_outcomes()

    async def on_restart_application(self, peer: Peer) -> bool:
        return await self.restarts.through_application()

    def on_expect_manual_restart(self, peer: Peer, why: str, missions: dict[str, str]) -> None:
        self._keep_missions(missions, not_on=self.link.boot_id)
        self.restarts.expect_by_hand(why)

    # Commands

    async def on_restart(
        self, peer: Peer, force: bool, session: str | None, mission: str | None, wait: bool
    ) -> dict[str, Any]:
        # An agent that waited for the restart would keep the drain waiting for it.
        wait = wait and not self._is_agent(peer)
        worker = await self.restarts.request("`dshplay restart`", force, session, mission, peer.progress)
        return await worker.outcome() if wait else {"queued": True}

    async def on_resume(self, peer: Peer, session: str | None, mission: str | None) -> Resumed:
        return await self.resume(session, mission)

    async def resume(self, session: str | None, mission: str | None = None) -> Resumed:
        self.link.require(Ability.RESUME)
        if not self.may_resume():
            raise Problem("the harness is not online, or is being restarted", "see `dshplay status`")
        return await self.resumer.by_hand(session, mission)

    def on_take_plays(self, peer: Peer, name: str) -> None:
        """Run the plays of a file in our own directory, which an agent in a sandbox cannot write."""
        note = disk.read_state(self.settings.layout.state / "plays" / f"{name}.json") if name.isalnum() else {}
        if not note:
            raise Problem("no such plays have been handed over")
        log.info("an agent has handed over a playbook")
        self.workers.start("play", name, command=note["command"])

    # Power

    def on_sighting(self, peer: Peer) -> dict[str, Any]:
        return self.lookout.own_home().to_wire()

    def _limit_agents(self, peer: Peer, verb: str, request: ArmRequest) -> None:
        """Give an agent no more through the command than the tool does."""
        if self._is_agent(peer):
            power_tool.check_allowed(self.power.require_policy(), verb if request.deadline is None else "execute")

    async def on_check_arm(self, peer: Peer, **arm: Any) -> None:
        self._limit_agents(peer, "arm", ArmRequest(**arm))
        await self.power.checked_arm(ArmRequest(**arm))

    async def on_power(self, peer: Peer, verb: str, **arm: Any) -> PowerStatus:
        request = ArmRequest(**arm)._replace(deadline=0) if verb == "now" else ArmRequest(**arm)
        self._limit_agents(peer, verb, request)
        if verb in ("arm", "now"):
            await self.power.arm_for("a command", request)
        elif verb == "cancel":
            self.power.cancel("cancelled by a command")
        elif verb != "status":
            raise Problem(f"the keeper does not know 'power {verb}'", "apply the playbook again, to update it")
        while verb == "now" and not self._is_agent(peer) and self.power.is_about_to_act:
            peer.progress("")
            await self.events.next_change(1)
        return self.power.status()
