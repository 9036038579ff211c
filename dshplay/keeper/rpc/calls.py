"""What the companion tells the keeper, and what commands and plays ask of it. Each takes the peer first."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dshplay.errors import Problem
from dshplay.keeper.gate import drain
from dshplay.keeper.jobs.launcher import Job
from dshplay.keeper.power import tool
from dshplay.keeper.resume import decisions
from dshplay.keeper.rpc import routes
from dshplay.keeper.rpc.peer import Peer
from dshplay.protocol.service_spec import read_service
from dshplay.service.managers.process import ProcessManager
from dshplay.system import disk, processes

if TYPE_CHECKING:
    from dshplay.keeper.daemon import Keeper

log = logging.getLogger("keeper")


class FromCompanion:
    def __init__(self, keeper: Keeper) -> None:
        self.keeper = keeper

    def state(self, ready: bool, sessions: list[drain.Report]) -> None:
        self.keeper.ready, self.keeper.sessions = ready, sessions
        self.keeper.power.activity += any(drain.unfinished(each, self.keeper.rules.ignore_jobs) for each in sessions)
        self.keeper.changed()

    def cut(self, session: str) -> None:
        log.warning("%s: a reload of the harness has cut its work off", session)
        self.keeper.wake_in(0.3)

    def trouble(self, message: str) -> None:
        log.error("the companion says: %s", message)

    def reactivated(self, row: str) -> None:
        self.keeper.restarts.on_reactivated(row)

    def loaded(self, session: str) -> None:
        self.keeper.spawn(self.keeper.resumer.on_loaded(session))

    def turnEnded(
        self, session: str, parent: str | None, turn: int, kind: str, goal: str | None, error: str = ""
    ) -> None:
        if not parent:
            self.keeper.power.on_turn_end(session, kind, error)
        if kind == "max-tokens" and not parent:
            self.keeper.spawn(self.keeper.resumer.on_truncated(session, turn, goal))

    async def tool(self, name: str, input: dict[str, Any], session: str) -> str:
        if name == tool.NAME:
            return await tool.call(self.keeper.power, session, input)
        return await self.keeper.restarts.from_tool(session, input)

    async def http(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        return await routes.answer(self.keeper, path, body)


class Calls:
    def __init__(self, keeper: Keeper) -> None:
        self.keeper = keeper

    def handler_for(self, call: str) -> Callable[..., Any]:
        def from_companion(peer: Peer, **args: Any) -> Any:
            if peer is not self.keeper.companion:
                raise Problem(f"the keeper does not know '{call}'", "apply the playbook again, to update it")
            return getattr(FromCompanion(self.keeper), call)(**args)

        handler: Callable[..., Any] = getattr(self, f"on_{call}", from_companion)
        return handler

    def _is_agent(self, peer: Peer) -> bool:
        companion = self.keeper.companion
        return companion is not None and companion.pid in processes.ancestors(peer.pid)

    async def on_hello(self, peer: Peer, protocol: int, pid: int, boot_id: str) -> None:
        keeper = self.keeper
        if keeper.companion and keeper.companion.pid != peer.pid and processes.is_alive(keeper.companion.pid):
            return peer.close()
        log.info("the harness %s is here, as process %d", boot_id, pid)
        keeper.clients.discard(peer)
        keeper.companion, keeper.boot_id = peer, boot_id
        return await keeper.configure()

    def on_status(self, peer: Peer) -> dict[str, Any]:
        keeper = self.keeper
        held = {
            session: decisions.merged([*records.values()])["why"]
            for session, records in keeper.resumer.held.by_session().items()
        }
        sessions = [
            {
                "session": each["session"],
                "parent": each["parent"],
                "goal": each["goal"],
                "queued": each["queued"],
                "doing": drain.unfinished(each, []),
            }
            for each in keeper.sessions
        ]
        return {
            "state": keeper.state,
            "power": keeper.power.status(),
            "pid": keeper.companion and keeper.companion.pid,
            "boot_id": keeper.boot_id,
            "ready": keeper.is_online,
            "sessions": sessions,
            "waiting_for": keeper.gate.waiting_for,
            "pending": keeper.resumer.pending(),
            "held": held,
            "last_restart": keeper.memory.get("last_restart"),
            "restart_needed": keeper.restart_needed,
            "crash_loop": keeper.supervisor.gave_up,
            "keeper": {"pid": os.getpid(), "code": keeper.code, "manager": keeper.started_under},
        }

    async def on_reload(self, peer: Peer) -> None:
        self.keeper.reload()
        await self.keeper.configure()
        self.keeper.changed()

    def on_quit(self, peer: Peer) -> None:
        self.keeper.stop()

    async def on_url(self, peer: Peer) -> Any:
        return await self.keeper.ask("url")

    async def on_rows(self, peer: Peer) -> Any:
        return await self.keeper.ask("rows")

    def on_launch(self, peer: Peer) -> None:
        if spec := read_service(self.keeper.layout):
            ProcessManager(self.keeper.layout, spec).start()

    async def on_terminate(self, peer: Peer) -> None:
        await self.keeper.ask("terminate")

    async def on_can_restart(self, peer: Peer) -> Any:
        return await self.keeper.ask("canRestart")

    async def on_restart_application(self, peer: Peer) -> bool:
        return await self.keeper.restarts.through_application()

    def on_expect_manual_restart(self, peer: Peer, why: str, missions: dict[str, str]) -> None:
        self._keep_missions(missions, not_on=self.keeper.boot_id)
        self.keeper.remember(restart_needed={"boot": self.keeper.boot_id, "why": why})

    def _keep_missions(self, missions: dict[str, str], **when: Any) -> None:
        for session, mission in missions.items():
            record = {"session": session, "mission": decisions.after_restart(mission), **when}
            self.keeper.resumer.waiting.put("mission", record)

    async def on_await_ready(self, peer: Peer, timeout: float) -> bool:
        keeper, deadline = self.keeper, time.monotonic() + timeout

        def is_ready() -> bool:
            # The connection of a harness that was killed closes a moment after its process has ended.
            return bool(keeper.companion and keeper.ready and processes.is_alive(keeper.companion.pid))

        while not is_ready() and time.monotonic() < deadline:
            await keeper.next_change(deadline - time.monotonic())
        return is_ready()

    async def on_drain(self, peer: Peer, why: str, timeout: float | None, force: bool) -> list[str]:
        self.keeper.resumer.outcomes.clear()
        return await self.keeper.gate.drain(peer, why, peer.progress, timeout=timeout, force=force)

    async def on_release(
        self, peer: Peer, restarted_for: str | None, missions: dict[str, str]
    ) -> dict[str, dict[str, str]]:
        """Open the gate, and answer when all that was interrupted has been dealt with."""
        keeper = self.keeper
        self._keep_missions(missions)
        await keeper.gate.release(peer)
        while keeper.is_online and not keeper.gate.holders and not keeper.is_switching() and keeper.resumer.is_busy():
            peer.progress("")
            await keeper.resumer.run()
            if keeper.resumer.is_busy():
                await keeper.next_change(1)
        if restarted_for and not keeper.restarts.under_way:
            keeper.remember(last_restart={"time": time.time(), "why": restarted_for})
        outcomes, keeper.resumer.outcomes = keeper.resumer.outcomes, {}
        return outcomes

    async def on_restart(
        self, peer: Peer, force: bool, session: str | None, mission: str | None, wait: bool
    ) -> dict[str, Any]:
        # An agent that waited for the restart would keep the drain waiting for it.
        wait = wait and not self._is_agent(peer)
        job = await self.keeper.restarts.request("`dshplay restart`", force, session, mission, peer.progress)
        return await job.outcome() if wait else {"queued": True}

    async def on_resume(self, peer: Peer, session: str | None, mission: str | None) -> dict[str, dict[str, str]]:
        if not self.keeper.may_resume():
            raise Problem("the harness is not online, or is being restarted", "see `dshplay status`")
        return await self.keeper.resumer.by_hand(session, mission)

    def on_sighting(self, peer: Peer) -> dict[str, Any]:
        return self.keeper.power.sighting()

    async def on_power(self, peer: Peer, verb: str, **arm: Any) -> dict[str, Any]:
        power = self.keeper.power
        if self._is_agent(peer):
            # The command must give an agent no more than the tool does.
            tool.check_allowed(power, "execute" if verb == "now" or arm.get("deadline") is not None else verb)
        if verb == "cancel":
            power.cancel("cancelled by a command")
        elif verb != "status":
            arm.update({"deadline": 0} if verb == "now" else {})
            await power.request("a command", **arm)
        while verb == "now" and not self._is_agent(peer) and power.acting not in (None, "done"):
            peer.progress("")
            await self.keeper.next_change(1)
        return power.status()

    def on_take_plays(self, peer: Peer, name: str) -> None:
        """By the name of a file in our own directory, which an agent in a sandbox cannot write."""
        note = disk.read_state(self.keeper.layout.state / "plays" / f"{name}.json") if name.isalnum() else {}
        if not note:
            raise Problem("no such plays have been handed over")
        log.info("an agent has handed over a playbook")
        Job(self.keeper, "play", name, command=note["command"])
