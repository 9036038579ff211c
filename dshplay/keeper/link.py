"""The keeper's line to the companion, and what it has last heard on it."""

from __future__ import annotations

import logging
from typing import Any

from dshplay.errors import Problem
from dshplay.keeper.events import Events
from dshplay.keeper.rpc.peer import Peer
from dshplay.protocol.messages import COMPANION_PROTOCOLS, Ability
from dshplay.protocol.reports import Mask, SessionReport
from dshplay.protocol.waits import UNKNOWN_PROTOCOL

log = logging.getLogger("keeper")
_UPDATE = "apply the playbook again, then run `dshplay restart --force`"


class CompanionLink:
    def __init__(self, events: Events, mask: Mask) -> None:
        self._events, self.mask = events, mask
        self._forget()

    def _forget(self) -> None:
        self.peer: Peer | None = None
        self.boot_id: str | None = None
        self.sessions: list[SessionReport] = []
        self.lacks: dict[str, str] = {}  # each Ability that is missing in this harness, and why
        self.is_understood = True
        self._is_ready = False

    @property
    def is_connected(self) -> bool:
        return self.peer is not None

    @property
    def is_online(self) -> bool:
        """The harness has finished its boot, and is not reloading."""
        return self.is_connected and self._is_ready

    @property
    def pid(self) -> int | None:
        return self.peer.pid if self.peer else None

    def attach(self, peer: Peer, protocol: object, boot_id: str) -> None:
        self._forget()
        self.peer, self.boot_id = peer, boot_id
        self.is_understood = protocol in COMPANION_PROTOCOLS
        log.info("the harness %s is here, as process %d", boot_id, peer.pid)
        if not self.is_understood:
            why = f"the companion speaks protocol {protocol}, which this keeper does not know"
            self.hear_lacks({ability.value: why for ability in Ability})

    def detach(self) -> None:
        log.info("the harness %s has gone", self.boot_id)
        self._forget()
        self._events.wake_in(0.2)  # its process is about to end

    def hear_state(self, state: dict[str, Any]) -> None:
        self._is_ready = bool(state.get("ready"))
        self.sessions = self.reports_in(state) if self.is_understood else []
        self._events.changed()

    def hear_lacks(self, lacks: dict[str, str]) -> None:
        self.lacks = {ability: self.mask(str(why)) for ability, why in lacks.items()}
        for ability, why in self.lacks.items():
            log.warning("not available in this harness: %s: %s", ability, why)
        self._events.changed()

    def require(self, ability: Ability) -> None:
        if why := self.lacks.get(ability):
            raise Problem(f"`{ability.value}` is not available here: {why}", "use a release that dshplay supports")

    def reports_in(self, state: dict[str, Any]) -> list[SessionReport]:
        return [SessionReport.from_wire(each, self.mask) for each in state["sessions"]]

    async def ask(self, call: str, **args: Any) -> Any:
        if self.peer is None:
            raise Problem("the harness is not online", "see `dshplay status`")
        # Ending is the one way out of a protocol that is not known, so every version keeps that call.
        if not self.is_understood and call != "terminate":
            raise Problem(f"the keeper cannot talk to {UNKNOWN_PROTOCOL}", _UPDATE)
        return await self.peer.ask(call, **args)
