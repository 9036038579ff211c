"""A change of the harness's release, after which the old one may not read the stored sessions and settings."""

from __future__ import annotations

import re
import shutil
import time
from pathlib import Path

from dshplay.harness.defects import SESSION_FORMATS
from dshplay.harness.layout import Layout
from dshplay.system import disk

_KEPT = 2


def _rewritten(layout: Layout) -> list[Path]:
    return [layout.home / "sessions", layout.home / "storages", layout.home / "settings.yaml", layout.patch]


def newest_session(layout: Layout) -> Path | None:
    """The folder of a top-level session where that can be told; a subagent's id is a bare UUID."""
    logs = sorted(layout.home.glob("sessions/*/*/session*.jsonl*"), key=lambda path: path.stat().st_mtime)
    return next((log.parent for log in reversed(logs) if not re.fullmatch(r"[0-9a-f-]{36}", log.parent.name)), None)


def back_up(layout: Layout, version: str) -> Path:
    """With the harness stopped."""
    backups = layout.state / "backups"
    for old in sorted(backups.glob("*"))[: 1 - _KEPT]:
        disk.remove_tree(old)
    backup = backups / f"{time.strftime('%Y%m%d-%H%M%S')}-{version}"
    for path in filter(Path.exists, _rewritten(layout)):
        copy = backup / path.relative_to(layout.home)
        disk.make_private_directory(copy.parent)
        shutil.copytree(path, copy, dirs_exist_ok=True) if path.is_dir() else shutil.copy2(path, copy)
    return backup


def _set_aside(layout: Layout, paths: list[Path]) -> Path | None:
    shelf = layout.state / "set-aside" / time.strftime("%Y%m%d-%H%M%S")
    for path in paths:
        disk.make_private_directory((shelf / path.relative_to(layout.home)).parent)
        shutil.move(path, shelf / path.relative_to(layout.home))
    return shelf if paths else None


def _files(path: Path) -> list[Path]:
    return [each for each in (path, *path.rglob("*")) if each.is_file()]


def restore(layout: Layout, backup: Path) -> Path | None:
    """Returns where the new release's files went. Nothing is deleted."""

    def original(path: Path) -> bytes | None:
        return disk.read_optional(backup / path.relative_to(layout.home))

    # The patch file has been undone already, and keeps what others wrote.
    data = [path for root in _rewritten(layout)[:-1] for path in _files(root)]
    shelf = _set_aside(layout, [path for path in data if original(path) != path.read_bytes()])
    for copy in _files(backup):
        path = layout.home / copy.relative_to(backup)
        if not path.exists():
            disk.make_private_directory(path.parent)
            shutil.copy2(copy, path)
    return shelf


def make_readable(layout: Layout, version: str) -> Path | None:
    """Before an older release starts: it refuses a session that has a newer log beside its own."""
    newest = SESSION_FORMATS.get(version)
    if newest is None:
        return None
    settings, imported = layout.home / "settings.yaml", layout.home / "settings.yaml.imported"
    if imported.exists() and not settings.exists():
        shutil.copy2(imported, settings)
    logs = ((log, re.search(r"\.v(\d+)\.", log.name)) for log in layout.home.glob("sessions/*/*/session.v*"))
    return _set_aside(layout, [log for log, found in logs if found and int(found[1]) > newest])
