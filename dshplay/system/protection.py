"""Lifting a directory's write protection for a moment, so that it comes back even if the process is killed."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from dshplay.errors import Problem
from dshplay.system import disk

_OWNER_MAY_WRITE = 0o300
_notes: ContextVar[Path | None] = ContextVar("notes", default=None)


@contextmanager
def noted_in(directory: Path) -> Iterator[None]:
    """Restore what the notes in this directory have left lifted, and note there what is lifted meanwhile."""
    for note in directory.glob("*.json"):
        with suppress(Problem):
            lifted = disk.read_state(note)
            _restore(map(Path, lifted["places"]), lifted["inode"], lifted["mode"])
    disk.remove_tree(directory)
    before = _notes.set(directory)
    try:
        yield
    finally:
        _notes.reset(before)


@contextmanager
def writable(path: Path, moving_to: Path | None = None) -> Iterator[None]:
    """Let the owner write in `path`, if that is a protected directory."""
    if not os.path.isdir(path) or disk.is_link(path) or os.access(path, os.W_OK | os.X_OK):
        yield
        return
    status, places = path.stat(), [path, moving_to] if moving_to else [path]
    mode = stat.S_IMODE(status.st_mode)
    note = _note(places, status.st_ino, mode)
    try:
        with suppress(PermissionError):  # it is someone else's, as the next step will say
            path.chmod(mode | _OWNER_MAY_WRITE)
        yield
    finally:
        _restore(places, status.st_ino, mode)
        if note:
            note.unlink()
            disk.remove_if_empty([note.parent])


def _note(places: list[Path], inode: int, mode: int) -> Path | None:
    directory = _notes.get()
    if directory is None:
        return None
    note = directory / f"{os.urandom(4).hex()}.json"
    try:
        disk.make_private_directory(directory)
        disk.write_state(note, {"places": [*map(str, places)], "inode": inode, "mode": mode})
    except OSError:
        return None  # an undo must go on, on a full disk too
    return note


def _restore(places: Iterable[Path], inode: int, mode: int) -> None:
    for place in places:
        with suppress(OSError):
            status = place.lstat()
            if (status.st_ino, stat.S_IMODE(status.st_mode)) == (inode, mode | _OWNER_MAY_WRITE):
                place.chmod(mode)
