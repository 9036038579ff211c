"""Measuring, copying and moving whole trees, with their owners, modes, hard links and holes."""

from __future__ import annotations

import errno
import os
import shutil
import stat
from collections import Counter
from pathlib import Path

from dshplay.system import disk
from dshplay.system.native import filesystem
from dshplay.system.protection import writable

_BLOCK = 1 << 16


def inventory(root: Path) -> dict[str, int]:
    """Each path in a tree, relative to it, with its size if it is a file. What may not be read is left out."""
    return {
        path.relative_to(root).as_posix(): status.st_size if stat.S_ISREG(status.st_mode) else 0
        for path, status in disk.walk(root, skip_unreadable=True)
    }


def size(root: Path) -> int:
    return sum(inventory(root).values())


def has_outside_links(root: Path) -> bool:
    """Whether a file in a tree has another name outside it, which a copy would lose."""
    names = Counter((status.st_ino, status.st_nlink) for _, status in disk.walk(root) if stat.S_ISREG(status.st_mode))
    return any(count < links for (_, links), count in names.items())


def rename(path: Path, to: Path) -> bool:
    """Move a path in one step. False if `to` is on another file system."""
    try:
        with writable(path, moving_to=to):  # a directory's `..` is rewritten
            disk.move(path, to)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        return False
    return True


def move(path: Path, to: Path) -> None:
    """Move a path, also to another file system. At every moment one of the two is whole."""
    if not rename(path, to):
        copy(path, to)
        disk.remove_tree(disk.move(path, disk.temporary_beside(path)))


def copy(path: Path, to: Path) -> None:
    """Make a faithful copy, which appears whole or not at all."""
    partial = disk.temporary_beside(to)
    try:
        _copy_tree(path, partial)
        disk.move(partial, to)
    finally:
        disk.remove_tree(partial)


def _copy_tree(root: Path, to: Path) -> None:
    found = [(path, status, to / path.relative_to(root)) for path, status in disk.walk(root)]
    first_names: dict[int, Path] = {}
    for path, status, new in found:
        if target := filesystem.link_target(path, status):
            filesystem.make_link(new, target)
        elif stat.S_ISDIR(status.st_mode):
            new.mkdir(0o700)
        elif status.st_nlink > 1 and first_names.setdefault(status.st_ino, new) != new:
            os.link(first_names[status.st_ino], new)
        elif stat.S_ISREG(status.st_mode):
            _copy_file(path, new)
        elif stat.S_ISFIFO(status.st_mode):
            os.mkfifo(new, disk.PRIVATE)
        else:
            os.mknod(new, status.st_mode, status.st_rdev)
    for path, status, new in reversed(found):  # a read-only directory only after what it holds
        disk.set_owner(new, (status.st_uid, status.st_gid))
        shutil.copystat(path, new, follow_symlinks=False)


def _copy_file(path: Path, to: Path) -> None:
    with path.open("rb") as source, open(filesystem.create(to, disk.PRIVATE), "wb") as file:
        while block := source.read(_BLOCK):
            if block == bytes(len(block)):
                file.seek(len(block), os.SEEK_CUR)  # a hole
            else:
                file.write(block)
        file.truncate()
        file.flush()
        os.fsync(file.fileno())
