"""Checks each skill that the harness would look for in a home."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dshplay.errors import Position, Problem
from dshplay.harness import skills
from dshplay.harness.rulebook import lenient
from dshplay.harness.skills import SKILL_FILE
from dshplay.stage.files import Files


def check_skills(files: Files, root: Path) -> Iterator[Problem]:
    """One skill that cannot be read hides no other, and stops no change."""
    names: list[str] = []
    with suppress(Problem, OSError):  # the health check reports a folder that the harness cannot list
        names = files.listdir(root)
    for path in (root / name for name in names if name != ".system"):
        try:
            if files.stat(path).kind == "directory":
                yield from _check_folder(files, path)
            elif path.suffix == ".md":
                yield from check_skill(files, path)
        except (Problem, OSError) as error:
            why, fix = (error.message, error.fix) if isinstance(error, Problem) else (error.strerror, "check its mode")
            message = f"the skill {path.name} cannot be read: {why}"
            yield lenient(Problem(message, fix, Position(str(path)), "bad-skill"))


def check_skill(files: Files, path: Path) -> Iterator[Problem]:
    source = files.source(path) if files.stat(path).kind == "file" else None
    if source and path.name == SKILL_FILE:
        yield from skills.faults(source, path.parent.name)
    elif source and skills.has_front_matter(source):  # any other Markdown file may be just a note
        yield from skills.faults(source, path.name)


def _check_folder(files: Files, folder: Path) -> Iterator[Problem]:
    if files.exists(folder / SKILL_FILE):
        yield from check_skill(files, folder / SKILL_FILE)
        return
    for name in files.listdir(folder):
        if name.lower() == SKILL_FILE.lower():
            message = f"agents never see the skill {folder.name}: its file is named {name}"
            yield lenient(Problem(message, f"name it {SKILL_FILE}", Position(str(folder / name)), "bad-skill"))
