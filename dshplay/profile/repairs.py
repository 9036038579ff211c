"""Putting a release's repairs into a profile, and taking another release's out."""

from __future__ import annotations

import json
import os
from collections.abc import Collection
from pathlib import Path

from dshplay.harness import packages
from dshplay.harness.defects import DEFECTS
from dshplay.harness.layout import MANIFEST, REPAIR_SPEC, Layout
from dshplay.profile.profile import Profile
from dshplay.profile.stage import Stage
from dshplay.store.release import Release
from dshplay.system.native import WINDOWS

# pnpm clears out packages that the manifest does not name, so `dsh plugin` would undo a bare copy.
_SECTION = "optionalDependencies"


def _replacements(release: Release) -> dict[str, dict[Path, bytes]]:
    defects = DEFECTS.get(release.version) if release.packaged else None
    if defects is None:
        return {}
    found = {}
    for name in defects.extract:
        root = release.directory / "packages" / name
        found[name] = {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}
    for name in defects.silence:
        manifest = {"name": name, "version": release.version, "type": "module", "main": "index.js"}
        found[name] = {Path(MANIFEST): json.dumps(manifest).encode(), Path("index.js"): b"export function apply() {}\n"}
    return found


def _holds(stage: Stage, directory: Path, files: dict[Path, bytes]) -> bool:
    return all(stage.read(directory / relative) == content for relative, content in files.items())


def _write(stage: Stage, directory: Path, files: dict[Path, bytes]) -> None:
    for relative, content in files.items():
        stage.mkdir((directory / relative).parent, 0o700, shown=False)
        stage.write(directory / relative, content, shown=False)


def _is_booted_by_desktop(stage: Stage, layout: Layout) -> bool:
    """Whether the application boots this profile, with a harness that the wheel's packages need not fit."""
    service = stage.service()
    if layout.is_desktop or (service and service.is_desktop and service.profile == layout.profile_name):
        return True
    claimed = (claim.details.get("manager") for claim in stage.context.claims if claim.kind == "service")
    return layout.profile_name == stage.layout.profile_name and "desktop" in claimed


def remove_all_but(stage: Stage, profile: Profile, version: str | None, wanted: Collection[str]) -> None:
    """Take out every repair but those of the `wanted` packages for one release."""
    root = profile.layout.profile_state / "repairs"
    for name, spec in packages.section(profile.manifest(), _SECTION).items():
        if str(spec).startswith(REPAIR_SPEC) and name not in wanted:
            profile.set_dependency(name, None, _SECTION, shown=False)
            stage.remove(profile.layout.node_modules / name, shown=False)
    for each in stage.listdir(root):
        if each != version or not wanted:
            stage.remove(root / each, shown=False)


def repair(stage: Stage, profile: Profile) -> None:
    """Make up for the defects of an official wheel."""
    layout, release = profile.layout, stage.harness.release
    if _is_booted_by_desktop(stage, layout):
        return
    root = layout.profile_state / "repairs"
    wanted = {name: files for name, files in _replacements(release).items() if name not in profile.dependencies()}
    writes = len(stage.writes)
    remove_all_but(stage, profile, release.version, wanted)
    for name, files in wanted.items():
        copy, link = root / release.version / name, layout.node_modules / name
        _write(stage, copy, files)
        stage.mkdir(link.parent, shown=False)
        if not WINDOWS:
            stage.symlink(link, os.path.relpath(copy, link.parent), shown=False)
        elif not _holds(stage, link, files):  # a relative link would need a privilege
            stage.remove(link, shown=False)
            _write(stage, link, files)
        profile.set_dependency(name, f"{REPAIR_SPEC}{release.version}/{name}", _SECTION, shown=False)
    if len(stage.writes) > writes:
        stage.note(f"repair the profile {layout.profile_name} for the {release.version} wheel")
