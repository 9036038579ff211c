"""Checks that the plugin which each row names is installed, whole, and fit for this harness."""

from __future__ import annotations

from collections.abc import Iterator

from dshplay.errors import Problem, did_you_mean
from dshplay.harness import packages
from dshplay.harness.composition import Row, Tree
from dshplay.harness.layout import MANIFEST, REPAIR_SPEC
from dshplay.harness.packages import HARNESS_SCOPE
from dshplay.harness.rulebook import lenient
from dshplay.profile.checks.package_code import check_code, mention
from dshplay.profile.checks.tree import SourceMap, is_enabled
from dshplay.profile.plugin_code import installed_package, script_path
from dshplay.profile.stage import Stage

MOVE_TO_PEERS = "move it to `peerDependencies`, so that the harness's own copy is used"


def check_plugin(stage: Stage, row: Row, places: SourceMap) -> Iterator[Problem]:
    name, release, profile = row.name, stage.harness.find(), stage.profile
    if row.layer.path is None or not isinstance(name, str) or not is_enabled(row):
        return

    def missing(what: str, fix: str) -> Problem:
        place = places.of(row.layer, row.entry, "name")
        return Problem(f"the row '{row.id}' names {what}", fix, place, "missing-package")

    if (script := script_path(name)) and not stage.exists(script):
        yield missing(f"the file {row.entry['name']}, which is not there", "a relative path starts at this patch file")
    package = packages.package_of(name)
    if package is None or (not release and package.startswith(HARNESS_SCOPE)):
        return
    if release and package in release.packages:
        if not release.has_plugin(name) and package not in profile.dependencies():
            yield missing(f"{name}, which is no part of that package", "correct the name, or remove the row")
        return
    directory = installed_package(profile, package)
    if directory is None:
        near = release.packages if release and package.startswith(HARNESS_SCOPE) else ()
        fix = did_you_mean(package.removeprefix(HARNESS_SCOPE), (each.removeprefix(HARNESS_SCOPE) for each in near))
        yield missing(f"the package '{package}', which is not installed", f"{fix} install it with dsh_bundle".strip())
        return
    if release and (problem := profile.incompatibility(directory)):
        problem.position = places.of(row.layer, row.entry, "name")
        yield problem
    # In check mode, a package that is only staged has had no build script run.
    built = not (stage.context.check and stage.writes)
    yield from check_code(stage, directory, "." + name.removeprefix(package), built)
    unlisted = package in profile.dependencies() and package not in profile.bundles()
    if row.layer.kind != "bundle" and unlisted and packages.patch_files(stage.load(directory / MANIFEST)):
        message = (
            f"'{package}' is a bundle, but is inserted by hand; on 0.1.5 the next install lists it and doubles this row"
        )
        fix = "list it in dsh.profile.bundles and remove this insert"
        yield Problem(message, fix, places.of(row.layer, row.entry), "unlisted-bundle")


def check_shadowing(stage: Stage, tree: Tree) -> Iterator[Problem]:
    """pnpm puts a bundle's dependencies in the profile's node_modules, which the harness prefers to its own."""
    profile, release = stage.profile, stage.harness.release
    repairs = packages.section(profile.manifest(), "optionalDependencies")
    intended = {*profile.dependencies(), *(name for name in repairs if str(repairs[name]).startswith(REPAIR_SPEC))}
    stock_rows = (row for row in tree.rows_with_presets() if row.layer.path is None and is_enabled(row))
    displaced = {packages.package_of(str(row.name)): row.id for row in stock_rows}
    for name in stage.listdir(stage.layout.node_modules / HARNESS_SCOPE):
        package = HARNESS_SCOPE + name
        if package in intended or package not in displaced or package not in release.packages:
            continue
        version = packages.field(stage.load(stage.layout.node_modules / package / MANIFEST), "version")
        if version is None:
            continue
        owners = (stage.layout.node_modules / each / MANIFEST for each in profile.dependencies())
        owner = next((each for each in owners if package in packages.section(stage.load(each), "dependencies")), None)
        message = (
            f"{stage.load(owner).get('name') if owner else 'a dependency'} brings its own {package} {version}, "
            f"which displaces the harness's in the row '{displaced[package]}'"
        )
        place = mention(stage, owner or stage.layout.manifest, package)
        # A copy of the harness's own version may work, and libraries such as cordis have their own numbers.
        may_work = version == release.version or not name.startswith("dsh-")
        yield lenient(Problem(message, f"its author should {MOVE_TO_PEERS}", place, "shadowed-package"), may_work)
