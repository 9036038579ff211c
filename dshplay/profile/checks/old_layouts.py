"""Reports the files of a 0.1 home that a later release ignores, or imports over the profile."""

from __future__ import annotations

from collections.abc import Iterator

from dshplay.errors import Position, Problem
from dshplay.harness.composition import PRESET_PLUGIN, Tree
from dshplay.profile.old_settings import section_names
from dshplay.profile.stage import Stage

_READS_PRESET_FOLDERS = "@deepseek-ai/dsh-agent-presets"


def _subject(stage: Stage) -> str:
    release = stage.harness.find()
    return f"the harness {release.version}" if release else "a harness after 0.1.5"


def check_old_presets(stage: Stage, tree: Tree) -> Iterator[Problem]:
    release, folders = stage.harness.find(), stage.layout.home / ".agent-presets"
    if release and _READS_PRESET_FOLDERS in release.packages:
        return
    rewritten = [row.preset_names()[0] for row in tree.rows() if row.preset_entries() is not None]
    for name in stage.listdir(folders):
        if name not in rewritten and stage.stat(folders / name).kind == "directory":
            message = f"{_subject(stage)} does not read .agent-presets, so it has no preset '{name}'"
            fix = f"insert a row of {PRESET_PLUGIN}, with `id: {name}` and these rows as `plugins` in its config"
            yield Problem(message, fix, Position(str(folders / name / "agent.cordis.yml")), "old-layout")


def check_old_settings(stage: Stage, tree: Tree, complete: bool) -> Iterator[Problem]:
    release = stage.harness.find()
    if release and not release.imports_settings:
        return
    try:
        document = stage.document(stage.layout.settings, private=True)
    except Problem as problem:
        message = f"{_subject(stage)} sets this file aside unread: {problem.message}"
        yield Problem(message, problem.fix, problem.position, "old-layout")
        return
    if document is None or document.root is None:
        return
    rows = {name: row for row in tree.rows() for name in section_names(row.id)}
    for name, (key, _) in document.root.pairs().items():
        if name not in rows and not complete:
            message = f"{_subject(stage)} imports '{name}' over the row of that id, if it has one, and else ignores it"
            fix = "move it into the profile's patch file, or remove it"
        elif name in rows:
            message = f"at its next boot, {_subject(stage)} writes '{name}' over the profile's config for that row"
            fix = "move it into the profile's patch file, or remove it"
        else:
            message = f"{_subject(stage)} has no row for '{name}', and sets it aside unread"
            fix = "set `default` of the row agent-preset-registry" if name == "agent-presets" else "remove it"
        yield Problem(message, fix, document.position(key), "old-layout")
