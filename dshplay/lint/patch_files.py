"""Checks a patch file that is in no profile."""

from collections.abc import Iterator
from pathlib import Path

from dshplay.errors import Position, Problem
from dshplay.harness.composition import Layer, Tree
from dshplay.harness.patchfile import fatal_shapes
from dshplay.harness.rulebook import lenient
from dshplay.lint.booting import with_boot
from dshplay.lint.discovery import Subject
from dshplay.lint.fixing import check_and_fix, fix_renames
from dshplay.lint.validation import Validation, at_real_files
from dshplay.profile.checks.conflicts import check_conflicts
from dshplay.profile.checks.home import check_home
from dshplay.profile.checks.patches import check_patch_file
from dshplay.profile.checks.tree import SourceMap, check_tree
from dshplay.profile.stage import Stage


def validate_patch_file(validation: Validation, subject: Subject) -> Iterator[Problem]:
    path, stage = subject.path.absolute(), validation.empty_home()
    problems, readable = check_and_fix(validation, stage, lambda: _by_itself(stage, path))
    if not readable or not validation.settings.wants_harness:
        yield from problems
        return
    stock = validation.stock_home()
    stock.symlink(stock.layout.patch, str(path))
    found = check_home(stock)
    if fix_renames(validation, stock, found):
        yield from validate_patch_file(validation, subject)
        return
    yield from problems
    # The file may be meant for a profile with other bundles.
    found = with_boot(validation, stock, [*map(lenient, found)], path)
    yield from at_real_files(found, stock, stock.layout.patch, path)


def _by_itself(stage: Stage, path: Path) -> list[Problem]:
    document = stage.document(path)
    if document is None:
        raise Problem(f"cannot read {path}", "check the path", rule="unreadable-file")
    problems = list(check_patch_file(document))
    if not any(fatal_shapes(document)):
        tree = Tree([Layer("profile", str(path), path, document.value)])
        places = SourceMap(lambda _: document, Position(str(path)))
        problems += [*check_tree(tree, places, complete=False), *check_conflicts(None, tree, places)]
    return problems
