"""Stages what a 0.1 home keeps in `settings.yaml` and `.agent-presets` as the rows that a later harness reads."""

from collections.abc import Iterator
from typing import Any

from dshplay.errors import Problem
from dshplay.harness import packages, rows, team_rows
from dshplay.harness.composition import PRESET_PLUGIN, is_file_name, walk_entries
from dshplay.harness.syntax.merge import ABSENT
from dshplay.profile.old_settings import section_names
from dshplay.profile.presets import Presets
from dshplay.profile.row_edits import RowSpec
from dshplay.profile.stage import Stage

PRESETS = ".agent-presets"


def stage_as_rows(stage: Stage, settings: dict[str, Any]) -> Iterator[str]:
    """Yields what could not be carried over, and why."""
    has_presets = stage.profile.tree().find(team_rows.PRESET_REGISTRY_ROW)
    for name in stage.listdir(stage.layout.home / PRESETS) if has_presets else ():
        if name not in Presets(stage).rows() and stage.stat(stage.layout.home / PRESETS / name).kind == "directory":
            yield from _preset(stage, name)
    row_for = {name: row for row in stage.profile.tree().rows() for name in section_names(row.id)}
    for name, section in settings.items():
        try:
            if name == "agent-presets" and has_presets and (default := packages.field(section, "default")):
                Presets(stage).make_default(default)
            elif name in row_for and isinstance(section, dict):
                stage.rows().present(RowSpec(row_for[name].id, {"config": section}))
            else:
                raise Problem("it has no row for that")
        except Problem as problem:
            yield f"'{name}' of settings.yaml is left out of the profile {stage.layout.profile_name}: {problem.message}"


def _preset(stage: Stage, name: str) -> Iterator[str]:
    folder = stage.layout.home / PRESETS / name
    try:
        entries, about = stage.load(folder / "agent.cordis.yml"), stage.load(folder / "preset.yml")
        if not isinstance(entries, list):
            raise Problem("its agent.cordis.yml is no list of rows")
    except Problem as problem:
        yield f"the preset {name} is left out: {problem.message}"
        return
    for entry in list(walk_entries(entries)):
        if why := _cannot_load(stage, entry.get("name")):
            entries = _without(entries, entry.get("id"))
            yield f"the row {entry.get('id')} of the preset {name} is left out, since {why}"
    shown = {key: value for key in ("name", "description", "order") if (value := packages.field(about, key))}
    config = {"id": name, **shown, "plugins": entries}
    stage.rows().present(RowSpec(f"preset-{name}", {"config": config}, plugin=PRESET_PLUGIN))


def _without(entries: Any, row_id: Any) -> Any:
    return rows.swap(entries, next(each for each in walk_entries(entries) if each.get("id") == row_id), ABSENT)


def _cannot_load(stage: Stage, plugin: Any) -> str | None:
    """One such row would make the whole preset unusable."""
    if is_file_name(plugin) and str(plugin).startswith("."):
        return "it is a script beside the preset; insert it with dsh_row and `preset`"
    package = packages.package_of(str(plugin))
    if package and package not in stage.harness.release.packages and package not in stage.profile.dependencies():
        return f"this harness has no {package}"
    return None
