"""What an undo could not put back. It stays in `.dshplay/kept` until a person deletes it."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path

from dshplay.change.undo.changes import Leftover, State
from dshplay.errors import Problem
from dshplay.stage.entries import KEPT
from dshplay.system import disk, trees


def _new_place(state: Path, name: str) -> Path:
    directory = state / "kept" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
    disk.make_private_directory(directory)
    return directory / name


def _note(place: Path, leftover: Leftover) -> None:
    """Write down what is kept, since the undo may be the keeper's, which nobody watches."""
    disk.write_state(place.parent.with_suffix(".json"), leftover._asdict())


def keep_original(state: Path, leftover: Leftover, original: Path) -> Leftover:
    """Keep a file or tree itself. On another file system it stays where it is, under a name of its own."""
    place = _new_place(state, Path(leftover.path).name)
    _note(place, leftover := leftover._replace(kept=str(place)))
    if not trees.rename(original, place):
        beside = original.with_name(KEPT + place.parent.name)
        _note(place, leftover := leftover._replace(kept=str(beside)))
        disk.move(original, beside)
        disk.remove_if_empty([place.parent])
    return leftover


def keep_displaced(state: Path, path: Path, tree: Path) -> Leftover:
    leftover = Leftover(str(path), "was restored, though someone else had added to it", is_restored=True)
    return keep_original(state, leftover, tree)


def keep_content(state: Path, leftover: Leftover, content: bytes, original: State) -> Leftover:
    place = _new_place(state, Path(leftover.path).name)
    _note(place, leftover := leftover._replace(kept=str(place)))
    try:
        disk.write_atomic(place, content, original.mode, original.owner)
    except PermissionError:
        disk.write_atomic(place, content, original.mode)
    return leftover


def origin_of(state: Path, path: Path) -> Path:
    """Where a path came from, if it is part of something kept. Otherwise the path itself."""
    for each in listed(state):
        if each.kept and path.is_relative_to(each.kept):
            return each.path / path.relative_to(each.kept)
    return path


def listed(state: Path) -> list[Leftover]:
    found = []
    for note in sorted(state.glob("kept/*.json")):
        with suppress(Problem, TypeError):
            leftover = Leftover(**disk.read_state(note))
            inside = note.with_suffix("") / Path(leftover.path).name  # the home may have moved
            found += [leftover._replace(kept=str(inside)) if os.path.lexists(inside) else leftover]
    return [each for each in found if each.kept and os.path.lexists(each.kept)]
