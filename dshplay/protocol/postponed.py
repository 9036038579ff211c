"""The change that `on_timeout: later` has left with the keeper. A home has at most one, in `later.json`."""

from pathlib import Path
from typing import NamedTuple

from dshplay.harness.layout import Layout
from dshplay.system import disk


class PostponedChange(NamedTuple):
    name: str  # tells it from a newer one, and names the file of its plays
    what: str
    time: float
    waits_for: list[str]
    command: list[str]  # that runs it, since the keeper's own code may be another release's
    unless_after: str | None = None  # for a bare restart, the boot on which it was asked for
    error: str | None = None  # why it has failed; it is then only shown
    back_to: int | None = None  # for a rollback, the entry of the history that it returns to


def _record(layout: Layout) -> Path:
    return layout.state / "later.json"


def plays_file(layout: Layout, name: str) -> Path:
    return layout.state / "plays" / f"{name}.pickle"


def read(layout: Layout) -> PostponedChange | None:
    stored = disk.read_state(_record(layout))
    return PostponedChange(**stored) if stored else None


def write(layout: Layout, change: PostponedChange) -> None:
    disk.write_state(_record(layout), change._asdict(), spared=True)


def is_current(layout: Layout, change: PostponedChange) -> bool:
    stored = read(layout)
    return stored is not None and stored.name == change.name


def drop(layout: Layout) -> PostponedChange | None:
    """Forget it, with the secrets in its plays."""
    change = read(layout)
    if change:
        for path in (_record(layout), disk.spare(_record(layout)), plays_file(layout, change.name)):
            path.unlink(missing_ok=True)
    return change


def replace(layout: Layout) -> str | None:
    """Drop it for a newer apply or rollback, and return what to tell the person."""
    change = drop(layout)
    return f"this replaces {change.what}, which the keeper had kept for later" if change and not change.error else None
