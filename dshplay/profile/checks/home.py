"""Runs every check of a profile, and of the files that a home's profiles share, as a stage has them."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from dshplay.errors import Position, Problem, collected
from dshplay.harness import credentials, dotenv, packages, workspace
from dshplay.harness.composition import Layer, Tree
from dshplay.harness.packages import HARNESS_SCOPE
from dshplay.harness.rulebook import lenient
from dshplay.profile.checks.config_keys import check_config_keys
from dshplay.profile.checks.conflicts import check_conflicts
from dshplay.profile.checks.core import check_core_ids
from dshplay.profile.checks.old_layouts import check_old_presets, check_old_settings
from dshplay.profile.checks.package_code import mention
from dshplay.profile.checks.patches import check_patch_file
from dshplay.profile.checks.plugins import check_plugin, check_shadowing
from dshplay.profile.checks.references import References, check_empty_default_model
from dshplay.profile.checks.skills import check_skills
from dshplay.profile.checks.tree import SourceMap, check_tree
from dshplay.profile.profile import USER_LAYERS
from dshplay.profile.renaming import check_renames
from dshplay.profile.stage import Stage
from dshplay.system.native import WINDOWS


def check_home(stage: Stage, uninstalled: Collection[str] = ()) -> list[Problem]:
    """`uninstalled` are the packages that are expected to be missing, as in a checkout."""
    problems: list[Problem] = []
    for check in (_env, _credentials, _workspace):
        with collected(problems):
            problems += check(stage)
    with collected(problems):
        problems += check_skills(stage, stage.layout.skills)
    for path in (stage.layout.patch, stage.layout.home_patch):
        with collected(problems):
            problems += check_patch_file(document) if (document := stage.document(path)) else ()
    with collected(problems, Position(str(stage.layout.manifest))):
        if stage.profile.exists():
            _profile(stage, problems, uninstalled)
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
            release = stage.harness.find()
            if not release or each.name not in release.allowed_in_env:
                fix = "set it in `env` of dsh_service"
                yield Problem(f"{each.name} in .env stops the boot", fix, place, "env-name")


def _credentials(stage: Stage) -> Iterator[Problem]:
    path = stage.layout.credentials
    if stage.stat(path).mode & 0o077:
        # The harness does not look at a file's access list, so there it boots.
        fix = "apply a dsh_credential task" if WINDOWS else f"chmod 600 {path}"
        yield lenient(Problem("others can read the credentials", fix, Position(str(path)), "credentials-mode"), WINDOWS)
    if document := stage.document(path, private=True):
        yield from credentials.faults(document)


def _workspace(stage: Stage) -> Iterator[Problem]:
    try:
        document = stage.document(stage.layout.workspace)
    except Problem as problem:
        if problem.rule != "unknown-tag":  # pnpm has its own set of tags
            yield Problem(problem.message, problem.fix, problem.position, "bad-workspace")
        return
    yield from workspace.faults(document) if document else ()


def _profile(stage: Stage, problems: list[Problem], uninstalled: Collection[str]) -> None:
    profile, release = stage.profile, stage.harness.find()
    layers, unseen = _bundle_layers(stage, problems, uninstalled)
    for kind in USER_LAYERS:
        with collected([]):  # already reported
            layers.append(profile.user_layer(kind))
    tree = Tree(layers, bool(release and release.patches_replaced_groups))
    places = SourceMap(stage.document, mention(stage, stage.layout.manifest, "bundles"))
    # The home's patch file serves every profile, so a row that this one lacks may be meant for another.
    shared = len(stage.profiles()) > 1
    for problem in check_tree(tree, places, complete=not unseen):
        is_home = problem.position is not None and problem.position.file == str(stage.layout.home_patch)
        problems.append(lenient(problem, shared and is_home and problem.rule == "unknown-id"))
    for row in tree.rows_with_presets():
        if packages.package_of(str(row.name)) not in uninstalled:
            with collected(problems):
                problems += check_plugin(stage, row, places)
    problems += _missing_dependencies(stage)
    problems += check_conflicts(stage, tree, places)
    problems += check_old_presets(stage, tree)
    problems += check_old_settings(stage, tree, complete=bool(release) and not unseen)
    if not release:
        problems += check_core_ids(tree, places, unseen)
        problems += check_empty_default_model(tree, places)
        return
    problems += check_renames(profile, tree, places)
    problems += check_config_keys(profile, tree, places)
    problems += check_shadowing(stage, tree)
    if not unseen:
        problems += References(profile, tree, places).check()


def _bundle_layers(
    stage: Stage, problems: list[Problem], uninstalled: Collection[str]
) -> tuple[list[Layer], list[str]]:
    """The layers of the listed bundles, and the bundles that are not at hand through no fault of the profile."""
    profile, release, manifest = stage.profile, stage.harness.find(), stage.layout.manifest
    if (source := stage.source(manifest)) and source.bom:
        message = "the manifest starts with a byte-order mark"
        problems.append(Problem(message, "save it without one", source.position(0), "manifest-bom"))
    layers: list[Layer] = []
    unseen: list[str] = []
    listed = profile.bundles()
    for index, name in enumerate(listed):
        place = mention(stage, manifest, name)
        is_in_no_harness = not release and name.startswith(HARNESS_SCOPE) and not profile.package_directory(name)
        if name in listed[:index]:
            problems.append(Problem(f"the bundle '{name}' is listed twice", "keep one", place, "duplicate-bundle"))
        elif is_in_no_harness or name in uninstalled:
            unseen.append(name)
        else:
            with collected(problems, place):
                layers += profile.bundle_layers(name)
    for layer in layers:
        if layer.path and (document := stage.document(layer.path)):
            problems += map(lenient, check_patch_file(document))
    if unseen:
        message = f"row ids, packages and versions were not checked against {', '.join(unseen)}"
        fix = "install them, and name a harness with --dsh-bin"
        problems.append(Problem(message, fix, mention(stage, manifest, unseen[0]), "unchecked"))
    return layers, unseen


def _missing_dependencies(stage: Stage) -> Iterator[Problem]:
    for name in sorted(stage.profile.dependencies().keys() - {*stage.profile.bundles()}):
        if not stage.profile.package_directory(name):
            place = mention(stage, stage.layout.manifest, name)
            message = f"the dependency '{name}' is not installed"
            yield Problem(message, "install it with dsh_bundle", place, "missing-dependency")
