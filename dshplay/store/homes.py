"""Remembers which homes use the store, so that `clean` can ask each what it needs."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from dshplay import store
from dshplay.system import disk


def _folder() -> Path:
    return store.root() / "homes"


def remember(home: Path) -> None:
    name = os.fsencode(home)
    record = _folder() / hashlib.sha256(name).hexdigest()[:20]
    with suppress(OSError):  # a store that cannot be written cannot be cleaned either
        if not record.exists():
            disk.make_private_directory(record.parent)
            if known_since() is None:
                (_folder() / "since").touch()
            disk.write_atomic(record, name)


def known_since() -> float | None:
    """When the first home was recorded. What is older may be used by a home of which nothing is known."""
    mark = _folder() / "since"
    return mark.stat().st_mtime if mark.exists() else None


def known() -> list[Path]:
    return [Path(os.fsdecode(record.read_bytes())) for record in sorted(_folder().glob("[0-9a-f]" * 20))]
