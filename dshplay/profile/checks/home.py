"""Checking a profile and the home's own files, through a stage."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from dshplay.errors import Position, Problem, collected
from dshplay.harness import credentials, dotenv, packages
from dshplay.harness.composition import Layer, Row, Tree
from dshplay.harness.layout import MANIFEST
from dshplay.harness.rulebook import lenient
from dshplay.profile.checks.conflicts import check_conflicts
from dshplay.profile.checks.patches import check_patch_file
from dshplay.profile.checks.tree import SourceMap, check_tree, is_enabled
from dshplay.profile.profile import USER_LAYERS
from dshplay.profile.stage import Stage
from dshplay.system.native import WINDOWS

_BUILT_IN = "@deepseek-ai/"


def check_home(stage: Stage, installed: bool = True) -> list[Problem]:
    """The profile of `stage`, and the files that every profile shares.

    A home that is kept in a repository is not `installed`: its dependencies are expected to be missing.
    """
    problems: list[Problem] = []
    with collected(problems):
        problems += _env(stage)
    with collected(problems):
        problems += _credentials(stage)
    for path in (stage.layout.patch, stage.layout.home_patch):
        with collected(problems):
            problems += check_patch_file(document) if (document := stage.document(path)) else ()
    with collected(problems, Position(str(stage.layout.manifest))):
        if stage.profile.exists():
            _profile(stage, problems, set() if installed else set(stage.profile.dependencies()))
    return problems


def _env(stage: Stage) -> Iterator[Problem]:
    source = stage.source(stage.layout.env, private=True)
    if source is None:
        return
    if source.newline == "\r":
        yield Problem(
            "the lines end in a bare CR, so they are read as one", "save it with LF", source.position(0), "encoding"
        )
    for each in dotenv.assignments(source.text):
        place = source.position(each.match.start("name"))
        if source.bom and not each.match.start():
            yield Problem(
                f"a byte-order mark becomes part of the name {each.name}", "save it without one", place, "encoding"
            )
        elif dotenv.stops_boot(each.name):
            yield Problem(f"{each.name} in .env stops the boot", "set it in `env` of dsh_service", place, "env-name")


def _credentials(stage: Stage) -> Iterator[Problem]:
    path = stage.layout.credentials
    if stage.stat(path).mode & 0o077:
        # The harness does not look at a file's access list, so there it boots.
        fix = "apply a dsh_credential task" if WINDOWS else f"chmod 600 {path}"
        yield lenient(Problem("others can read the credentials", fix, Position(str(path)), "credentials-mode"), WINDOWS)
    if document := stage.document(path, private=True):
        yield from credentials.faults(document)


def _mention(stage: Stage, name: str) -> Position:
    source = stage.source(stage.layout.manifest)
    return source.position(max(0, source.text.rfind(f'"{name}"'))) if source else Position(str(stage.layout.manifest))


def _profile(stage: Stage, problems: list[Problem], awaited: set[str]) -> None:
    profile, release = stage.profile, stage.harness.find()
    if (source := stage.source(stage.layout.manifest)) and source.bom:
        problems.append(
            Problem(
                "the manifest starts with a byte-order mark", "save it without one", source.position(0), "manifest-bom"
            )
        )
    layers: list[Layer] = []
    unread: list[str] = []
    listed = profile.bundles()
    for index, name in enumerate(listed):
        if name in listed[:index]:
            problems.append(
                Problem(f"the bundle '{name}' is listed twice", "keep one", _mention(stage, name), "duplicate-bundle")
            )
            continue
        unread.append(name)
        if name not in awaited and (release or not name.startswith(_BUILT_IN) or profile.package_directory(name)):
            with collected(problems, _mention(stage, name)):
                layers += profile.bundle_layers(name)
                unread.pop()
    for layer in layers:
        if layer.path and (document := stage.document(layer.path)):
            problems += map(lenient, check_patch_file(document))
    if unseen := [name for name in unread if name in awaited or (name.startswith(_BUILT_IN) and not release)]:
        message = f"row ids, packages and versions were not checked against {', '.join(unseen)}"
        problems.append(
            Problem(message, "install them, and name a harness with --dsh-bin", _mention(stage, unseen[0]), "unchecked")
        )
    for kind in USER_LAYERS:
        with collected([]):  # already reported
            layers.append(profile.user_layer(kind))
    tree = Tree(layers)
    places = SourceMap(stage.document, _mention(stage, "bundles"))
    # The home's patch file serves every profile, so a row that this one lacks may be meant for another.
    shared = len(stage.profiles()) > 1
    for problem in check_tree(tree, places, complete=not unseen):
        is_home = problem.position is not None and problem.position.file == str(stage.layout.home_patch)
        problems.append(lenient(problem, shared and is_home and problem.rule == "unknown-id"))
    if unseen and not release:
        from dshplay.profile.checks.core import check_core_ids

        problems += check_core_ids(tree, places, unseen)
    for row in tree.rows():
        with collected(problems):
            problems += () if packages.package_of(str(row.name)) in awaited else _plugin(stage, row, places)
    for name in profile.dependencies().keys() - {*listed, *awaited}:
        if not profile.package_directory(name):
            problems.append(
                Problem(
                    f"the dependency '{name}' is not installed",
                    "install it with dsh_bundle",
                    _mention(stage, name),
                    "missing-dependency",
                )
            )
    problems += check_conflicts(stage, tree, places)


def _plugin(stage: Stage, row: Row, places: SourceMap) -> Iterator[Problem]:
    name, release = row.name, stage.harness.find()
    if row.layer.path is None or not isinstance(name, str) or not is_enabled(row):
        return
    if name.startswith("file:"):
        path = Path(unquote(urlsplit(name).path).removeprefix("/" * WINDOWS))
        if not stage.exists(path):
            message = f"the row '{row.id}' names the file {row.entry['name']}, which is not there"
            fix = "a relative path starts at this patch file"
            yield Problem(message, fix, places.of(row.layer, row.entry, "name"), "missing-package")
        return
    package = packages.package_of(name)
    if package is None or (package in release.packages if release else package.startswith(_BUILT_IN)):
        return
    directory = stage.profile.package_directory(package) or _dependency_of_bundle(stage, package)
    if directory is None:
        message = f"the row '{row.id}' names the package '{package}', which is not installed"
        yield Problem(message, "install it with dsh_bundle", places.of(row.layer, row.entry, "name"), "missing-package")
        return
    if release and (problem := stage.profile.incompatibility(directory)):
        problem.position = places.of(row.layer, row.entry, "name")
        yield problem
    unlisted = package in stage.profile.dependencies() and package not in stage.profile.bundles()
    if row.layer.kind != "bundle" and unlisted and packages.patch_files(stage.load(directory / MANIFEST)):
        message = (
            f"'{package}' is a bundle, but is inserted by hand; on 0.1.5 the next install lists it and doubles this row"
        )
        yield Problem(
            message,
            "list it in dsh.profile.bundles and remove this insert",
            places.of(row.layer, row.entry),
            "unlisted-bundle",
        )


def _dependency_of_bundle(stage: Stage, package: str) -> Path | None:
    """The harness also offers a row what the listed bundles depend on, wherever that is installed."""
    for bundle in stage.profile.bundles():
        directory = stage.profile.package_directory(bundle)
        if directory and (found := stage.profile.package_directory(package, start=directory)):
            return found
    return None
