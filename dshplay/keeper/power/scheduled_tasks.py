"""Reading the tasks that agents have scheduled in a harness, which do not run while the machine is off or asleep."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from dshplay.harness.layout import Layout
from dshplay.protocol.reports import Mask
from dshplay.protocol.status import ScheduledTask

_LONGEST_TITLE = 80
_UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError)


def scheduled_tasks(layout: Layout, mask: Mask) -> Iterator[ScheduledTask]:
    """The active ones, each with its next time. The harness has kept them in this file since 0.2."""
    stored = []
    with suppress(*_UNREADABLE):
        stored = list(json.loads((layout.home / "storages" / "schedule.json").read_bytes())["tables"]["tasks"].values())
    for task in stored:
        with suppress(*_UNREADABLE):
            if task.get("status", "active") == "active":
                record = task["record"]
                due = datetime.fromisoformat(record["scheduledAt"].replace("Z", "+00:00"))
                title = mask(str(record.get("title") or record["prompt"]))
                yield ScheduledTask(
                    time=due.timestamp(), title=" ".join(title.split())[:_LONGEST_TITLE], session=task["sessionId"]
                )
