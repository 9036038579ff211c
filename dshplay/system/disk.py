"""Writing files so that a crash leaves the old content or the new, and the JSON that dshplay stores."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.syntax.values import from_json_form, to_json_form
from dshplay.system.native import filesystem

FORMAT = 1
PRIVATE = 0o600


def write_atomic(path: Path, content: bytes, mode: int = PRIVATE, owner: tuple[int, int] | None = None) -> None:
    temporary = path.with_name(f".dshplay-{os.urandom(6).hex()}.tmp")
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


def has_room(directory: Path) -> bool:
    import shutil

    return shutil.disk_usage(directory).free > 1 << 20


def set_owner(path: Path, owner: tuple[int, int]) -> None:
    status = path.lstat()
    if (status.st_uid, status.st_gid) != owner:
        os.chown(path, *owner, follow_symlinks=False)


def remove_tree(path: Path) -> None:
    if path.is_dir() and not is_link(path):
        import shutil

        filesystem.patiently(shutil.rmtree, path)
    else:
        filesystem.patiently(path.unlink, True)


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
    return json.dumps({"format": FORMAT, **state}, indent=1, default=to_json_form).encode() + b"\n"


def decode_state(path: Path, content: bytes | None) -> dict[str, Any]:
    """A file that dshplay stored. One that is missing reads as empty."""
    if content is None:
        return {}
    try:
        state: dict[str, Any] = json.loads(content, object_hook=from_json_form)
        version = state.pop("format")
    except (ValueError, KeyError, AttributeError, TypeError):
        raise Problem(f"{path} is damaged", "restore it from a backup, or delete it", rule="damaged-state") from None
    if version != FORMAT:
        raise Problem(f"{path} was written by a newer dshplay (format {version})", "upgrade dshplay")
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


def _is_json(content: bytes) -> bool:
    try:
        json.loads(content)
    except ValueError:
        return False
    return True


def _intact(path: Path, read: Callable[[Path], bytes | None] = read_optional) -> bytes | None:
    """A JSON file's content, or its spare's if only that is whole. A file that is missing stays so."""
    content = read(path)
    if content is None or _is_json(content):
        return content
    return second if (second := read(spare(path))) and _is_json(second) else content


def mend(directory: Path) -> None:
    """For the files that other programs read."""
    for path in (each.with_suffix("") for each in directory.glob("*.json.spare")):
        if (content := _intact(path)) and content != read_optional(path):
            write_atomic(path, content)


def read_state(
    path: Path,
    read: Callable[[Path], bytes | None] = read_optional,
    decode: Callable[[Path, bytes | None], dict[str, Any]] = decode_state,
) -> dict[str, Any]:
    try:
        return decode(path, read(path))
    except Problem:
        return decode(path, _intact(path, read))


def write_state(path: Path, state: dict[str, Any], spared: bool = False) -> None:
    content = encode_state(state)
    for each in (spare(path), path) if spared else (path,):
        write_atomic(each, content)
