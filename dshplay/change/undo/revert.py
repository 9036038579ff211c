"""Staging the reverse of one change, without harming what others have done since.

This is the only place that decides it, for a play that has failed and for `dshplay rollback` alike.
"""

from __future__ import annotations

import json
import os
from enum import Enum, auto
from pathlib import Path
from typing import Any

from dshplay.change.undo import contents
from dshplay.change.undo.changes import Change
from dshplay.errors import Problem
from dshplay.harness.syntax.document import parse
from dshplay.harness.syntax.editor import rewrite
from dshplay.harness.syntax.merge import KeyPath, three_way
from dshplay.stage.files import Files
from dshplay.system import trees


class Verdict(Enum):
    REVERTED = auto()
    CLASH = auto()  # someone else's work is in the way, so nothing was staged
    GONE = auto()  # the original is not where it was set aside, so nothing was staged
    DISPLACES = auto()  # reverted, but the tree that goes holds someone else's work and must be kept


def revert(files: Files, change: Change, directory: Path) -> Verdict:
    """Stage the reverse of a change from the log in `directory`."""
    path, before, after = change.path, change.before, change.after
    # Through a parent that has become a link, we would reach other files.
    if any(files.stat(parent, follow=False).kind != "directory" for parent in reversed(path.parents)):
        return Verdict.REVERTED if before.kind == "absent" else Verdict.CLASH
    aside = change.aside and directory / change.aside
    if aside and change.is_aside_beside:  # its directory may be on its way back too
        aside = (files.location(aside.parent) or aside.parent) / aside.name
    if aside and not os.path.lexists(aside):
        return Verdict.GONE
    now = files.stat(path, follow=False)
    if aside and now.kind == "file" and (location := files.location(path)) and _is_same(location, aside):
        return Verdict.REVERTED  # the original got its second name, and the write never happened
    if now.kind == "file" and (written := after.content or after.digest):
        current = files.read(path) or b""
        if contents.digest(current) != written:
            return _revert_edit(files, change, directory, current)
        if before.content and not aside:
            files.write(path, contents.load(directory, before.content))
    if before.kind == after.kind and not aside:
        return _revert_attributes(files, change) if now.kind == before.kind else Verdict.CLASH
    if (
        now.kind == after.kind == "directory"
        and before.kind == "absent"
        and not after.moved_in
        and _is_used(files, path)
    ):
        return Verdict.REVERTED  # all that was ours in it has gone, and others use it
    verdict = _judge_occupant(files, change, directory)
    if verdict is not Verdict.CLASH:
        files.remove(path)
        if aside:
            files.move_in(path, aside, is_only_copy=True)
    return verdict


def _judge_occupant(files: Files, change: Change, directory: Path) -> Verdict:
    """Decide whether what is at the path now may go."""
    path, before, after = change.path, change.before, change.after
    now = files.stat(path, follow=False)
    is_empty = now.kind == "directory" and not _is_used(files, path)
    if now.kind == "absent" or (is_empty and "directory" in (before.kind, after.kind)):
        return Verdict.REVERTED
    if (now.kind, now.target) != (after.kind, after.target):
        return Verdict.CLASH
    if not after.moved_in:
        return Verdict.CLASH if now.kind == "directory" else Verdict.REVERTED
    # Packages must match their manifest whatever a plugin has cached among them.
    is_packages = path.name == "node_modules"
    if not after.inventory:  # release 0.2 took none
        return Verdict.REVERTED if is_packages else Verdict.DISPLACES
    if now.kind != "link" and _has_grown(files, path, json.loads(contents.load(directory, after.inventory))):
        return Verdict.DISPLACES if is_packages else Verdict.CLASH
    return Verdict.REVERTED


def _is_used(files: Files, directory: Path) -> bool:
    return bool(files.listdir(directory, with_originals=True))


def _has_grown(files: Files, root: Path, inventory: dict[str, int]) -> bool:
    """Whether a tree holds anything that it did not when it was moved in, apart from our own later changes."""
    location = files.location(root)
    if location is None:
        return False

    def is_theirs(name: str) -> bool:
        path = root / name
        if path != root and files.location(path.parent) != (location / name).parent:
            return False  # it goes with a directory that is being reverted too
        entry = files.stat(path, follow=False)
        return entry.kind != "absent" and entry.data is None and not entry.is_only_copy

    return any(is_theirs(name) for name, _ in trees.inventory(location).items() - inventory.items())


def _revert_attributes(files: Files, change: Change) -> Verdict:
    """Restore the mode and the owner, each unless someone has changed it again."""
    before, after, now = change.before, change.after, files.stat(change.path)
    is_our_mode = now.mode & 0o777 == after.mode & 0o777  # a write or a new owner clears the set-id bits
    is_our_owner = after.owner in (None, now.owner)
    files.set_attributes(change.path, before.mode if is_our_mode else None, before.owner if is_our_owner else None)
    return Verdict.REVERTED


def _revert_edit(files: Files, change: Change, directory: Path, current: bytes) -> Verdict:
    """Take our edit out of a file whose content is not what we wrote."""
    before, after = change.before, change.after
    if contents.digest(current) != before.content:
        if not (after.content and (before.content or before.kind == "absent") and contents.is_mergeable(change.path)):
            return Verdict.CLASH
        original = contents.load(directory, before.content) if before.content else None
        merged = _without_our_edit(str(change.path), original, contents.load(directory, after.content), current)
        if merged is None:
            return Verdict.CLASH
        files.write(change.path, merged)
    return _revert_attributes(files, change) if before.content else Verdict.REVERTED


def _is_same(one: Path, other: Path) -> bool:
    return os.path.samestat(one.lstat(), other.lstat())


def _without_our_edit(name: str, before: bytes | None, after: bytes, current: bytes) -> bytes | None:
    """A YAML or JSON file without our edit and with everyone else's. None if the two cannot be told apart."""
    clashes = []

    def theirs_stays(path: KeyPath, _ours: Any, theirs: Any) -> Any:
        clashes.append(path)
        return theirs

    try:
        ours, now = parse(name, after).value, parse(name, current)
        # A file that we made keeps the `version` without which others' entries could not be read.
        blank = {key: ours[key] for key in ours.keys() & {"version"}} if isinstance(ours, dict) else []
        original = blank if before is None else parse(name, before).value
        merged = rewrite(now, three_way(ours, original, now.value, theirs_stays))
    except Problem:
        return None
    return None if clashes else merged
