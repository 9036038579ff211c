"""Where a home's rows keep their data, so that a trial copy can have its own and touch none of theirs."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from dshplay.harness import session_logs
from dshplay.harness.composition import Row, Tree
from dshplay.harness.layout import Layout
from dshplay.harness.syntax.values import Js

# The harness's own plugins that store something: for each key of theirs, its place in a home.
_STOCK_PLACES = {
    r"session-persistence-\w+": {"root": "sessions"},
    r"storage-\w+": {"root": "storages", "path": "storages/storage.sqlite"},
    r"session-query-sqlite": {"path": "session-query.sqlite"},
    r"credentials-local": {"path": ".credentials.yaml", "dshHome": "."},
    r"settings-file": {"path": "settings.yaml", "dshHome": "."},
    r"attachment-local": {"dshHome": "."},
    r"spill-local": {"root": "spill"},
}
# Any other plugin's data is known by the name of its key, such as `dataDir` or `db_path`.
_DATA_KEY = re.compile(
    r"(?:.*(?:data|db|database|state|store|storage|cache|index|session|memory|history|log)s?)"
    r"[_-]?(?:dir|directory|folder|root|path|file)|db|database|root",
    re.IGNORECASE,
)
# Schedules are left out, since they would start turns; so are other plugins' records, which may hold their keys.
_BOOT_RECORDS = ("workspace*", "session_projcache*")


class StoredData(NamedTuple):
    """The folders of a home's sessions and of its other records."""

    sessions: Path
    storages: Path

    @classmethod
    def of(cls, layout: Layout, tree: Tree) -> StoredData:
        roots = {"sessions": layout.home / "sessions", "storages": layout.home / "storages"}
        for row in tree.rows():
            place, root = _stock_places(row).get("root"), _config(row).get("root")
            if place in roots and row.values.get("disabled") is not True and (path := _absolute(root)):
                roots[place] = path
        return cls(**roots)

    def logs(self) -> list[Path]:
        return session_logs.logs_in(self.sessions)

    def records(self) -> list[Path]:
        """The files of the workspaces and the session index, which the harness reads while it boots."""
        tops = (top for pattern in _BOOT_RECORDS for top in self.storages.glob(pattern))
        return sorted(path for top in tops for path in (top, *top.rglob("*")) if path.is_file())


def _config(row: Row) -> dict[str, Any]:
    config = row.values.get("config")
    return config if isinstance(config, dict) else {}


def _stock_places(row: Row) -> dict[str, str]:
    matches = (keys for name, keys in _STOCK_PLACES.items() if re.fullmatch(f"@deepseek-ai/dsh-{name}", str(row.name)))
    return next(matches, {})


def _absolute(value: Any) -> Path | None:
    if isinstance(value, Js) or not isinstance(value, str):
        return None
    path = os.path.expanduser(value)
    return Path(path) if os.path.isabs(path) else None


def isolated_config(row: Row, stand_in: Callable[[Path], Path]) -> dict[str, Any] | None:
    """The row's config with each place of its data inside the copy. None if it names no such place.

    `stand_in` gives the path in the copy for a path outside it.
    """
    config = _config(row)
    if places := _stock_places(row):
        named = (key for key in places if key in config and config[key] != ":memory:")
        moved = {key: Js(f"dshHomePath('{places[key]}')") for key in named}
        return config | moved if moved else None

    def redirect(key: Any, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: redirect(name, each) for name, each in value.items()}
        if isinstance(value, list):
            return [redirect(None, each) for each in value]
        path = _absolute(value) if _DATA_KEY.fullmatch(str(key)) else None
        if path is None:
            return value
        redirected.append(path)
        return str(stand_in(path))

    redirected: list[Path] = []
    isolated: dict[str, Any] = redirect(None, config)
    return isolated if redirected else None
