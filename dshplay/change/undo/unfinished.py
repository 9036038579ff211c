"""Undoing a change that has failed, or whose run has died. This cannot be refused, and may be cut off and repeated."""

from __future__ import annotations

import os
from collections import Counter
from pathlib import Path

from dshplay.change.undo import contents, delegations, kept
from dshplay.change.undo.changes import Change, Leftover
from dshplay.change.undo.log import UndoLog, put
from dshplay.change.undo.revert import Verdict, revert
from dshplay.stage.context import Progress
from dshplay.stage.entries import Write
from dshplay.stage.files import Files
from dshplay.system import disk, trees
from dshplay.system.native import WINDOWS
from dshplay.system.protection import writable

_WHY = {
    Verdict.CLASH: "was not restored, because someone else has changed it since",
    Verdict.GONE: "was not restored, because its original is no longer where it was set aside",
}


def undo(log: UndoLog, progress: Progress) -> list[Leftover]:
    """Empty the log, newest first. Returns what could not be put back, whose original is then kept."""
    leftovers: list[Leftover] = []
    skipped = _not_in_effect(log)
    times_changed = Counter(change.path for change in log.changes)
    while log.changes or log.delegations:
        if log.delegations and log.delegations[-1].position >= len(log.changes):
            leftovers += delegations.undo(log.delegations[-1], progress)
            log.delegations.pop()
            log.save()
            continue
        change = log.changes[-1]
        leftover = None if len(log.changes) - 1 in skipped else _undo(log, change)
        log.changes.pop()
        if leftover:
            leftovers.append(leftover)
            _follow_to_kept(log, leftover)
        # Any other change is safe to undo twice.
        if leftover or change.aside or change.source or times_changed[change.path] != 1:
            log.save()
    # What was kept has gone again if the play itself had made it.
    return [each for each in leftovers if not (each.kept and _is_gone(each.kept))]


def _is_gone(path: str) -> bool:
    """False also for what lies in another user's private directory."""
    try:
        os.lstat(path)
    except OSError as error:
        return not isinstance(error, PermissionError)
    return False


def _follow_to_kept(log: UndoLog, leftover: Leftover) -> None:
    """Undo the earlier changes to a kept original where it now is, so that it ends as the play found it."""
    if leftover.kept and not leftover.is_restored:
        place = Path(leftover.kept)
        log.changes = [each.moved(Path(leftover.path), place.parent.resolve() / place.name) for each in log.changes]


def _not_in_effect(log: UndoLog) -> set[int]:
    """The changes that were logged and never made, or have been undone already, as far as their moves show it.

    Those beneath such a move must be skipped too, or they would be undone in the original tree.
    """
    skipped: set[int] = set()
    unmoved: set[Path] = set()
    for index, change in enumerate(log.changes):
        aside = log.aside_of(index)
        if (aside and not os.path.lexists(aside)) or not unmoved.isdisjoint((change.path, *change.path.parents)):
            skipped.add(index)
        if index in skipped or (change.source and os.path.lexists(change.source)):
            unmoved.add(change.path)
    return skipped


def _undo(log: UndoLog, change: Change) -> Leftover | None:
    files, leftover = Files(), None
    try:
        verdict = revert(files, change, log.directory)
        if verdict in _WHY:
            return _keep_original(log, change, _WHY[verdict])
        for write in files.pending():
            with writable(change.path.parent):
                leftover = _clear(log, change, write, verdict) or leftover
                put(write)
    except PermissionError as error:
        if WINDOWS:
            raise  # there it means that the file is in use, so a later try will do
        return _keep_original(log, change, f"was not restored ({error.strerror})")
    if change.aside:  # a second name of a file that never left, or whose content has been merged
        disk.remove_tree(log.directory / change.aside)
    return leftover


def _clear(log: UndoLog, change: Change, write: Write, verdict: Verdict) -> Leftover | None:
    """Take away what the change put at its path, where the write replaces that."""
    old, new = write.before, write.after
    if old.kind == "absent" or not (new.kind == "absent" or new.prepared):
        return None
    if change.source and not os.path.lexists(change.source) and change.source.parent.is_dir():
        trees.move(write.path, change.source)
    elif verdict is Verdict.DISPLACES:
        return kept.keep_displaced(log.state, write.path, write.path)
    elif old.kind == "directory" and not change.after.moved_in:
        write.path.rmdir()
    elif not old.kind == new.kind == "file":  # a file is replaced in one step
        disk.remove_tree(write.path)
    return None


def _keep_original(log: UndoLog, change: Change, why: str) -> Leftover:
    leftover = Leftover(str(kept.origin_of(log.state, change.path)), why)
    if change.aside and os.path.lexists(log.directory / change.aside):
        return kept.keep_original(log.state, leftover, log.directory / change.aside)
    if change.before.content:
        content = contents.load(log.directory, change.before.content)
        return kept.keep_content(log.state, leftover, content, change.before)
    return leftover
