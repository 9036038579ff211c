"""The record that lets a change be undone, by this run or, if it dies, by the next. Kept afterwards as history."""

from __future__ import annotations

import hashlib
import os
import time
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.harness.syntax.document import parse
from dshplay.harness.syntax.editor import rewrite
from dshplay.harness.syntax.merge import KeyPath, three_way
from dshplay.stage.entries import Entry, Write, look
from dshplay.system import disk
from dshplay.system.native import filesystem

KEPT = 10
Change = dict[str, Any]
_RECORD = "journal.json"


def pending_directory(layout: Layout) -> Path:
    return layout.state / "pending"


def history(layout: Layout) -> list[UndoLog]:
    numbered = [path for path in (layout.state / "history").glob("*") if path.name.isdigit()]
    return [UndoLog(path) for path in sorted(numbered, key=lambda path: int(path.name))]


class UndoLog:
    def __init__(self, directory: Path, **about: Any) -> None:
        self.directory = directory
        self.record = disk.read_state(directory / _RECORD) or {"time": time.time(), "changes": [], **about}

    @property
    def changes(self) -> list[Change]:
        changes: list[Change] = self.record["changes"]
        return changes

    def save(self) -> None:
        disk.make_private_directory(self.directory)
        disk.write_state(self.directory / _RECORD, self.record, spared=True)

    def _keep(self, content: bytes) -> str:
        name = hashlib.sha256(content).hexdigest()
        if not (self.directory / name).exists():
            disk.write_atomic(disk.spare(self.directory / name), content)
            disk.write_atomic(self.directory / name, content)
        return name

    def content(self, state: dict[str, Any]) -> bytes | None:
        if "content" not in state:
            return None
        path = self.directory / state["content"]
        for content in map(disk.read_optional, (path, disk.spare(path))):
            if content is not None and hashlib.sha256(content).hexdigest() == path.name:
                return content
        raise Problem(f"{path} is damaged", "restore it from a backup, or apply a playbook", rule="damaged-state")

    def _describe(self, entry: Entry, content: bytes | None) -> dict[str, Any]:
        state = {"kind": entry.kind, "mode": entry.mode, "owner": entry.owner, "target": entry.target}
        return state if content is None else state | {"content": self._keep(content)}

    def _plan(self, write: Write, number: int) -> Change:
        path, before, after = write.path, write.before, write.after
        content = after.data if isinstance(after.data, bytes) else None
        rewritten = before.kind == after.kind == "file" and content is not None
        change: Change = {
            "path": str(path),
            "before": self._describe(before, path.read_bytes() if rewritten else None),
            "after": self._describe(after, content) | {"moved_in": after.prepared is not None},
        }
        if before.kind != "absent" and (after.kind != before.kind or after.fresh or after.kind == "link"):
            # Renaming keeps everything, however large, and cannot be half done.
            near = path.lstat().st_dev == self.directory.stat().st_dev
            change["aside"] = f"aside-{number}" if near else str(path.with_name(f".dshplay-old-{os.getpid()}-{number}"))
        return change

    def apply(self, writes: list[Write]) -> None:
        """The record reaches the disk before the first change does."""
        disk.make_private_directory(self.directory)
        planned = [self._plan(write, len(self.changes) + index) for index, write in enumerate(writes)]
        self.changes.extend(planned)
        self.save()
        for write, change in zip(writes, planned, strict=True):
            if "aside" in change:
                disk.move(write.path, self.directory / change["aside"])
            if write.after.prepared:
                disk.move(write.after.prepared, write.path)
            else:
                _put(write.path, change["after"], write.after.data if isinstance(write.after.data, bytes) else None)

    def undo(self) -> list[str]:
        """Safe to repeat. Returns the paths that were left, because someone else has changed them since."""
        left = []
        while self.changes:
            change = self.changes[-1]
            if not self._undo(change):
                left.append(change["path"])
            self.changes.pop()
            # Only a path that is met twice could be misjudged by an undo that starts over.
            if "aside" in change or any(earlier["path"] == change["path"] for earlier in self.changes):
                self.save()
        return left

    def _undo(self, change: Change) -> bool:
        path, before, after = Path(change["path"]), change["before"], change["after"]
        now = look(path)
        aside = self.directory / change["aside"] if "aside" in change else None
        if aside and not os.path.lexists(aside):
            return True  # never moved, or already back
        if now.kind == "file" and "content" in after:
            content = self.reverted(change, path.read_bytes())
            if content is False:
                return False
            if isinstance(content, bytes):
                _put(path, before if before["kind"] == "file" else after, content)
                return True
        if before["kind"] == after["kind"] and not aside:
            if now.kind == before["kind"]:
                _put(path, before, None)
            return bool(now.kind == before["kind"])
        if now.kind not in ("absent", after["kind"]):
            return False
        if now.kind == "directory" and not after["moved_in"]:
            disk.remove_if_empty([path])
        else:
            disk.remove_tree(path)
        if aside and not os.path.lexists(path):
            disk.move(aside, path)
        return not (aside and os.path.lexists(aside))

    def reverted(self, change: Change, current: bytes) -> bytes | bool | None:
        """A file without our change and with everyone else's. None: no file. False: the two cannot be told apart."""
        before, after = self.content(change["before"]), self.content(change["after"])
        if current in (after, before):
            return before
        if not change["path"].endswith((".yml", ".yaml", ".json")) or after is None:
            return False
        clashes = []

        def theirs_stays(path: KeyPath, _ours: Any, theirs: Any) -> Any:
            clashes.append(path)
            return theirs

        try:
            ours, now = parse(change["path"], after).value, parse(change["path"], current)
            # A file that we made keeps the `version` without which others' entries could not be read.
            blank = {key: ours[key] for key in ours.keys() & {"version"}} if isinstance(ours, dict) else []
            original = blank if before is None else parse(change["path"], before).value
            merged = rewrite(now, three_way(ours, original, now.value, theirs_stays))
        except Problem:
            return False
        return False if clashes else merged

    def discard(self) -> None:
        if self.directory.exists():
            # In one step, so that no half of it is ever taken for a change to undo.
            doomed = self.directory.with_name("discarded")
            disk.remove_tree(doomed)
            disk.remove_tree(disk.move(self.directory, doomed))

    def archive(self, layout: Layout) -> None:
        earlier = history(layout)
        number = int(earlier[-1].directory.name) + 1 if earlier else 1
        disk.make_private_directory(layout.state / "history")
        self.record.pop("previous", None)
        self.save()
        self.directory = disk.move(self.directory, layout.state / "history" / str(number))
        for change in self.changes:
            if os.path.isabs(change.get("aside", "")):
                disk.remove_tree(Path(change["aside"]))
        for old in earlier[: max(0, len(earlier) + 1 - KEPT)]:
            old.discard()


def _put(path: Path, state: dict[str, Any], content: bytes | None) -> None:
    owner = tuple(state["owner"]) if state["owner"] else None
    if content is not None:
        disk.write_atomic(path, content, state["mode"], owner)
    elif state["kind"] != "absent":
        if state["kind"] == "link":
            filesystem.make_link(path, state["target"])
        elif state["kind"] == "directory":
            path.mkdir(0o700, exist_ok=True)
        if owner:
            disk.set_owner(path, owner)
        if state["kind"] != "link":
            filesystem.set_mode(path, state["mode"])
