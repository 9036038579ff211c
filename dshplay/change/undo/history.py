"""The logs of finished changes, which `dshplay rollback` undoes, and the limits on them."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dshplay.change.undo import kept
from dshplay.change.undo.log import RECORD, UndoLog
from dshplay.change.undo.relocation import relocate
from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.system import disk, trees
from dshplay.system.protection import writable

MAX_CHANGES = 10  # rollbacks do not count, or each step back would cost a step that could follow
MAX_ENTRIES = 30
MAX_BYTES = 1 << 30


def _directories(layout: Layout) -> dict[int, Path]:
    found = {int(path.name): path for path in (layout.state / "history").glob("*") if path.name.isdecimal()}
    return dict(sorted(found.items()))


def newest(layout: Layout) -> int:
    return max(_directories(layout), default=0)


def entries(layout: Layout) -> dict[int, UndoLog | None]:
    """Each entry by its number, oldest first. None stands for one that cannot be read."""
    found: dict[int, UndoLog | None] = {}
    for number, directory in _directories(layout).items():
        found[number] = None
        with suppress(Problem):
            found[number] = UndoLog(directory) if (directory / RECORD).exists() else None
    relocate([log for log in found.values() if log])
    return found


def reopen(layout: Layout, directory: Path) -> UndoLog:
    """Read a log that an earlier run left outside the history."""
    log = UndoLog(directory)
    # One that does not name its home is placed with the help of the others.
    others = [] if "home" in log.record else [*_readable(layout)]
    relocate([log, *others])
    return log


def _readable(layout: Layout) -> Iterator[UndoLog]:
    for directory in _directories(layout).values():
        with suppress(Problem):
            yield UndoLog(directory)


def archive(layout: Layout, log: UndoLog) -> int:
    """Make a change final, in one step. Returns its number."""
    number = newest(layout) + 1
    log.record["ended"] = time.time()
    if not log.directory.exists():
        log.save()
    disk.make_private_directory(layout.state / "history")
    log.directory = disk.move(log.directory, layout.state / "history" / str(number))
    return number


def tidy(layout: Layout, newest: UndoLog) -> list[str]:
    """Put the history in order after `archive`. Returns warnings, since nothing here may fail the change."""
    warnings: list[str] = []
    for step in (_keep_displaced, _gather, _measure, lambda _: _prune(layout)):
        try:
            warnings += step(newest) or ()
        except (OSError, Problem) as error:
            warnings.append(f"the history could not be tidied: {error}")
    return warnings


def _keep_displaced(log: UndoLog) -> Iterator[str]:
    """Take the trees that hold others' work out of the history, which would drop them one day."""
    for index, change in enumerate(log.changes):
        if str(change.path) in log.record.get("displaced", ()) and (aside := log.aside_of(index)):
            yield str(kept.keep_displaced(log.state, change.path, aside))


def _gather(log: UndoLog) -> Iterator[str]:
    """Bring in the originals that still lie beside their paths, on other file systems."""
    for index, change in enumerate(log.changes):
        aside = log.aside_of(index)
        if not (aside and change.is_aside_beside and os.path.lexists(aside)):
            continue
        name = Path(f"aside-{os.urandom(6).hex()}")
        if not _copy_if_possible(aside, log.directory / name):
            yield f"what {change.path} held could not be copied to the history, so it stays at {aside} for a rollback"
            continue
        log.changes[index] = change._replace(aside=name)
        log.save()
        with writable(aside.parent):
            disk.remove_tree(aside)


def _copy_if_possible(path: Path, to: Path) -> bool:
    with suppress(OSError):
        size = trees.size(path)
        if size <= MAX_BYTES and disk.has_room(to.parent, 2 * size) and not trees.has_outside_links(path):
            trees.copy(path, to)
            return True
    return False


def _size(log: UndoLog) -> int:
    beside = (change.aside for change in log.changes if change.aside and change.is_aside_beside)
    return sum(map(trees.size, (log.directory, *beside)))


def _measure(log: UndoLog) -> None:
    log.record.pop("previous", None)  # only an unfinished change needs the harness's environment
    log.record["size"] = _size(log)
    log.save()


def _prune(layout: Layout) -> None:
    """Drop the oldest entries until the rest is within the limits. The newest stays, whatever its size."""
    changes = size = 0
    for count, (number, log) in enumerate(reversed(entries(layout).items()), 1):
        changes += not (log and log.is_rollback)
        size += log.record.get("size") or _size(log) if log else 0
        if count > 1 and (changes > MAX_CHANGES or count > MAX_ENTRIES or size > MAX_BYTES):
            if log:
                log.discard()
            else:
                disk.remove_tree(layout.state / "history" / str(number))
