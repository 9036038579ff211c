"""Checks a package as its author has it, before it is published."""

import os
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from dshplay.errors import Position, Problem, collected
from dshplay.harness import packages, versions
from dshplay.harness.composition import Tree
from dshplay.harness.layout import MANIFEST
from dshplay.harness.packages import HARNESS_SCOPE
from dshplay.harness.rulebook import lenient
from dshplay.lint.booting import with_boot
from dshplay.lint.discovery import Subject
from dshplay.lint.fixing import check_and_fix
from dshplay.lint.validation import Validation, at_real_files
from dshplay.profile.checks.conflicts import check_conflicts
from dshplay.profile.checks.core import check_core_ids, core_ids
from dshplay.profile.checks.home import check_home
from dshplay.profile.checks.package_code import check_code, mention
from dshplay.profile.checks.patches import check_patch_file
from dshplay.profile.checks.plugins import MOVE_TO_PEERS
from dshplay.profile.checks.tree import SourceMap, check_tree, is_enabled
from dshplay.profile.profile import package_layers
from dshplay.profile.stage import Stage

_WEB = ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-web-app"]


def validate_plugin(validation: Validation, subject: Subject) -> Iterator[Problem]:
    """For a package that has a `dsh` section, and is no bundle."""
    place = mention(validation.empty_home(), subject.path.absolute() / MANIFEST, "dsh")
    message = "this package declares no dsh.bundle, so installing it activates nothing"
    fix = "give it a `dsh.bundle.patch` that inserts its row; or its users must insert the row themselves"
    yield lenient(Problem(message, fix, place, "not-a-bundle"))


def validate_bundle(validation: Validation, subject: Subject) -> Iterator[Problem]:
    directory, stage = subject.path.absolute(), validation.empty_home()
    with_harness = validation.settings.wants_harness
    problems, readable = check_and_fix(validation, stage, lambda: _by_itself(stage, directory, with_harness))
    yield from problems
    if readable and with_harness:
        yield from _in_stock_profile(validation, directory)


def _by_itself(stage: Stage, directory: Path, with_harness: bool) -> list[Problem]:
    problems: list[Problem] = []
    with collected(problems, Position(str(directory / MANIFEST))):
        manifest = stage.load(directory / MANIFEST)
        name = str(manifest.get("name"))
        for file in packages.patch_files(manifest) or ():
            with collected(problems):
                problems += check_patch_file(document) if (document := stage.document(directory / file)) else ()
        problems += _unpublished(stage, directory)
        tree = Tree(package_layers(stage, directory, name))
        places = SourceMap(stage.document, Position(str(directory / MANIFEST)))
        if not with_harness:
            problems += check_tree(tree, places, complete=False)
            problems += check_conflicts(None, tree, places)
            # It may be meant for a profile without these bundles.
            problems += map(lenient, check_core_ids(tree, places, _WEB))
            # Most of the harness's packages are named after their row.
            problems += _own_copies(stage, directory, {f"{HARNESS_SCOPE}dsh-{each}" for each in core_ids(_WEB)[0]})
            for row in filter(is_enabled, tree.rows_with_presets()):
                if packages.package_of(str(row.name)) == name:
                    problems += check_code(stage, directory, "." + row.name.removeprefix(name), built=False)
    return problems


def _in_stock_profile(validation: Validation, directory: Path) -> Iterator[Problem]:
    stock = validation.stock_home()
    manifest, release = stock.load(directory / MANIFEST), stock.harness.release
    name = manifest.get("name", directory.name)
    stock_rows = {str(row.name) for row in stock.profile.tree().rows_with_presets() if is_enabled(row)}
    yield from _own_copies(stock, directory, stock_rows, release.version)
    link = stock.layout.node_modules / name
    stock.mkdir(link.parent)
    stock.symlink(link, str(directory))
    stock.profile.set_dependency(name, f"link:{directory}")
    stock.profile.set_bundles([*stock.profile.bundles(), name])
    # A checkout has no node_modules, and pnpm links a `workspace:` sibling only when it installs.
    needed = packages.section(manifest, "dependencies").keys() - release.packages
    declared = {*needed, *packages.section(manifest, "peerDependencies")} - release.packages
    uninstalled = {each for each in declared if not stock.profile.package_directory(each, start=directory)}
    found = check_home(stock, uninstalled)
    named = {packages.package_of(str(row.name)) for row in stock.profile.tree().rows_with_presets()}
    for package in sorted(uninstalled & named):
        place = mention(stock, directory / MANIFEST, package)
        found.append(Problem(f"{package} was not checked, since it is not installed", "install it", place, "unchecked"))
    is_whole = not uninstalled & {*needed, *named} and not any(each.rule == "unchecked" for each in found)
    obstacle = "" if is_whole else "what is not installed or built"
    found = with_boot(validation, stock, found, directory / MANIFEST, obstacle)
    yield from at_real_files(found, stock, link, directory / MANIFEST)


def _own_copies(stage: Stage, directory: Path, core: set[str], version: str | None = None) -> Iterator[Problem]:
    """Find dependencies that would displace one of the `core` packages. With another version, that surely breaks."""
    for package, wanted in packages.section(stage.load(directory / MANIFEST), "dependencies").items():
        if package in core and package.startswith(f"{HARNESS_SCOPE}dsh-"):
            message = f"an install brings its own copy of {package}, which displaces the harness's"
            problem = Problem(message, MOVE_TO_PEERS, mention(stage, directory / MANIFEST, package), "shadowed-package")
            is_other = version and ":" not in str(wanted) and not versions.satisfies(version, str(wanted))
            yield lenient(problem, not is_other)


def _unpublished(stage: Stage, directory: Path) -> Iterator[Problem]:
    manifest = stage.load(directory / MANIFEST)
    published = manifest.get("files")
    if not isinstance(published, list):
        return
    patterns = [os.path.normpath(str(each)).lstrip("/") for each in published]
    forms = [form for each in patterns for form in (each, f"{each}/*", each.replace("**/", ""))]
    # Braces in a pattern are more than fnmatch knows.
    if "." in patterns or any("{" in each for each in patterns):
        return
    forms.append(os.path.normpath(str(manifest.get("main"))))  # npm always publishes that
    code = filter(None, (packages.exported_file(manifest, subpath) for subpath in (".", "./client")))
    needed = dict.fromkeys(map(os.path.normpath, packages.patch_files(manifest) or ()), "bundle-patch-missing")
    needed |= dict.fromkeys(map(os.path.normpath, code), "missing-main")
    for file, rule in needed.items():
        if not any(fnmatch(file, each) for each in forms):
            place = mention(stage, directory / MANIFEST, "files")
            yield Problem(f"{file} would be left out of the published package", "add it to `files`", place, rule)
