"""The note of the last change that a running harness saw and that was then undone. The history has no entry for it."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.system import disk


def _file(layout: Layout) -> Path:
    return layout.state / "last-undone.json"


def write(layout: Layout, record: dict[str, Any]) -> None:
    """`record` is the undo log's. The note is only for showing, so a full disk goes without it."""
    with suppress(OSError):
        disk.write_state(_file(layout), {"ended": time.time(), "playbook": record.get("playbook")})


def read(layout: Layout) -> dict[str, Any]:
    with suppress(Problem):
        return disk.read_state(_file(layout))
    return {}
