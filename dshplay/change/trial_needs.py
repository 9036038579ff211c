"""What a change holds that calls for a trial boot, even where no running harness has to reload or restart."""

from __future__ import annotations

from contextlib import suppress

from dshplay.change.home_views import HomeViews
from dshplay.errors import Problem
from dshplay.harness import dotenv, packages
from dshplay.profile.stage import Stage


def installs(views: HomeViews) -> bool:
    """Whether the change brings a package or a bundle into the profile, or another version of one."""
    stage = views.stage
    manifest, modules = stage.resolve(views.layout.manifest), stage.resolve(views.layout.node_modules)
    written = {write.path: write for write in stage.writes if write.path in (manifest, modules)}
    release = views.staged.harness.find() if written else None
    if not (release and views.staged.profile.exists()):
        return False
    stock = {(name, "") for name in release.template_bundles()}
    before, now = _listed(views.untouched) - stock, _listed(views.staged) - stock
    is_update = now and now == before and modules in written and written[modules].after.prepared
    return bool(now - before or is_update)


def _listed(stage: Stage) -> set[tuple[str, str]]:
    with suppress(Problem):  # the change may be the repair of this very manifest
        dependencies = {(name, str(spec)) for name, spec in stage.profile.dependencies().items()}
        return dependencies | {(name, "") for name in stage.profile.bundles()}
    return set()


def is_customised(views: HomeViews) -> bool:
    """Whether the profile holds anything but the release's own bundles.

    If not, a live check of its start finds all that a trial would, and the trial is spared.
    """
    staged = views.staged
    if not (staged.harness.find() and staged.profile.exists()):
        return False
    has_patches = any(layer.path and layer.patches for layer in staged.profile.tree().layers)
    return has_patches or any(staged.exists(views.layout.home / name) for name in ("settings.yaml", ".agent-presets"))


def removes_key(views: HomeViews) -> bool:
    """Whether the change takes away a name under which the model's key may be found."""
    stage, layout = views.stage, views.layout
    holders = {stage.resolve(path) for path in (layout.credentials, layout.env, layout.service)}
    if not any(write.path in holders for write in stage.writes):
        return False
    return bool(_key_names(views.untouched) - _key_names(views.staged))


def _key_names(stage: Stage) -> set[str]:
    values: dict[str, object] = {}
    with suppress(Problem):
        values |= packages.section(stage.load(stage.layout.credentials, private=True), "refs")
    values |= dotenv.values((stage.read(stage.layout.env) or b"").decode(errors="replace"))
    if service := stage.service():
        values |= {**service.inherited, **service.env}
    return {name for name, value in values.items() if value}
