"""The keeper: its parts put together, and the loop that tends them."""

from __future__ import annotations

import asyncio
import logging
import os
import time
from pathlib import Path

from dshplay.keeper import harness_log
from dshplay.keeper.alerts.alerter import Alerter
from dshplay.keeper.changes import Changes
from dshplay.keeper.events import Events
from dshplay.keeper.gate.gatekeeper import Gatekeeper
from dshplay.keeper.health_watch import HealthWatch
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.masking import HomeSecrets
from dshplay.keeper.memory import Memory
from dshplay.keeper.page.harness_view import HarnessView
from dshplay.keeper.page.power_view import PowerView
from dshplay.keeper.power.controller import PowerController
from dshplay.keeper.power.lookout import Lookout
from dshplay.keeper.power.other_harnesses import OtherHarnesses
from dshplay.keeper.resume.resumer import Resumer
from dshplay.keeper.rpc import listener
from dshplay.keeper.rpc.from_clients import FromClients
from dshplay.keeper.rpc.from_companion import FromCompanion
from dshplay.keeper.rpc.peer import Handler, Peer
from dshplay.keeper.rpc.routes import Routes
from dshplay.keeper.settings import Settings
from dshplay.keeper.status import StatusReader
from dshplay.keeper.supervisor import Supervisor
from dshplay.keeper.workers import launcher
from dshplay.keeper.workers.crash_undo import CrashUndo
from dshplay.keeper.workers.plugin_watch import PluginWatch
from dshplay.keeper.workers.postponed import PostponedChanges
from dshplay.keeper.workers.recovery import Recovery
from dshplay.keeper.workers.restarts import Restarts
from dshplay.protocol.messages import Ability
from dshplay.protocol.status import KeeperProcess
from dshplay.system import locks

log = logging.getLogger("keeper")
_CODE = str(Path(__file__).with_name("__main__.py"))
_TICK = 1
# A keeper without a service is only there for one play.
_IDLE_EXIT = 10


class Keeper:
    """Building one touches only the home. `start_process` and `serve`'s `listen` are its ways to the outside."""

    def __init__(self, home: Path, start_process: launcher.StartProcess = launcher.start_process) -> None:
        self._settings = settings = Settings(home)
        settings.reload()
        self._events = events = Events()
        memory = Memory(settings.layout.state / "keeper.json")
        workers = launcher.Workers(events, _CODE, home, start_process)
        self._changes = changes = Changes(settings.layout.state)
        self._link = link = CompanionLink(events, HomeSecrets(settings.layout).mask)
        self._gate = gate = Gatekeeper(settings, link, events)
        self._resumer = resumer = Resumer(settings, link, events, self._may_resume)
        self._supervisor = Supervisor(settings, link, memory)
        self._crash_undo = CrashUndo(settings, events, memory, workers, self._supervisor)
        self._recovery = Recovery(settings, workers)
        restarts = Restarts(settings, link, events, memory, gate, workers, resumer)
        self._postponed = PostponedChanges(settings, link, events, changes, workers)
        self._plugin_watch = PluginWatch(settings, link, restarts)
        lookout = Lookout(settings, link, changes, workers, OtherHarnesses(settings, link, gate), resumer.pending)
        self._power = power = PowerController(settings, link, events, memory, gate, lookout)

        manager = settings.spec.manager if settings.spec else "process"
        status = StatusReader(
            process=KeeperProcess(pid=os.getpid(), code=_CODE, manager=manager),
            link=link,
            changes=changes,
            gate=gate,
            resumer=resumer,
            restarts=restarts,
            supervisor=self._supervisor,
            crash_undo=self._crash_undo,
            power=power,
            postponed=self._postponed,
        )
        self._from_clients = FromClients(
            settings=settings,
            link=link,
            events=events,
            status=status,
            gate=gate,
            workers=workers,
            resumer=resumer,
            restarts=restarts,
            lookout=lookout,
            power=power,
            may_resume=self._may_resume,
            reload=self._reload,
            stop=self.stop,
        )
        health = HealthWatch(link, events)
        self._alerter = Alerter(settings, link, events, changes, self._supervisor, health, status.read)
        routes = Routes(
            link=link,
            restarts=restarts,
            power=power,
            resume=self._from_clients.resume,
            harness_view=HarnessView(settings, status, health),
            power_view=PowerView(settings, link, lookout, power),
        )
        self._from_companion = FromCompanion(
            settings=settings,
            link=link,
            events=events,
            resumer=resumer,
            restarts=restarts,
            lookout=lookout,
            power=power,
            plugin_watch=self._plugin_watch,
            routes=routes,
        )

        self._peers: set[Peer] = set()
        self._resuming: asyncio.Task[None] | None = None
        self._needed_at = time.monotonic()
        self._is_stopping = False
        self._follow_settings()

    def _follow_settings(self) -> None:
        if self._settings.spec:
            os.environ.update(self._settings.spec.keeper_env)  # a login job, or the companion, gives it none
        self._supervisor.reset()
        self._plugin_watch.reset()
        self._power.follow_policy()

    async def _reload(self) -> None:
        self._settings.reload()
        self._follow_settings()
        await self._from_companion.configure()
        self._events.changed()

    def _may_resume(self) -> bool:
        is_able = self._link.is_online and Ability.RESUME not in self._link.lacks
        return is_able and not (self._gate.is_held or self._changes.is_switching)

    async def _tend(self) -> None:
        layout = self._settings.layout
        for guarded in (layout.manifest, layout.credentials):
            locks.clear_if_nameless(guarded)
        if self._changes.is_abandoned:
            self._recovery.attempt()
        if self._changes.is_switching or self._recovery.under_way:
            self._supervisor.stand_back()
            return
        self._supervisor.look()
        if not self._changes.is_under_way:
            self._crash_undo.consider()
            harness_log.trim(layout)
        if self._crash_undo.under_way:
            return  # another boot, or work resumed in it, would only crash again
        self._supervisor.revive()
        self._postponed.tend()
        if not self._changes.is_pending:
            await self._plugin_watch.tend()
        is_resuming = self._resuming and not self._resuming.done()
        if self._may_resume() and not is_resuming and self._resumer.due():
            self._resuming = self._events.spawn(self._resumer.run())

    def _is_needed(self) -> bool:
        if self._settings.spec or self._peers - {self._link.peer} or self._events.has_tasks:
            self._needed_at = time.monotonic()
        return time.monotonic() - self._needed_at <= _IDLE_EXIT and self._settings.layout.state.exists()

    def _handler_for(self, call: str) -> Handler:
        return self._from_clients.handler_for(call) or self._from_companion.handler_for(call)

    async def _accept(self, peer: Peer) -> None:
        self._peers.add(peer)
        await peer.listen(self._handler_for)
        self._peers.discard(peer)
        if peer is self._link.peer:
            self._link.detach()
        self._events.changed()
        await self._gate.release_after_undo(peer, lambda: self._changes.is_pending)

    async def serve(self, listen: listener.Listen = listener.listen) -> None:
        """Take calls and tend the harness, until `stop` or until nothing needs a keeper."""
        server = await listen(self._settings.layout, self._accept)
        log.info("the keeper has started, as process %d", os.getpid())
        # A harness that is already running needs a moment to find us.
        await asyncio.sleep(0.3)
        watching = [asyncio.create_task(part.watch()) for part in (self._power, self._alerter)]
        while not self._is_stopping and self._is_needed():
            try:
                await self._tend()
            except Exception:
                log.exception("the keeper could not tend the harness")
            await self._events.next_change(_TICK)
        server.close()
        for task in watching:
            task.cancel()
        log.info("the keeper has stopped")

    def stop(self) -> None:
        self._is_stopping = True
        self._events.changed()
