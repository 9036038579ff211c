"""Who wants agents held, and moving the companion's gate to the firmest of their wishes."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from dshplay.keeper.gate import drain
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.rpc.peer import SILENCE, NoAnswer
from dshplay.keeper.settings import Settings
from dshplay.protocol.scope import Scope
from dshplay.protocol.waits import SILENT, Awaited, Wait


class Gate(IntEnum):
    OPEN = 0
    SHUT = 1  # running work may finish
    SEALED = 2  # nothing starts


@dataclass
class Hold:
    """One holder's wish. With a `scope` it is only about the work in that, and leaves the gate itself alone."""

    scope: Scope | None
    gate: Gate = Gate.OPEN
    parking: frozenset[str] = frozenset()


class Holds:
    def __init__(self, settings: Settings, link: CompanionLink) -> None:
        self._settings, self._link = settings, link
        self.by_holder: dict[object, Hold] = {}

    async def enforce(self, scope: Scope | None) -> list[Wait]:
        """Tell the companion what is wanted, and return what is still running: within `scope`, or at all."""
        try:
            return await (self._move_gate() if scope is None else self._hold_part(scope))
        except NoAnswer:
            return [SILENT]

    async def _move_gate(self) -> list[Wait]:
        whole = [each for each in self.by_holder.values() if each.scope is None]
        gate = max((each.gate for each in whole), default=Gate.OPEN)
        parking = sorted({session for each in whole for session in each.parking})
        more = {"parking": parking} if parking else {}
        state = await self._link.ask("gate", patience=SILENCE, position=gate.name.lower(), **more)
        return drain.blockers(self._link.reports_in(state), self._settings.rules.ignore_jobs)

    async def _hold_part(self, scope: Scope) -> list[Wait]:
        held = Scope()
        for each in self.by_holder.values():
            if each.scope is not None and each.gate is not Gate.OPEN:
                held = held.joined(each.scope)
        state = await self._link.ask("hold", patience=SILENCE, scope=held.to_wire())
        calls = [Wait(Awaited.TOOL, each["name"], each.get("session")) for each in state["calls"]]
        return drain.users(scope, self._link.reports_in(state), calls, state["held"])
