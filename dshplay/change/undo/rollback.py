"""Staging the way back to an earlier point of a home's history."""

from __future__ import annotations

import shutil
from pathlib import Path

from dshplay.change.undo.log import Change, UndoLog, history
from dshplay.errors import Problem
from dshplay.profile.stage import Stage
from dshplay.stage.entries import look


def stage_rollback(stage: Stage, to: int | None) -> list[int]:
    """Undo every change after number `to`, or the last one. Returns their numbers."""
    entries = {int(each.directory.name): each for each in history(stage.layout)}
    if not entries:
        raise Problem("this home has no history", "only a run that changed something leaves one")
    to = max(entries) - 1 if to is None else to
    if not min(entries) - 1 <= to < max(entries):
        raise Problem(
            f"it can return to the state after {min(entries) - 1} to {max(entries) - 1}, but not {to}",
            "see `dshplay history`",
        )
    undone = sorted((number for number in entries if number > to), reverse=True)
    clashes = [
        change["path"]
        for number in undone
        for change in reversed(entries[number].changes)
        if not _revert(stage, entries[number], change)
    ]
    if clashes:
        listing = "\n".join(dict.fromkeys(clashes))
        raise Problem(
            f"others have since changed what this would restore:\n{listing}",
            "put those edits back, or apply an earlier playbook",
        )
    return undone


def _revert(stage: Stage, journal: UndoLog, change: Change) -> bool:
    path, before, after = Path(change["path"]), change["before"], change["after"]
    now = stage.stat(path, follow=False)
    if now.kind not in (after["kind"], before["kind"]) or (
        now.kind == "link" and now.target not in (after["target"], before["target"])
    ):
        return False
    if now.kind == "file" and "content" in after:
        content = journal.reverted(change, stage.read(path) or b"")
        if content is False:
            return False
        if isinstance(content, bytes):
            stage.write(
                path, content, before["mode"] if before["kind"] == "file" and now.mode == after["mode"] else None
            )
            return True
    if "aside" in change:
        return _bring_back(
            stage, path, journal.directory / change["aside"], now.kind != "absent" and after["kind"] == "absent"
        )
    if before["kind"] != "absent":
        if now.mode == after["mode"]:
            stage.set_attributes(path, before["mode"], tuple(before["owner"]) if before["owner"] else None)
    elif now.kind != "directory" or after["moved_in"] or not stage.listdir(path):
        stage.remove(path)
    return True


def _bring_back(stage: Stage, path: Path, aside: Path, is_taken: bool) -> bool:
    """From a copy, since the history keeps its own."""
    kept = look(aside)
    if is_taken or kept.kind == "absent":
        return False
    stage.remove(path)
    if kept.kind == "directory":
        copy = (
            stage.scratch_beside(
                stage.resolve(stage.layout.profile) if path.is_relative_to(stage.resolve(stage.layout.home)) else path
            )
            / "copy"
        )
        stage.move_in(path, Path(shutil.copytree(aside, copy, symlinks=True)))
    elif kept.kind == "link":
        stage.symlink(path, kept.target)
    else:
        stage.write(path, aside.read_bytes(), kept.mode)
    return True
