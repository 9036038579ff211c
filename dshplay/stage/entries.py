"""What is at a path, on disk or on the stage."""

import stat
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from dshplay.system.native import filesystem

# How the name of an original begins that stays beside its old place, since the home is on another file system.
SET_ASIDE, KEPT = ".dshplay-old-", ".dshplay-kept-"


class Draft:
    """A file's next value. Its text is made once, when someone needs it."""

    def __init__(self, value: Any, render: Callable[[Any], bytes], private: bool, replaced: Any = None) -> None:
        self.value, self.render, self.private, self.replaced = value, render, private, replaced

    @cached_property
    def content(self) -> bytes:
        return self.render(self.value)


class Entry(NamedTuple):
    """What is at a path. Without `data`, a file's content is what the disk holds."""

    kind: Literal["absent", "file", "directory", "link", "special"]
    mode: int = 0
    owner: tuple[int, int] | None = None
    data: bytes | Draft | None = None
    target: str = ""
    fresh: bool = False  # it replaces what is on disk, of which nothing shows through
    prepared: Path | None = None  # what is moved in to become it
    is_only_copy: bool = False  # `prepared` cannot be made again, so a change that fails must move it back


NOTHING = Entry("absent")


class Write(NamedTuple):
    path: Path
    before: Entry
    after: Entry
    shown: bool
    backing: Path | None = None  # where `before` is on disk until the commit, if anywhere


def look(path: Path) -> Entry:
    """What is at a path on disk. A link is not followed."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return NOTHING
    owner = status.st_uid, status.st_gid
    if target := filesystem.link_target(path, status):
        return Entry("link", owner=owner, target=target)
    mode = filesystem.mode_of(path, status)
    if stat.S_ISDIR(status.st_mode):
        return Entry("directory", mode, owner)
    return Entry("file" if stat.S_ISREG(status.st_mode) else "special", mode, owner)
