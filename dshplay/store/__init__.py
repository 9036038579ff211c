"""The per-user directory for what can be fetched again: runtimes, tools and facts about them."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dshplay.system import disk
from dshplay.system.native import filesystem

KEEPER_MARK = "used-by-a-keeper"
_UNUSED = 30 * 86400


def root() -> Path:
    # Not a cache directory: running harnesses are started from here.
    data = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    return Path(os.environ.get("DSHPLAY_STORE") or f"{data}/dshplay").expanduser().absolute()


def sweep(directory: Path, prefix: str = "", older_than: float = 0) -> None:
    """Remove the directories PREFIX-PID-* that a run which was killed has left."""
    from dshplay.system import processes  # start-up cost

    for stale in directory.glob(f"{prefix}[0-9]*-*"):
        with suppress(OSError, ValueError):  # another run is doing the same, or it is not ours
            is_old = not older_than or time.time() - stale.stat().st_mtime > older_than
            if is_old and not processes.is_alive(int(stale.name.removeprefix(prefix).partition("-")[0])):
                disk.remove_tree(stale)


@contextmanager
def scratch() -> Iterator[Path]:
    sweep(root() / "scratch", older_than=86400)  # containers that share a store cannot see each other's processes
    path = root() / "scratch" / f"{os.getpid()}-{os.urandom(4).hex()}"
    disk.make_private_directory(path)
    try:
        yield path
    finally:
        disk.remove_tree(path)


def prune_code(in_use: Path) -> None:
    """Remove the copies of dshplay that have not been run for a month. A keeper's own is marked, and stays."""
    for path in root().glob("code/*"):
        with suppress(OSError):
            if path != in_use and time.time() - path.stat().st_mtime > _UNUSED and not (path / KEEPER_MARK).exists():
                disk.remove_tree(path.rename(path.with_name(f"{path.name}.pruned")))


def provide(name: str, build: Callable[[Path], None]) -> Path:
    """Return the directory `name`, built first if need be. It appears whole or not at all."""
    path = root() / name
    if not path.is_dir():
        with scratch() as building:
            build(building)
            disk.make_private_directory(path.parent)
            try:
                filesystem.patiently(building.rename, path)
            except OSError:
                if not path.is_dir():  # otherwise another run was first
                    raise
    return path
