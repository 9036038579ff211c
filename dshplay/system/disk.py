"""Writing files so that a crash leaves the old content or the new, and the JSON that dshplay stores."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.syntax.values import from_json_form, to_json_form
from dshplay.system import spares
from dshplay.system.native import WINDOWS, filesystem

FORMAT = 1
PRIVATE = 0o600


def temporary_beside(path: Path) -> Path:
    return path.with_name(f".dshplay-{os.urandom(6).hex()}.tmp")


def write_atomic(path: Path, content: bytes, mode: int = PRIVATE, owner: tuple[int, int] | None = None) -> None:
    temporary = temporary_beside(path)
    try:
        with open(filesystem.create(temporary, mode), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if owner:
            set_owner(temporary, owner)
        filesystem.set_mode(temporary, mode)
        move(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def move(path: Path, to: Path) -> Path:
    return filesystem.patiently(path.replace, to)


def is_link(path: Path) -> bool:
    return os.path.lexists(path) and filesystem.link_target(path, path.lstat()) is not None


def has_room(directory: Path, needed: int = 0) -> bool:
    import shutil

    return shutil.disk_usage(directory).free > needed + (1 << 20)


def set_owner(path: Path, owner: tuple[int, int]) -> None:
    status = path.lstat()
    if (status.st_uid, status.st_gid) != owner:
        os.chown(path, *owner, follow_symlinks=False)


def walk(root: Path, skip_unreadable: bool = False) -> Iterator[tuple[Path, os.stat_result]]:
    """Yield a path and all that it holds, without following links. A directory is listed after it is yielded."""
    waiting = [root]
    while waiting:
        path = waiting.pop()
        try:
            status = path.lstat()
            yield path, status
            if stat.S_ISDIR(status.st_mode) and not filesystem.link_target(path, status):
                waiting += path.iterdir()
        except OSError:
            if not skip_unreadable:
                raise


def remove_tree(path: Path) -> None:
    """Remove a path with all that it holds, read-only directories included."""
    if not path.is_dir() or is_link(path):
        filesystem.patiently(path.unlink, True)
        return
    import shutil  # start-up cost

    try:
        shutil.rmtree(path)
    except PermissionError:
        for each, status in walk(path):
            filesystem.allow_removal(each, status)
        filesystem.patiently(shutil.rmtree, path)


def make_private_directory(path: Path) -> list[Path]:
    """Returns the directories that had to be made, innermost first."""
    missing = [each for each in (path, *path.parents) if not each.exists()]
    for each in reversed(missing):
        each.mkdir(0o700, exist_ok=True)
        filesystem.set_mode(each, 0o700)
    return missing


def remove_if_empty(directories: list[Path]) -> None:
    for directory in directories:
        with suppress(OSError):
            directory.rmdir()


def encode_state(state: dict[str, Any]) -> bytes:
    return spares.with_checksum(json.dumps({"format": FORMAT, **state}, indent=1, default=to_json_form).encode())


def damaged(path: Path) -> Problem:
    return Problem(f"{path} is damaged", "restore it from a backup, or delete it", rule="damaged-state")


def decode_state(path: Path, content: bytes | None) -> dict[str, Any]:
    """A file that dshplay stored. One that is missing reads as empty."""
    if content is None:
        return {}
    try:
        state: dict[str, Any] = json.loads(content, object_hook=from_json_form)
        version = state.pop("format")
    except (ValueError, KeyError, AttributeError, TypeError):
        raise damaged(path) from None
    if version != FORMAT:
        raise Problem(f"{path} was written by a newer dshplay (format {version})", "upgrade dshplay")
    state.pop(spares.CHECKSUM, None)
    return state


def read_optional(path: Path) -> bytes | None:
    try:
        return filesystem.patiently(path.read_bytes)
    except (FileNotFoundError, NotADirectoryError):
        return None


def tail(path: Path, lines: int) -> list[str]:
    from collections import deque

    with suppress(FileNotFoundError), path.open(encoding="utf-8", errors="replace") as file:
        return [line.rstrip("\n") for line in deque(file, lines)]
    return []


def spare(path: Path) -> Path:
    """A second copy of a file that running work depends on, for when the first is damaged."""
    return path.with_name(f"{path.name}.spare")


def _replace_damaged(path: Path, found: bytes, whole: bytes) -> None:
    """Mend one copy, if we may. It keeps its time, which says when a record's work was last alive."""
    with suppress(OSError):
        status = path.stat()
        if read_optional(path) == found:
            write_atomic(path, whole, owner=None if WINDOWS else (status.st_uid, status.st_gid))
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def mend(directory: Path) -> None:
    """Replace each damaged copy with the whole one, since other programs read these files too."""
    for second in directory.glob("*.json.spare"):
        first = second.with_suffix("")
        content, spared = read_optional(first), read_optional(second)
        if content is None or spared is None or (whole := spares.whole_copy(content, spared)) is None:
            continue
        if whole != content:
            _replace_damaged(first, content, whole)
        elif spares.is_damaged(spared, whole):
            _replace_damaged(second, spared, whole)


def read_state(
    path: Path,
    read: Callable[[Path], bytes | None] = read_optional,
    decode: Callable[[Path, bytes | None], dict[str, Any]] = decode_state,
) -> dict[str, Any]:
    """Read a stored file. One that is damaged is read from its spare, and mended; one that is missing stays so."""
    content = read(path)
    if content is None or spares.is_verified(content):
        return decode(path, content)
    whole = spares.whole_copy(content, read(spare(path)))
    if whole is None:
        raise damaged(path)
    if whole != content:
        _replace_damaged(path, content, whole)
    return decode(path, whole)


def write_state(path: Path, state: dict[str, Any], spared: bool = False) -> None:
    content = encode_state(state)
    for each in (spare(path), path) if spared else (path,):
        write_atomic(each, content)
