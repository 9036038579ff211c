"""The copies of small files that an undo log holds, each named by its hash."""

from __future__ import annotations

import hashlib
from pathlib import Path

from dshplay.errors import Problem
from dshplay.harness.syntax.source import MAX_BYTES
from dshplay.system import disk

_LARGEST = 256 << 10


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def is_mergeable(path: Path) -> bool:
    """Whether our edit of a file can be told from someone else's."""
    return path.suffix in (".yml", ".yaml", ".json")


def is_worth_a_copy(path: Path, size: int) -> bool:
    return size <= (MAX_BYTES if is_mergeable(path) else _LARGEST)


def store(directory: Path, content: bytes) -> str:
    path = directory / digest(content)
    if not path.exists():
        disk.write_atomic(disk.spare(path), content)
        disk.write_atomic(path, content)
    return path.name


def load(directory: Path, name: str) -> bytes:
    path = directory / name
    for content in map(disk.read_optional, (path, disk.spare(path))):
        if content is not None and digest(content) == name:
            return content
    raise Problem(f"{path} is damaged", "restore it from a backup, or apply a playbook", rule="damaged-state")
