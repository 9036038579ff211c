"""Checks each skill that the harness would look for in a home."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from dshplay.errors import Position, Problem
from dshplay.harness import skills
from dshplay.harness.rulebook import lenient
from dshplay.harness.skills import SKILL_FILE
from dshplay.stage.files import Files


def check_skill(files: Files, path: Path) -> Iterator[Problem]:
    try:
        source = files.source(path) if files.stat(path).kind == "file" else None
    except (Problem, OSError) as error:
        why = error.message if isinstance(error, Problem) else error.strerror
        fix = error.fix if isinstance(error, Problem) else "check its mode"
        yield Problem(f"the skill {_label(path)} cannot be read: {why}", fix, Position(str(path)), "bad-skill")
        return
    # Any other Markdown file may be a skill too, or just a note among them.
    if source and (path.name == SKILL_FILE or skills.has_front_matter(source)):
        yield from skills.faults(source, _label(path))


def _label(path: Path) -> str:
    return path.parent.name if path.name == SKILL_FILE else path.name


def check_skills(files: Files, root: Path) -> Iterator[Problem]:
    for name in files.listdir(root):
        path = root / name
        if name.endswith(".md") and files.stat(path).kind == "file":
            yield from check_skill(files, path)
        elif name != ".system" and files.stat(path).kind == "directory":
            yield from _check_folder(files, path)


def _check_folder(files: Files, folder: Path) -> Iterator[Problem]:
    if files.exists(folder / SKILL_FILE):
        yield from check_skill(files, folder / SKILL_FILE)
        return
    for name in files.listdir(folder):
        if name.lower() == SKILL_FILE.lower():
            message = f"agents never see the skill {folder.name}: its file is named {name}"
            yield lenient(Problem(message, f"name it {SKILL_FILE}", Position(str(folder / name)), "bad-skill"))
