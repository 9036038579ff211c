"""Handing back the turns that have failed on a change, once that change has been undone."""

from __future__ import annotations

import logging
import time

from dshplay.harness.layout import Layout
from dshplay.keeper.resume.handoff_store import HandoffStore
from dshplay.protocol import epochs

log = logging.getLogger("keeper")
_KEPT_FOR = 24 * 3600  # seconds


class FailedTurns:
    """The companion keeps a record of every turn that ends in an error, since any change may yet be rolled back."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._store = HandoffStore(layout.state / "work" / "failed")
        self._last_seen: object = None

    def move_undone_to(self, waiting: HandoffStore) -> None:
        names = {path.name for path in self._store.directory.glob("*.json")}
        if not names:
            return
        known = epochs.read(self._layout)
        if (names, known) == self._last_seen:  # this is asked at every event
            return
        for records in self._store.by_session().values():
            for name, work in records.items():
                if work.failed_in and known.were_undone(*work.failed_in):
                    log.info("%s: its turn has failed on a change that was undone", work.session)
                    self._store.move(name, waiting)
                elif time.time() - work.down > _KEPT_FOR:
                    self._store.remove(name)
        self._last_seen = names, known
