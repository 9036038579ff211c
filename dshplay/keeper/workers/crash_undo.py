"""Rolling back a change that has started a crash loop."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator

from dshplay.change.phase_log import PhaseLog
from dshplay.change.steps import Phase
from dshplay.change.undo import history
from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.keeper import blame
from dshplay.keeper.events import Events
from dshplay.keeper.masking import HomeSecrets
from dshplay.keeper.memory import Memory
from dshplay.keeper.settings import Settings
from dshplay.keeper.supervisor import Supervisor
from dshplay.keeper.workers.launcher import Worker, Workers
from dshplay.protocol.status import Undone

log = logging.getLogger("keeper")


def _past_changes(layout: Layout) -> Iterator[blame.PastChange]:
    for number, entry in history.entries(layout).items():
        if entry is None:
            yield blame.PastChange(number, 0, 0, is_revocable=False)
        elif Phase.SWITCHED in (phases := PhaseLog(entry).phases):
            record = entry.record
            is_rollback = record.get("play") == "rollback" or "undid" in record
            service = layout.service.resolve()
            made_service = any(each.path == service and each.before.kind == "absent" for each in entry.changes)
            had_harness = Phase.CONTACTED in phases  # one was drained for it
            is_revocable = had_harness and not (is_rollback or made_service)
            yield blame.PastChange(number, record["time"], record.get("ended", record["time"]), is_revocable)


class CrashUndo:
    def __init__(
        self, settings: Settings, events: Events, memory: Memory, workers: Workers, supervisor: Supervisor
    ) -> None:
        self._settings, self._events, self._memory = settings, events, memory
        self._workers, self._supervisor = workers, supervisor
        self._worker: Worker | None = None
        self._judged: float | None = None  # the last crash that has been looked into
        self._newest: tuple[int, list[int]] = 0, []  # the history's last entry, and what it undid by itself

    @property
    def under_way(self) -> bool:
        return self._worker is not None and self._worker.is_running

    def consider(self) -> None:
        """Start the rollback if the harness has crashed again, and a change is to blame."""
        crashes = self._supervisor.crashes
        if self._settings.rules.on_crash_loop != "undo" or not blame.is_loop(crashes) or crashes[-1] == self._judged:
            return
        self._judged, layout = crashes[-1], self._settings.layout
        number = blame.change_to_blame([*_past_changes(layout)], crashes)
        if number is None or number == self._memory.get("undone", {}).get("change"):
            return
        log.error("the harness keeps crashing since change %d, which is now undone", number)
        # Stored first, so that no later keeper tries again.
        self._memory.remember(undone=Undone(time=time.time(), change=number))
        self._worker = self._workers.start("undo", str(number))
        self._events.spawn(self._follow(self._worker))

    async def _follow(self, worker: Worker) -> None:
        try:
            await worker.outcome()
        except Problem as problem:
            error = HomeSecrets(self._settings.layout).mask(problem.message)
            self._memory.remember(undone=self._memory.get("undone") | {"error": error})

    def notice(self) -> Undone | None:
        """What the status says of it. A success stands until the next change, and a failure while the crashes go on."""
        undone: Undone | None = self._memory.get("undone")
        if not undone:
            return None
        if self._is_newest_in_history(undone["change"]):
            return Undone(time=undone["time"], change=undone["change"])
        return undone if "error" in undone and self._supervisor.is_unstable else None

    def _is_newest_in_history(self, undone: int) -> bool:
        """Whether our rollback is. The history is asked, since the rollback may have replaced the keeper."""
        layout = self._settings.layout
        number = history.newest(layout)
        if number != self._newest[0]:
            entry = history.entries(layout).get(number)
            self._newest = number, entry.record.get("undid", []) if entry and entry.record.get("why") else []
        return undone in self._newest[1]
