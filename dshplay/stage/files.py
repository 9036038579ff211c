"""A buffered view of a host's files: reads see earlier writes, and nothing reaches the disk."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from dshplay.errors import Position, Problem
from dshplay.harness.packages import parse_manifest
from dshplay.harness.syntax.document import Document
from dshplay.harness.syntax.source import MAX_BYTES, Source
from dshplay.harness.syntax.values import same
from dshplay.stage.entries import KEPT, NOTHING, SET_ASIDE, Draft, Entry, Write, look
from dshplay.system import disk
from dshplay.system.native import filesystem

_UMASK = os.umask(0o022)
os.umask(_UMASK)
_MAX_LINKS = 40


def _splicer(source: Source, document: Document | None) -> Callable[[Any], bytes]:
    def render(value: Any) -> bytes:
        from dshplay.harness.syntax.editor import rewrite

        return rewrite(document or Document(source), value)

    return render


class Files:
    """Paths are absolute. Symbolic links are followed, so a linked file is edited and stays linked."""

    def __init__(self) -> None:
        self._hidden: set[Path] = set()
        self._documents: dict[Path, Document] = {}
        self._json: dict[Path, tuple[bytes, dict[str, Any]]] = {}
        self.forget()

    def forget(self) -> None:
        self.writes: list[Write] = []
        self._staged: dict[Path, Entry] = {}
        self._leads: dict[Path, set[str]] = {}  # for each directory, the names in it that lead to something staged
        self._seen: dict[Path, Entry] = {}
        self._contents: dict[Path, bytes] = {}
        self._resolved: dict[Path, Path] = {}
        self._backings: dict[Path, Path | None] = {}

    # Reading

    def resolve(self, path: Path, follow: bool = True, hops: int = 0) -> Path:
        if follow and path in self._resolved:
            return self._resolved[path]
        if not path.name:
            return path
        parent = self.resolve(path.parent, hops=hops)
        real = parent.parent if path.name == ".." else parent / path.name
        if follow:
            if (entry := self._at(real)).kind == "link":
                if hops > _MAX_LINKS:
                    raise Problem(f"{path} is a loop of symbolic links", "remove one of the links")
                real = self.resolve(parent / entry.target, hops=hops + 1)
            self._resolved[path] = real
        return real

    def _backing(self, real: Path) -> Path | None:
        """Where on disk the content of a path is, if anywhere."""
        if real not in self._backings:
            staged = self._staged.get(real)
            if staged and (staged.fresh or staged.kind == "absent"):
                self._backings[real] = staged.prepared
            elif real in self._hidden:
                self._backings[real] = None
            elif not real.name:
                self._backings[real] = real
            else:
                parent = self._backing(real.parent)
                self._backings[real] = parent and parent / real.name
        return self._backings[real]

    def _at(self, real: Path) -> Entry:
        if real in self._staged:
            return self._staged[real]
        backing = self._backing(real)
        return self.on_disk(backing) if backing else NOTHING

    def on_disk(self, path: Path) -> Entry:
        if path not in self._seen:
            self._seen[path] = look(path)
        return self._seen[path]

    def disk_content(self, path: Path) -> bytes:
        if path not in self._contents:
            self._contents[path] = path.read_bytes()
        return self._contents[path]

    def location(self, path: Path) -> Path | None:
        """Where to look on disk for a directory whose files are not staged one by one."""
        return self._backing(self.resolve(path))

    def stat(self, path: Path, follow: bool = True) -> Entry:
        return self._at(self.resolve(path, follow))

    def exists(self, path: Path) -> bool:
        return self.stat(path).kind != "absent"

    def listdir(self, path: Path, with_originals: bool = False) -> list[str]:
        """List a directory. The originals that an undo keeps in it are left out, so that no task changes them."""
        real = self.resolve(path)
        backing = self._backing(real)
        names = set(os.listdir(backing) if backing and backing.is_dir() else ())
        names.update(self._leads.get(real, ()))
        names = {name for name in names if with_originals or not name.startswith((SET_ASIDE, KEPT))}
        return sorted(name for name in names if self._at(real / name).kind != "absent")

    def read(self, path: Path) -> bytes | None:
        real = self.resolve(path)
        entry = self._at(real)
        if entry.kind == "absent":
            return None
        if entry.kind != "file":
            raise Problem(f"{path} is not a regular file", "move it away, or name another path", rule="unreadable-file")
        if entry.data is not None:
            return entry.data.content if isinstance(entry.data, Draft) else entry.data
        return self.disk_content(self._backing(real) or real)

    def source(self, path: Path, private: bool = False) -> Source | None:
        backing = self.location(path)
        if backing and backing not in self._contents and backing.is_file() and backing.stat().st_size > MAX_BYTES:
            raise Problem(
                f"the file is larger than {MAX_BYTES >> 20} MiB", "split it", Position(str(path)), "too-large"
            )
        content = self.read(path)
        return None if content is None else Source(str(path), content, private)

    def document(self, path: Path, private: bool = False) -> Document | None:
        source = self.source(path, private)
        if source is None:
            return None
        known = self._documents.get(path)
        if known is None or (known.source.bom, known.source.text) != (source.bom, source.text):
            known = self._documents[path] = Document(source)
        return known

    def drafted(self, path: Path) -> Draft | None:
        data = self.stat(path).data
        return data if isinstance(data, Draft) else None

    def load(self, path: Path, private: bool = False) -> Any:
        """The value of a YAML file or, by its name, of a JSON object. None if there is no file. Do not change it."""
        if draft := self.drafted(path):
            return draft.value
        if path.suffix != ".json":
            document = self.document(path, private)
            return document.value if document else None
        return self._decoded(path, self.read(path), lambda content: parse_manifest(Source(str(path), content, private)))

    def _decoded(self, path: Path, content: bytes | None, decode: Callable[[bytes], Any]) -> Any:
        if content is None:
            return None
        if path not in self._json or self._json[path][0] != content:
            self._json[path] = content, decode(content)
        return self._json[path][1]

    # Writing. Each returns whether it changed anything. What is not `shown` is bookkeeping, and no task's change.

    def _stage(self, real: Path, entry: Entry, shown: bool) -> bool:
        before = self._at(real)
        if entry.kind == before.kind and not entry.fresh:
            entry = entry._replace(mode=filesystem.storable_mode(entry.mode, before.mode))
        if entry == before:
            return False
        if entry.kind != "absent" and (parent := self._at(real.parent)).kind != "directory":
            problem = "does not exist" if parent.kind == "absent" else "is not a directory"
            raise Problem(f"{real.parent} {problem}", "create it first, with `file` and `state: directory`")
        self.writes.append(Write(real, before, entry, shown))
        self._apply(self.writes[-1])
        return True

    def _apply(self, write: Write) -> None:
        if write.before.kind == "directory" and (
            write.after.kind != "directory" or write.after.prepared != write.before.prepared
        ):
            self._unstage_below(write.path)
        self._staged[write.path] = write.after
        self._lead_to(write.path)
        if {write.before.kind, write.after.kind} & {"directory", "link"}:
            self._resolved.clear()
            self._backings.clear()
        self._backings.pop(write.path, None)

    def _lead_to(self, path: Path) -> None:
        while path.name and path.name not in self._leads.setdefault(path.parent, set()):
            self._leads[path.parent].add(path.name)
            path = path.parent

    def _unstage_below(self, directory: Path) -> None:
        for name in self._leads.pop(directory, ()):
            self._staged.pop(directory / name, None)
            self._unstage_below(directory / name)

    def write(self, path: Path, content: bytes, mode: int | None = None, shown: bool = True) -> bool:
        """A file keeps its mode and owner unless `mode` is given."""
        return self._write(path, None if self.read(path) == content else content, mode, shown)

    def save(self, path: Path, value: Any, private: bool = False, shown: bool = True) -> bool:
        """Make a YAML or JSON file mean `value`, keeping the rest of its text. A new file is its owner's alone."""
        draft = self.drafted(path)
        replaced = self.load(path, private)
        if self.exists(path) and same(replaced, value):
            return False
        blank = Source(str(path), b"{}\n" if path.suffix == ".json" else b"", private)
        document = None if draft or path.suffix == ".json" else self.document(path, private)
        render = draft.render if draft else _splicer(self.source(path, private) or blank, document)
        mode = disk.PRIVATE if private or not self.exists(path) else None
        return self._write(path, Draft(value, render, private, replaced), mode, shown)

    def read_state(self, path: Path) -> dict[str, Any]:
        """One of dshplay's own files. Do not change the result."""

        def decode(path: Path, content: bytes | None) -> dict[str, Any]:
            return self._decoded(path, content, partial(disk.decode_state, path)) or {}

        draft = self.drafted(path)
        state: dict[str, Any] = draft.value if draft else disk.read_state(path, self.read, decode)
        return state

    def write_state(self, path: Path, state: dict[str, Any]) -> bool:
        """An empty state removes the file."""
        if not state:
            return self.remove(path, shown=False)
        self.mkdir(path.parent, 0o700, shown=False)
        changed = not same(self.read_state(path), state)
        return changed and self._write(path, Draft(state, disk.encode_state, True), disk.PRIVATE, False)

    def _write(self, path: Path, data: bytes | Draft | None, mode: int | None, shown: bool) -> bool:
        real = self.resolve(path)
        entry = self._at(real)
        if entry.kind == "absent":
            entry = Entry("file", 0o666 & ~_UMASK)
        entry = entry._replace(data=entry.data if data is None else data, mode=entry.mode if mode is None else mode)
        return self._stage(real, entry, shown)

    def mkdir(self, path: Path, mode: int | None = None, shown: bool = True) -> bool:
        """Also makes missing parents, with the same mode."""
        real = self.resolve(path)
        kind = self._at(real).kind
        if kind == "directory":
            return False
        if kind != "absent":
            raise Problem(f"{path} exists and is not a directory", "move it away, or name another path")
        self.mkdir(real.parent, mode, shown)
        return self._stage(real, Entry("directory", 0o777 & ~_UMASK if mode is None else mode, fresh=True), shown)

    def symlink(self, path: Path, target: str, shown: bool = True) -> bool:
        real = self.resolve(path, follow=False)
        entry = self._at(real)
        return (entry.kind, entry.target) != ("link", target) and self._stage(real, Entry("link", target=target), shown)

    def remove(self, path: Path, shown: bool = True) -> bool:
        """A link is removed itself, and a directory with all that it holds."""
        return self._stage(self.resolve(path, follow=False), NOTHING, shown)

    def set_attributes(self, path: Path, mode: int | None = None, owner: tuple[int, int] | None = None) -> bool:
        real = self.resolve(path)
        entry = self._at(real)
        return self._stage(
            real, entry._replace(mode=entry.mode if mode is None else mode, owner=owner or entry.owner), True
        )

    def move_in(self, path: Path, prepared: Path, is_only_copy: bool = False) -> None:
        """Replace what is at a path with something that is ready elsewhere."""
        entry = look(prepared)._replace(fresh=True, prepared=prepared, is_only_copy=is_only_copy)
        self._stage(self.resolve(path, follow=False), entry, False)

    def continue_from(self, other: Files) -> None:
        for write in other.writes:
            self.writes.append(write)
            self._apply(write)

    def assume_missing(self, path: Path) -> None:
        """See the host as if nothing were at `path`, without looking."""
        real = Path(os.path.realpath(path.parent), path.name)  # on this machine, the parent may be out of reach
        self._seen[real] = NOTHING
        self._hidden.add(real)
        self._resolved.clear()
        self._backings.clear()

    def share_assumptions(self, other: Files) -> None:
        for path in other._hidden:
            self.assume_missing(path)

    def rewind(self, length: int) -> None:
        """Drop all but the first `length` writes."""
        if length < len(self.writes):
            del self.writes[length:]
            self._staged, self._leads, self._resolved, self._backings = {}, {}, {}, {}
            for write in self.writes:
                self._apply(write)

    # For the transaction

    def pending(self) -> list[Write]:
        """What would bring the disk to this view, parents first. A file's `after.data` is bytes, or None to keep."""
        staged = sorted(self._staged.items(), key=lambda item: len(item[0].parts))
        return [write for path, after in staged for write in self._pending_at(path, after)]

    def _pending_at(self, path: Path, after: Entry) -> Iterator[Write]:
        parent = self._backing(path.parent)
        backing = parent and parent / path.name
        before = self.on_disk(backing) if backing else NOTHING
        if after.prepared:
            # It is moved in as it is and only then changed, so that it can be moved back as it was.
            arrived = look(after.prepared)
            moved = arrived._replace(fresh=True, prepared=after.prepared, is_only_copy=after.is_only_copy)
            yield Write(path, before, moved, True, backing)
            backing, before = after.prepared, arrived
            after = after._replace(fresh=False, prepared=None, is_only_copy=False)
        if after.data is not None:
            content = after.data.content if isinstance(after.data, Draft) else after.data
            unchanged = backing and before.kind == "file" and self.disk_content(backing) == content
            after = after._replace(data=None if unchanged else content)
        if after != before:
            yield Write(path, before, after, True, backing)

    def is_stale(self) -> bool:
        """Whether someone else has changed anything that was read."""
        return any(look(path) != entry for path, entry in self._seen.items()) or any(
            disk.read_optional(path) != content for path, content in self._contents.items()
        )
