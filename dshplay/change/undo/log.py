"""The undo log: what a change did to each path, written down before it is done.

It lives in `pending` while its change is under way, so that the next run finds it if this one dies.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from dshplay.change.undo import contents
from dshplay.change.undo.changes import Change, Delegation, State
from dshplay.errors import Problem
from dshplay.harness.layout import OURS, Layout
from dshplay.stage.entries import SET_ASIDE, Write
from dshplay.system import disk, presence, trees
from dshplay.system.native import filesystem
from dshplay.system.protection import writable

RECORD = "journal.json"  # the name in format 1
DISCARDED = "discarded"
_FOR_OLD_KEEPERS = "restates_a_source"


def pending_directory(layout: Layout) -> Path:
    return layout.state / "pending"


class UndoLog:
    """`record` holds the facts about the change as a whole, such as its time and how far it has come."""

    def __init__(self, directory: Path, **about: Any) -> None:
        self.directory = directory
        self.state = next(each for each in directory.parents if each.name == OURS)
        self.home = self.state.parent.resolve()
        self.record: dict[str, Any] = {"time": time.time(), "home": str(self.home), **about}
        self.changes: list[Change] = []
        self.delegations: list[Delegation] = []
        self.foreign: list[Change] = []  # changes outside a copied home, which only the original may undo
        self._load()

    @property
    def is_rollback(self) -> bool:
        return "undid" in self.record

    def _load(self) -> None:
        path = self.directory / RECORD
        if not presence.exists(path):
            return
        for each in (path, disk.spare(path)):
            with suppress(KeyError, TypeError):
                record = disk.read_state(each)
                stored = [change for change in record.pop("changes") if _FOR_OLD_KEEPERS not in change]
                self.changes = [*map(Change.from_stored, stored)]
                self.delegations = [Delegation(**values) for values in record.pop("delegations", ())]
                self.record = record
                return
        raise disk.damaged(path)

    def save(self) -> None:
        disk.make_private_directory(self.directory)
        changes = []
        for change in self.changes:
            changes.append(change.stored())
            if change.source and self.directory.name == "pending":
                changes.append(self._restate_source(change))
        delegations = [each._asdict() for each in self.delegations]
        record = self.record | {"changes": changes, "delegations": delegations}
        disk.write_state(self.directory / RECORD, record, spared=True)

    def _restate_source(self, change: Change) -> dict[str, Any]:
        """Tell a keeper of release 0.2, which would delete what was moved in, to move it back to its source."""
        assert change.source
        # That keeper deletes an aside with an absolute path.
        with suppress(ValueError):  # on another Windows drive
            aside = Path(os.path.relpath(change.path, self.directory.resolve()))
            return Change(change.source, change.after, State("absent"), aside).stored() | {_FOR_OLD_KEEPERS: True}
        return Change(change.source, State("absent"), State("directory")).stored() | {_FOR_OLD_KEEPERS: True}

    def apply(self, writes: list[Write]) -> None:
        """Log the writes, and then make them."""
        disk.make_private_directory(self.directory)
        first = len(self.changes)
        described, writes = [*map(self._describe, writes)], [*_following_moves(writes)]
        for change, write in zip(described, writes, strict=True):
            self.changes.append(change._replace(source=write.after.prepared if write.after.is_only_copy else None))
        self.save()
        for index, write in enumerate(writes, first):
            # A rollback restores a directory's mode before what it holds.
            with writable(write.path.parent) if self.is_rollback else nullcontext():
                if self.changes[index].aside:
                    self._set_aside(index)
                put(write)

    def _describe(self, write: Write) -> Change:
        path, old, new = write.path, write.before, write.after
        before, after = State.of(old), State.of(new)
        keeps_original = old.kind != "absent" and (new.kind != old.kind or new.fresh or new.kind == "link")
        if new.prepared:
            listing = json.dumps(trees.inventory(new.prepared)).encode()
            after = after._replace(moved_in=True, inventory=contents.store(self.directory, listing))
        elif isinstance(new.data, bytes):
            if contents.is_worth_a_copy(path, len(new.data)):
                after = after._replace(content=contents.store(self.directory, new.data))
            else:
                after = after._replace(digest=contents.digest(new.data))
            if old.kind == "file":
                backing = write.backing or path
                status = backing.stat()
                if after.content and contents.is_worth_a_copy(path, status.st_size):
                    before = before._replace(content=contents.store(self.directory, backing.read_bytes()))
                # A copy could not bring back a hard link, or an owner whose file we have replaced with our own.
                keeps_original = not before.content or status.st_nlink > 1 or new.owner is None
        aside = Path(f"aside-{os.urandom(6).hex()}") if keeps_original else None
        return Change(path, before, after, aside)

    def _set_aside(self, index: int) -> None:
        """Keep the original itself. That loses nothing of it, however large it is, and cannot be half done."""
        change = self.changes[index]
        assert change.aside
        is_rewritten = change.before.kind == change.after.kind == "file"
        keep: Callable[[Path, Path], bool] = _link_or_rename if is_rewritten else trees.rename
        if not keep(change.path, self.directory / change.aside):
            beside = change.path.with_name(SET_ASIDE + os.urandom(6).hex())
            self.changes[index] = change._replace(aside=beside)
            self.save()
            if not keep(change.path, beside):
                raise Problem(f"{change.path} cannot be moved, so its change could not be undone", "use `command`")

    def aside_of(self, index: int) -> Path | None:
        """Where a change's original is now. One that lay beside its path has moved with any parent set aside."""
        aside = self.changes[index].aside
        if aside is None or not aside.is_absolute():
            return aside and self.directory / aside
        for later, change in enumerate(self.changes[index + 1 :], index + 1):
            if change.path in aside.parents and (parent := self.aside_of(later)) and os.path.lexists(parent):
                return parent / aside.relative_to(change.path)
        return aside

    def discard(self) -> None:
        """Delete the log, and the originals that it holds."""
        if not self.directory.exists():
            return
        beside = [change.aside for change in self.changes if change.aside and change.is_aside_beside]
        # In one step, so that no half of it is ever taken for a change to undo.
        disk.move(self.directory, self.state / f"{DISCARDED}-{os.urandom(4).hex()}")
        for path in (*beside, *self.state.glob(f"{DISCARDED}*")):
            with suppress(OSError, RecursionError):  # it may hold another user's files, which must fail no change
                disk.remove_tree(path)


def _following_moves(writes: list[Write]) -> Iterator[Write]:
    """Where something is moved in from a tree that an earlier write moves in, take it from that tree's new place."""
    places: dict[Path, Path] = {}
    for write in writes:
        prepared = write.after.prepared
        if prepared and (tree := next((each for each in prepared.parents if each in places), None)):
            yield write._replace(after=write.after._replace(prepared=places[tree] / prepared.relative_to(tree)))
        else:
            yield write
        if prepared:
            places[prepared] = write.path


def _link_or_rename(path: Path, aside: Path) -> bool:
    """Keep a file that is about to be replaced, if possible without it ever being missing."""
    try:
        os.link(path, aside)
    except OSError:
        return trees.rename(path, aside)
    return True


def put(write: Write) -> None:
    """Make a write real. Whatever it replaces must have been moved away, unless both are files."""
    path, entry = write.path, write.after
    if entry.prepared:
        with writable(entry.prepared.parent):
            trees.move(entry.prepared, path)
    elif isinstance(entry.data, bytes):
        disk.write_atomic(path, entry.data, entry.mode, entry.owner)
    elif entry.kind != "absent":
        if entry.kind == "link":
            filesystem.make_link(path, entry.target)
        elif entry.kind == "directory":
            path.mkdir(0o700, exist_ok=True)
        if entry.owner:
            disk.set_owner(path, entry.owner)
        if entry.kind != "link":
            filesystem.set_mode(path, entry.mode)
