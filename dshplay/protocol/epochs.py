"""Numbering the states of a home's files, to tell which turns have failed on a change that was undone.

Each change, and each undo, begins an epoch. The companion notes the epochs that a failed step has run in.
A count, and not the time, since the clock can be set in between.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.system import disk

_UNDOS_KEPT = 5  # a step that began before an undo can fail after the next


class Epochs(NamedTuple):
    current: int = 0
    undone: tuple[tuple[int, int], ...] = ()  # the first and the last epoch of each change that was undone

    def were_undone(self, first: int, last: int) -> bool:
        """Whether any epoch from `first` to `last` was."""
        return any(first <= until and since <= last for since, until in self.undone)


def _record(layout: Layout) -> Path:
    return layout.state / "work" / "epochs.json"


def are_counted(layout: Layout) -> bool:
    """False in a home that no companion has been in."""
    return _record(layout).parent.is_dir()


def read(layout: Layout) -> Epochs:
    try:
        stored = disk.read_state(_record(layout))
        return Epochs(stored["current"], tuple((since, until) for since, until in stored["undone"]))
    except (Problem, KeyError):  # a record that is lost must not stop a change or its undo
        return Epochs()


def begin_next(layout: Layout, undone_since: int | None = None) -> None:
    """Begin an epoch. With `undone_since`, those from that one until now have been undone."""
    if are_counted(layout):
        current, undone = read(layout)
        if undone_since is not None:
            undone = (*undone, (undone_since, current))[-_UNDOS_KEPT:]
        disk.write_state(_record(layout), Epochs(current + 1, undone)._asdict(), spared=True)
