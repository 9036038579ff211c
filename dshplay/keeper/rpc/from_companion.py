"""What the companion tells the keeper, or asks of it. Each call is the method `on_NAME`."""

from __future__ import annotations

import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from dshplay.errors import Problem
from dshplay.keeper.events import Events
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.power import tool as power_tool
from dshplay.keeper.power.controller import PowerController
from dshplay.keeper.power.lookout import Lookout
from dshplay.keeper.resume.resumer import Resumer
from dshplay.keeper.rpc.peer import SILENCE, Handler, NoAnswer, Peer
from dshplay.keeper.rpc.routes import ROUTES, Routes
from dshplay.keeper.settings import Settings
from dshplay.keeper.workers.plugin_watch import PluginWatch
from dshplay.keeper.workers.restarts import TOOL as RESTART_TOOL
from dshplay.keeper.workers.restarts import Restarts
from dshplay.protocol.messages import unknown_call
from dshplay.system import disk, processes

log = logging.getLogger("keeper")


@dataclass(frozen=True, kw_only=True)
class FromCompanion:
    settings: Settings
    link: CompanionLink
    events: Events
    resumer: Resumer
    restarts: Restarts
    lookout: Lookout
    power: PowerController
    plugin_watch: PluginWatch
    routes: Routes

    def handler_for(self, call: str) -> Handler:
        def handle(peer: Peer, **args: Any) -> Any:
            method = getattr(self, f"on_{call}", None)
            if peer is not self.link.peer or method is None:
                raise unknown_call(call)
            if call != "state" and not self.link.is_understood:
                raise Problem("dshplay's keeper is not of this companion's release")
            return method(**args)

        return self._greet if call == "hello" else handle

    async def _greet(self, peer: Peer, boot_id: str, protocol: object = None, **_: Any) -> None:
        known = self.link.pid
        if known and known != peer.pid and processes.is_alive(known):
            peer.close()  # a second harness on the same home
            return
        disk.mend(self.settings.layout.state)  # the companion reads these files too
        self.link.attach(peer, protocol, boot_id)
        await self.configure()

    async def configure(self) -> None:
        """Tell the companion which tools and routes to offer."""
        tools = [RESTART_TOOL] if self.settings.rules.self_restart else []
        tools += power_tool.describe(self.settings.power)
        if self.link.is_connected and self.link.is_understood:
            with suppress(NoAnswer):
                await self.link.ask("configure", patience=SILENCE, tools=tools, routes=ROUTES)

    def on_state(self, **state: Any) -> None:
        self.link.hear_state(state)
        self.lookout.count_activity()

    def on_abilities(self, lacks: dict[str, str]) -> None:
        self.link.hear_lacks(lacks)

    def on_cut(self, session: str) -> None:
        log.warning("%s: a reload of the harness has cut its work off", session)
        self.events.wake_in(0.3)

    def on_trouble(self, message: str) -> None:
        log.error("the companion says: %s", message)

    def on_reactivated(self, row: str) -> None:
        self.plugin_watch.on_reactivated()

    def on_loaded(self, session: str) -> None:
        self.events.spawn(self.resumer.on_loaded(session))

    def on_turnEnded(
        self, session: str, parent: str | None, turn: int, kind: str, goal: str | None, error: str = ""
    ) -> None:
        if parent:
            return
        self.power.on_turn_end(session, kind, error)
        if kind == "max-tokens":
            self.events.spawn(self.resumer.on_truncated(session, turn, goal))

    async def on_tool(self, name: str, input: dict[str, Any], session: str) -> str:
        if name == power_tool.NAME:
            return await power_tool.call(self.power, session, input)
        return await self.restarts.from_tool(session, input)

    async def on_http(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        return await self.routes.answer(path, body)
