"""Asking whether a path is there, where "I may not look" must not count as "no".

From Python 3.14, pathlib answers False on any error. A play would then run without the variables in a closed folder.
"""

import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path

_NOT_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EINVAL)  # the last is Windows' for an impossible name


def _mode(path: Path) -> int | None:
    try:
        return path.stat().st_mode
    except ValueError:  # a null byte
        return None
    except OSError as error:
        if error.errno in _NOT_THERE:
            return None
        raise


def exists(path: Path) -> bool:
    return _mode(path) is not None


def is_file(path: Path) -> bool:
    return stat.S_ISREG(_mode(path) or 0)


def is_dir(path: Path) -> bool:
    return stat.S_ISDIR(_mode(path) or 0)


def files_under(directory: Path) -> Iterator[Path]:
    """Yield the files at any depth, in order. Hidden ones, and folders that are only linked, are left out."""
    for path in sorted(directory / name for name in os.listdir(directory) if not name.startswith(".")):
        if is_file(path):
            yield path
        elif is_dir(path) and not path.is_symlink():
            yield from files_under(path)
