"""A change of the harness's release, after which the old one may not read the stored sessions and settings."""

from __future__ import annotations

import re
import shutil
import time
from pathlib import Path

from dshplay.harness.defects import SESSION_FORMATS
from dshplay.harness.layout import Layout
from dshplay.system import disk, presence

_KEPT = 2


def _data(layout: Layout) -> list[Path]:
    """What a release may rewrite in a form that an older one cannot read."""
    return [layout.home / name for name in ("sessions", "storages", "settings.yaml", "config", "data", "state")]


def _is_too_new(log: Path, version: str) -> bool:
    found, newest = re.search(r"\.v(\d+)\.", log.name), SESSION_FORMATS.get(version)
    return bool(found and newest is not None and int(found[1]) > newest)


def session_to_try(layout: Layout, version: str) -> Path | None:
    """Choose the folder of the newest top-level session that this release will be expected to open.

    A log's name does not tell all: a release can add events to a format, which the ones before it refuse.
    """
    logs = sorted(layout.home.glob("sessions/*/*/session*.jsonl*"), key=lambda path: path.stat().st_mtime)
    set_aside = {log.parent for log in logs if _is_too_new(log, version)}
    for log in reversed(logs):
        is_subagent = re.fullmatch(r"[0-9a-f-]{36}", log.parent.name)
        if not is_subagent and log.parent not in set_aside:
            return log.parent
    return None


def back_up(layout: Layout, version: str) -> Path:
    """Copy the data of a stopped harness, and return where to."""
    backups = layout.state / "backups"
    for old in sorted(backups.glob("*"))[: 1 - _KEPT]:
        disk.remove_tree(old)
    backup = backups / f"{time.strftime('%Y%m%d-%H%M%S')}-{version}"
    for path in filter(Path.exists, [*_data(layout), layout.patch]):
        copy = backup / path.relative_to(layout.home)
        disk.make_private_directory(copy.parent)
        shutil.copytree(path, copy, dirs_exist_ok=True) if path.is_dir() else shutil.copy2(path, copy)
    return backup


def _set_aside(layout: Layout, paths: list[Path]) -> Path | None:
    aside = layout.state / "set-aside" / time.strftime("%Y%m%d-%H%M%S")
    for path in paths:
        disk.make_private_directory((aside / path.relative_to(layout.home)).parent)
        shutil.move(path, aside / path.relative_to(layout.home))
    return aside if paths else None


def _files(path: Path) -> list[Path]:
    return [each for each in (path, *path.rglob("*")) if presence.is_file(each)]


def restore(layout: Layout, backup: Path) -> Path | None:
    """Bring the backup back, and return where the other release's files were set aside. Nothing is deleted."""

    def original(path: Path) -> bytes | None:
        return disk.read_optional(backup / path.relative_to(layout.home))

    # The patch file has been undone already, and keeps what others wrote.
    data = [path for root in _data(layout) for path in _files(root)]
    aside = _set_aside(layout, [path for path in data if original(path) != path.read_bytes()])
    for copy in _files(backup):
        path = layout.home / copy.relative_to(backup)
        if not presence.exists(path):
            disk.make_private_directory(path.parent)
            shutil.copy2(copy, path)
    return aside


def make_readable(layout: Layout, version: str) -> Path | None:
    """Set aside the logs that an older release cannot read, since it refuses a session that has one."""
    if version not in SESSION_FORMATS:
        return None
    settings, imported = layout.home / "settings.yaml", layout.home / "settings.yaml.imported"
    if imported.exists() and not settings.exists():
        shutil.copy2(imported, settings)
    logs = layout.home.glob("sessions/*/*/session.v*")
    return _set_aside(layout, [log for log in logs if _is_too_new(log, version)])
