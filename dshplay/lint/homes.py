"""Checks a home, a profile or a skill that is on disk."""

from collections.abc import Iterator
from pathlib import Path

from dshplay.errors import Position, Problem, collected
from dshplay.harness.layout import MANIFEST, Layout
from dshplay.lint.booting import with_boot
from dshplay.lint.discovery import Subject
from dshplay.lint.fixing import check_and_fix, fix_renames
from dshplay.lint.this_machine import check_on_this_machine
from dshplay.lint.validation import Validation, at_real_files
from dshplay.profile.checks.home import check_home
from dshplay.profile.checks.skills import check_skill
from dshplay.profile.stage import Stage
from dshplay.system import presence


def validate_skill(validation: Validation, subject: Subject) -> Iterator[Problem]:
    return check_skill(validation.empty_home(), subject.path.absolute())


def validate_home(validation: Validation, subject: Subject) -> list[Problem]:
    problems: list[Problem] = []
    for directory in sorted(subject.path.glob("profiles/*/")):
        if presence.exists(directory / MANIFEST) and validation.settings.profile in (None, directory.name):
            with collected(problems, Position(str(directory / MANIFEST))):
                problems += validate_profile(validation, Subject("profile", directory, subject.named))
    return problems


def validate_profile(validation: Validation, subject: Subject) -> list[Problem]:
    directory = subject.path.absolute().resolve() if subject.path.name in ("", "..") else subject.path.absolute()
    stage = _stage_of(validation, directory)
    is_checkout = _is_checkout(stage, directory, subject.named)

    def uninstalled() -> set[str]:
        with collected([]):  # check_home reports a manifest that cannot be read
            return set(stage.profile.dependencies() if is_checkout else ())
        return set()

    problems, readable = check_and_fix(validation, stage, lambda: check_home(stage, uninstalled()))
    if readable and fix_renames(validation, _stage_of(validation, directory), problems):
        return validate_profile(validation, subject)
    if subject.named:
        problems += check_on_this_machine(stage)
    elif is_checkout:
        problems = [each for each in problems if each.rule != "missing-dependency"]
    obstacle = "its errors" if not readable else "the packages that are not installed" if uninstalled() else ""
    problems = with_boot(validation, stage, problems, directory / MANIFEST, obstacle)
    if stage.layout.profile == directory:
        return problems
    return list(at_real_files(problems, stage, stage.layout.profile, directory / MANIFEST))


def _stage_of(validation: Validation, profile: Path) -> Stage:
    """Stage the profile's home, or else an empty one with a link to the profile."""
    if profile.parent.name == "profiles":
        return validation.stage(Layout(profile.parents[1], profile.name))
    stage = validation.empty_home()
    stage.mkdir(stage.layout.profile.parent)
    stage.symlink(stage.layout.profile, str(profile))
    return stage


def _is_checkout(stage: Stage, directory: Path, named: bool) -> bool:
    """Whether this is a profile as a repository keeps it: nothing is installed, and no harness has run in it."""
    has_run = named and any(stage.exists(path) for path in (stage.layout.home / "storages", stage.layout.state))
    return not (directory / "node_modules").exists() and not has_run
