"""The entries of an undo log, and the form in which they are stored."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from dshplay.stage.entries import Entry


class State(NamedTuple):
    """What was at a path before a change, or after it."""

    kind: str
    mode: int = 0
    owner: tuple[int, int] | None = None
    target: str = ""
    content: str | None = None  # the hash of a file's bytes, under which the log has a copy
    digest: str | None = None  # the hash of a file that is too large for a copy
    moved_in: bool = False  # it came whole from elsewhere
    inventory: str | None = None  # the hash under which the log lists what it held then

    @classmethod
    def of(cls, entry: Entry) -> State:
        return cls(entry.kind, entry.mode, entry.owner, entry.target)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> State:
        state = cls(**{key: stored[key] for key in cls._fields if key in stored})
        return state._replace(owner=stored["owner"] and tuple(stored["owner"]))

    def stored(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if value is not None or key == "owner"}


class Change(NamedTuple):
    """What one write did to one path."""

    path: Path
    before: State
    after: State
    # Where the original itself is: a name in the log's directory, or a path beside it on another file system.
    aside: Path | None = None
    source: Path | None = None  # the place in the history from which a rollback took `after`

    @property
    def verb(self) -> str:
        return "created" if self.before.kind == "absent" else "removed" if self.after.kind == "absent" else "changed"

    @property
    def is_aside_beside(self) -> bool:
        return self.aside is not None and self.aside.is_absolute()

    def moved(self, old: Path, new: Path) -> Change:
        """The same change, after a directory or file has gone from `old` to `new`."""

        def follow(path: Path) -> Path:
            return new / path.relative_to(old) if path.is_relative_to(old) else path

        aside, source = (path and follow(path) for path in (self.aside, self.source))
        return self._replace(path=follow(self.path), aside=aside, source=source)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Change:
        aside, source = (Path(stored[key]) if key in stored else None for key in ("aside", "source"))
        before, after = (State.from_stored(stored[key]) for key in ("before", "after"))
        return cls(Path(stored["path"]), before, after, aside, source)

    def stored(self) -> dict[str, Any]:
        paths = {"path": self.path, "aside": self.aside, "source": self.source}
        states = {"before": self.before.stored(), "after": self.after.stored()}
        return {key: str(path) for key, path in paths.items() if path} | states


class Delegation(NamedTuple):
    """Work that another user did for the play. Its log is that user's, so only that user can undo it."""

    user: str
    python: str | None
    home: str | None
    profile: str
    token: str = ""  # the name of that log until the play has ended
    position: int = 0  # how many of our own changes came before it
    number: int | None = None  # afterwards, its number in that user's history


class Leftover(NamedTuple):
    """Something that an undo could not put right, or had to take away."""

    path: str
    why: str
    kept: str | None = None  # where its former content is now
    is_restored: bool = False

    def __str__(self) -> str:
        return f"{self.path} {self.why}" + (f"; what it held is kept at {self.kept}" if self.kept else "")
