"""Creating a profile as the harness would."""

from __future__ import annotations

from dshplay.errors import Problem, did_you_mean
from dshplay.profile.repairs import repair
from dshplay.profile.stage import Stage
from dshplay.system import disk


def ensure_profile(stage: Stage, template: str | None = None) -> None:
    """Create the stage's profile from a shipped template, its own name by default, if it is missing."""
    if stage.profile.exists():
        return
    layout, release = stage.layout, stage.harness.release
    name = layout.profile_name
    if (template or name) not in release.templates():
        known = ", ".join(release.templates())
        if template:
            fix = did_you_mean(template, release.templates(), f"use one of {known}")
            raise Problem(f"the harness has no template '{template}'", fix)
        raise Problem(f"the profile '{name}' does not exist", f"create it with dsh_profile and a `template`: {known}")
    stage.mkdir(layout.profile, 0o700, shown=False)
    for file, content in release.template(template or name).items():
        if not stage.exists(layout.profile / file):
            stage.write(layout.profile / file, content, disk.PRIVATE, shown=False)
    stage.profile.update_manifest({"name": f"dsh-profile-{name}"}, shown=False)
    stage.note(f"create the profile {name} from the template {template or name}")
    if stage.harness.pinned():
        repair(stage, stage.profile)
