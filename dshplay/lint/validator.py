"""Checks each subject under some paths as its kind needs, and gathers the findings."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dshplay.errors import Position, Problem, collected
from dshplay.harness.rulebook import RULES, severity
from dshplay.harness.syntax.source import Source, read_limited
from dshplay.lint import discovery
from dshplay.lint.bundles import validate_bundle, validate_plugin
from dshplay.lint.discovery import Kind, Subject
from dshplay.lint.homes import validate_home, validate_profile, validate_skill
from dshplay.lint.patch_files import validate_patch_file
from dshplay.lint.validation import Settings, Validation
from dshplay.stage.context import Progress


class Report(NamedTuple):
    problems: list[Problem]
    checked: int  # how many subjects
    diffs: list[str]


def _validate_unknown(_validation: Validation, subject: Subject) -> Iterable[Problem]:
    if subject.path.is_dir():
        raise Problem("this holds nothing that dshplay reads", rule="unchecked")
    raise Problem("this is no playbook, inventory, patch file or bundle", rule="unchecked")


def _validate_file_of_ours(validation: Validation, subject: Subject) -> Iterable[Problem]:
    from dshplay.lint.playbooks import validate_file_of_ours  # start-up cost: it brings the planner and the play

    return validate_file_of_ours(validation, subject)


_VALIDATORS: dict[Kind, Callable[[Validation, Subject], Iterable[Problem]]] = {
    "patch": validate_patch_file,
    "bundle": validate_bundle,
    "plugin": validate_plugin,
    "profile": validate_profile,
    "home": validate_home,
    "skill": validate_skill,
    "playbook": _validate_file_of_ours,
    "tasks": _validate_file_of_ours,
    "inventory": _validate_file_of_ours,
    "variables": _validate_file_of_ours,
    "unknown": _validate_unknown,
}


def validate(paths: Iterable[Path], settings: Settings, progress: Progress) -> Report:
    validation = Validation(settings, progress)
    problems: list[Problem] = []
    subjects: dict[tuple[Kind, Path], Subject] = {}
    for path in paths:
        with collected(problems, Position(str(path))):
            found = list(discovery.subjects(path)) or [Subject("unknown", path)]
            subjects |= {(each.kind, each.path.absolute()): each for each in found}
    for subject in subjects.values():
        with collected(problems, Position(str(subject.path))):
            try:
                problems.extend(_VALIDATORS[subject.kind](validation, subject))
            except OSError as error:
                message = f"cannot read {error.filename}: {error.strerror}"
                raise Problem(message, "check its mode", rule="unreadable-file") from None
    checked = sum(kind != "unknown" for kind, _ in subjects)
    return Report(_to_report(problems, settings.ignored), checked, validation.diffs)


def _to_report(problems: list[Problem], ignored: frozenset[str]) -> list[Problem]:
    """Give each problem a known rule, leave out repeats and ignored warnings, and sort them by place."""
    unique: dict[object, Problem] = {}
    renamed = {problem.position for problem in problems if problem.rule == "renamed"}
    for problem in problems:
        if problem.rule == "unknown-config-key" and problem.lenient and problem.position in renamed:
            continue  # the rename says more
        if problem.rule not in RULES:
            problem.rule = "unchecked" if problem.rule == "no-harness" else "task-failed"
        place = problem.position and (Path(problem.position.file).absolute(), problem.position.line)
        if severity(problem) == "error" or not (problem.rule in ignored or _is_ignored_on_its_line(problem)):
            unique.setdefault((place, problem.rule, problem.message), problem)
    return sorted(unique.values(), key=lambda problem: (problem.position or Position(""))[:3])


def _is_ignored_on_its_line(problem: Problem) -> bool:
    marked = problem.position and re.search(r"#\s*dshplay:\s*ignore(?:\[(.*?)\])?", _line_at(problem.position))
    return bool(marked and (marked[1] is None or problem.rule in re.split(r"[,\s]+", marked[1])))


def _line_at(place: Position) -> str:
    """A finding on a line with a secret does not carry that line."""
    if not place.text and Path(place.file).is_file():
        with suppress(Problem, IndexError):
            source = Source(place.file, read_limited(Path(place.file)))
            return source.position(source.offset(place.line)).text
    return place.text
