"""Putting a release's repairs into a profile, and taking another release's out."""

from __future__ import annotations

import json
import os
from pathlib import Path

from dshplay.harness import packages
from dshplay.harness.defects import DEFECTS
from dshplay.harness.layout import MANIFEST, OURS
from dshplay.host.profile import Profile
from dshplay.host.release import Release

# pnpm clears out packages that the manifest does not name, so `dsh plugin` would undo a bare copy.
_SECTION = "optionalDependencies"
_SPEC = f"link:{OURS}/repairs/"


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


def repair(profile: Profile) -> None:
    stage, layout, release = profile.stage, profile.layout, profile.stage.release
    root = layout.profile_state / "repairs"
    wanted = {name: files for name, files in _replacements(release).items() if name not in profile.dependencies()}
    writes = len(stage.writes)
    for name, spec in packages.section(profile.manifest(), _SECTION).items():
        if str(spec).startswith(_SPEC) and name not in wanted:
            profile.set_dependency(name, None, _SECTION, shown=False)
            stage.remove(layout.node_modules / name, shown=False)
    for version in stage.listdir(root):
        if version != release.version or not wanted:
            stage.remove(root / version, shown=False)
    for name, files in wanted.items():
        copy, link = root / release.version / name, layout.node_modules / name
        for relative, content in files.items():
            stage.mkdir((copy / relative).parent, 0o700, shown=False)
            stage.write(copy / relative, content, shown=False)
        stage.mkdir(link.parent, shown=False)
        stage.symlink(link, os.path.relpath(copy, link.parent), shown=False)
        profile.set_dependency(name, f"{_SPEC}{release.version}/{name}", _SECTION, shown=False)
    if len(stage.writes) > writes:
        stage.note(f"repair the profile {layout.profile_name} for the {release.version} wheel")
