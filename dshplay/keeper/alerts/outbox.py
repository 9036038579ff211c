"""The alerts that wait for delivery, and what has been reported. Both are stored in one write, so no restart of the
keeper can lose an alert or raise it twice.
"""

from __future__ import annotations

import asyncio
import logging
import os
import socket
import time
from collections.abc import Sequence
from datetime import datetime, timezone
from typing import Any

from dshplay.keeper.alerts import delivery
from dshplay.keeper.alerts.rules import News, Reported
from dshplay.keeper.memory import Memory
from dshplay.keeper.settings import Settings
from dshplay.protocol.alerts import AlertPolicy, outbox_file
from dshplay.protocol.reports import Mask

log = logging.getLogger("keeper")
MOST_WAITING = 100
_FIRST_PAUSE, _LONGEST_PAUSE = 1, 300
_TRIES_WHEN_REJECTED = 5  # after which it no longer holds up the alerts behind it
_LONGEST_TEXT = 1000
_NOTES_REMEMBERED = 3


class Outbox:
    def __init__(self, settings: Settings, mask: Mask) -> None:
        self._settings, self._mask = settings, mask
        self._memory = Memory(outbox_file(settings.layout))
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._tried: AlertPolicy | None = None
        self._not_before, self._pause, self._rejections = 0.0, _FIRST_PAUSE, 0

    @property
    def reported(self) -> Reported:
        """The troubles of which there has been an alert, and no recovery yet."""
        return dict(self._memory.get("reported", {}))

    @property
    def _waiting(self) -> list[dict[str, Any]]:
        return list(self._memory.get("waiting", ()))

    def _shown(self, text: str) -> str:
        return self._mask(text)[:_LONGEST_TEXT]  # in this order, since half a secret could not be masked

    def _alert(self, news: News) -> dict[str, Any]:
        host, text = socket.gethostname(), self._shown(news.text)
        log.warning("alert: %s: %s", news.event, text)
        return {
            "id": os.urandom(16).hex(),
            "event": str(news.event),
            **({"recovered": str(news.recovered)} if news.recovered else {}),
            "host": host,
            "home": str(self._settings.layout.home),
            "time": datetime.fromtimestamp(time.time(), timezone.utc).isoformat(timespec="seconds"),
            "text": f"{host}: {text}",
        }

    def _with(self, news: Sequence[News]) -> list[dict[str, Any]]:
        waiting = [*self._waiting, *map(self._alert, news)]
        for dropped in waiting[:-MOST_WAITING]:
            log.error("too many alerts wait, so this one is dropped: %s", dropped["text"])
        return waiting[-MOST_WAITING:]

    def report(self, news: Sequence[News], reported: Reported) -> None:
        if news or reported != self.reported:
            self._memory.remember(waiting=self._with(news), reported=reported)

    def report_note(self, name: str, news: News) -> None:
        """Add what a run's note says. An undo that is tried again writes the same note again."""
        taken = self._memory.get("notes", [])
        if name not in taken:
            self._memory.remember(waiting=self._with([news]), notes=[*taken, name][-_NOTES_REMEMBERED:])

    def clear(self) -> None:
        if self._waiting or self.reported:
            self._memory.remember(waiting=[], reported={}, error=None)

    def is_due(self, policy: AlertPolicy) -> bool:
        return bool(self._waiting) and (policy != self._tried or time.monotonic() >= self._not_before)

    async def send(self, policy: AlertPolicy) -> None:
        """Deliver in order, until one fails. That one is due again after an ever longer pause."""
        if policy != self._tried:
            self._start_afresh()
        while self._waiting and policy == self._settings.alerts:
            alert, self._tried = self._waiting[0], policy
            failure = await asyncio.to_thread(delivery.deliver, policy, alert)
            self._rejections += bool(failure and failure.blames_alert)
            if failure and self._rejections < _TRIES_WHEN_REJECTED:
                self._try_later(self._shown(failure.why))
                return
            if failure:
                log.error("an alert is given up, since %s: %s", self._shown(failure.why), alert["text"])
            self._memory.remember(waiting=[each for each in self._waiting if each != alert], error=None)
            self._start_afresh()

    def _try_later(self, why: str) -> None:
        self._not_before, self._pause = time.monotonic() + self._pause, min(2 * self._pause, _LONGEST_PAUSE)
        if why != self._memory.get("error"):
            log.warning("an alert could not be delivered, and is tried again: %s", why)
            self._memory.remember(error=why)
