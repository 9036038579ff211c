"""Which releases of the harness and of its bundles a home has."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dshplay.errors import Problem
from dshplay.harness import packages
from dshplay.harness.layout import MANIFEST, Layout
from dshplay.profile.hand_started import launcher_of
from dshplay.profile.stage import Stage
from dshplay.protocol.service_spec import ServiceSpec
from dshplay.service import ownership
from dshplay.service.running_harnesses import profile_of, running_harnesses
from dshplay.stage.context import RunContext


class Versions(NamedTuple):
    harness: str | None
    bundles: dict[str, str | None]  # those that are listed and not built in; None for one that is not installed


def _stage_of_what_runs(layout: Layout, service: ServiceSpec | None) -> Stage:
    if service:
        profile, executable = service.profile, Path(service.executable) if service.executable else None
    elif running := running_harnesses(layout):
        profile, executable = profile_of(running[0]), launcher_of(running[0])
    else:
        profile, executable = layout.profile_name, None
    return Stage(Layout(layout.home, profile), RunContext(dsh_bin=executable))


def _bundle_version(stage: Stage, name: str) -> str | None:
    with suppress(Problem):
        if directory := stage.profile.package_directory(name):
            return str(packages.field(stage.load(directory / MANIFEST), "version") or "unknown")
    return None


def installed_versions(layout: Layout, service: ServiceSpec | None) -> Versions:
    """Tell as much as can be read: a broken home needs its status most."""
    release, bundles = None, {}
    with suppress(Problem, OSError):
        stage = _stage_of_what_runs(layout, service)
        # A harness that is new to the store is run to ask it, which must not happen with another user's rights.
        with suppress(Problem):
            release = None if ownership.other_owner(layout) else stage.harness.find()
        for name in stage.profile.bundles():
            is_built_in = name in release.bundles if release else name not in stage.profile.dependencies()
            if not is_built_in:
                bundles[name] = _bundle_version(stage, name)
    return Versions(release.version if release else None, bundles)
