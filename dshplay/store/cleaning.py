"""Frees the store of the harness releases, and the copies of dshplay, that no home, history or process needs."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dshplay import store
from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.store import homes
from dshplay.system import disk, presence
from dshplay.system.native import process_table

# As a path is written in a command line or in JSON, on any system.
_RELEASE = re.compile(rb"runtimes[\\/]+([\w.]+)[\\/]")
_CODE = re.compile(rb"code[\\/]+(\w+)[\\/]")
# A run from another controller names its copy nowhere, but touches it when it begins.
_LONGEST_RUN = 86400


class Item(NamedTuple):
    """A directory of the store. `user` needs it; one that is `unrecorded` is older than the records of homes."""

    name: str
    size: int
    user: str | None = None
    unrecorded: bool = False


def _records(home: Path) -> Iterator[tuple[Path, str]]:
    """The files in which a home can name a release, and what each is part of."""
    state = Layout(home).state
    yield from ((path, str(home)) for path in (*state.glob("*.json*"), *state.glob("pending/*")))
    yield from ((path, f"the history of {home}") for path in state.glob("history/*/*"))


def _users(home: Path, named: re.Pattern[bytes]) -> dict[str, str]:
    """For each directory of one kind that is needed, one who needs it. `home` is asked beside the recorded ones."""
    users: dict[bytes, str] = {}
    for path, user in (record for each in dict.fromkeys([home, *homes.known()]) for record in _records(each)):
        for version in named.findall(disk.read_optional(path) or b"") if presence.is_file(path) else ():
            users.setdefault(version, user)
    root = os.fsencode(store.root())
    for pid in process_table.pids():
        with suppress(OSError):
            for word in map(os.fsencode, process_table.arguments(pid)):
                for version in named.findall(word) if root in word else ():
                    users.setdefault(version, f"the process {pid}")
    return {version.decode(): user for version, user in users.items()}


def _size(directory: Path) -> int:
    return sum(path.lstat().st_size for path in directory.rglob("*"))


def _items(paths: list[Path], users: dict[str, str]) -> list[Item]:
    since = homes.known_since()
    return [
        Item(
            f"{path.parent.name}/{path.name}",
            _size(path),
            users.get(path.name),
            unrecorded=since is None or path.stat().st_mtime < since,
        )
        for path in sorted(paths)
    ]


def releases(home: Path, version: str = "*") -> list[Item]:
    return _items([*store.root().glob(f"runtimes/{version}")], _users(home, _RELEASE))


def old_code(home: Path) -> list[Item]:
    """The copies of dshplay that no keeper needs any more. Each update of dshplay leaves one."""
    idle = [path for path in store.root().glob("code/*") if time.time() - path.stat().st_mtime > _LONGEST_RUN]
    users = _users(home, _CODE) if idle else {}
    return _items([path for path in idle if path.name not in users], users)


def checkouts() -> list[Item]:
    """The copies of git repositories, which only spare a fetch."""
    folder = store.root() / "checkouts"
    return [Item(folder.name, _size(folder))] if folder.exists() else []


def remove(item: Item) -> None:
    """It is moved out of its place first, so that no run finds half of it."""
    path = store.root() / item.name
    with store.scratch() as scratch:
        path.rename(scratch / path.name)
    for facts in store.root().glob("releases/*/release.json"):
        with suppress(Problem, OSError):
            if Path(disk.read_state(facts).get("origin", "")).is_relative_to(path):
                disk.remove_tree(facts.parent)
