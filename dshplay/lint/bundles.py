"""A bundle package, as its author has it before publishing."""

from __future__ import annotations

import os
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from dshplay.errors import Position, Problem, collected
from dshplay.harness import packages
from dshplay.harness.composition import Tree
from dshplay.harness.layout import MANIFEST
from dshplay.harness.rulebook import lenient
from dshplay.profile.checks.conflicts import check_conflicts
from dshplay.profile.checks.core import check_core_ids
from dshplay.profile.checks.patches import check_patch_file
from dshplay.profile.checks.tree import SourceMap, check_tree
from dshplay.profile.profile import package_layers
from dshplay.profile.stage import Stage

_WEB = ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-web-app"]


def check_bundle(stage: Stage, directory: Path, with_harness: bool) -> list[Problem]:
    problems: list[Problem] = []
    with collected(problems, Position(str(directory / MANIFEST))):
        manifest = stage.load(directory / MANIFEST)
        for file in packages.patch_files(manifest) or ():
            with collected(problems):
                problems += check_patch_file(document) if (document := stage.document(directory / file)) else ()
        problems += _unpublished(stage, directory)
        tree = Tree(package_layers(stage, directory, str(manifest.get("name"))))
        places = SourceMap(stage.document, Position(str(directory / MANIFEST)))
        if not with_harness:
            problems += check_tree(tree, places, complete=False)
            problems += check_conflicts(None, tree, places)
            # It may be meant for a profile without these bundles.
            problems += map(lenient, check_core_ids(tree, places, _WEB))
    return problems


def _unpublished(stage: Stage, directory: Path) -> Iterator[Problem]:
    manifest, source = stage.load(directory / MANIFEST), stage.source(directory / MANIFEST)
    published = manifest.get("files")
    if not isinstance(published, list) or source is None:
        return
    patterns = [os.path.normpath(str(each)).lstrip("/") for each in published]
    for file in map(os.path.normpath, packages.patch_files(manifest) or ()):
        if (
            not any(fnmatch(file, form) for each in patterns for form in (each, f"{each}/*", each.replace("**/", "")))
            and "." not in patterns
        ):
            place = source.position(source.text.index('"files"'))
            yield Problem(
                f"{file} would be left out of the published package", "add it to `files`", place, "bundle-patch-missing"
            )
