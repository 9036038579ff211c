"""Reads the schemas of third-party plugins, in a copy of the home. That imports them, so it runs their code."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dshplay.change.trial import Trial
from dshplay.errors import Problem
from dshplay.profile.checks.tree import may_be_enabled
from dshplay.profile.ignored_keys import configured_rows
from dshplay.profile.plugin_code import is_built_in, keys_file, script_path
from dshplay.profile.stage import Stage
from dshplay.store.release import KEY_READER, write_lone_row
from dshplay.system import disk


def read_schemas(stage: Stage, plugins: Iterable[str] | None = None) -> None:
    """Add to the store the keys of each plugin whose content it has not seen. By default, the configured ones."""
    profile = stage.profile
    # The code of a plugin that is switched off is not to run.
    configured = (row.name for row in configured_rows(profile.tree()) if may_be_enabled(row))
    names = set(configured if plugins is None else plugins)
    files = {name: keys_file(profile, name) for name in sorted(names) if not is_built_in(profile, name)}
    unread = {name: path for name, path in files.items() if path and not path.exists()}
    if not unread:
        return
    stage.context.progress("reading the config schemas of new plugins")
    trial = Trial(stage)
    with trial.copy() as copy:
        out = copy.home / "plugin-keys.json"
        specifiers = [_in_copy(name, stage.layout.home, copy.home) for name in unread]
        write_lone_row(copy.profile, KEY_READER, {"out": str(out), "specifiers": specifiers})
        copy.home_patch.unlink(missing_ok=True)
        with suppress(Problem):  # the trial boot says why a copy does not run
            trial.run(copy)
        described = json.loads(disk.read_optional(out) or "[]")
    for path, keys in zip(unread.values(), described, strict=False):
        disk.write_atomic(path, json.dumps(keys).encode())


def _in_copy(plugin: str, home: Path, copy: Path) -> str:
    """A script that is only staged so far exists nowhere but in the copy."""
    script = script_path(plugin)
    copied = copy / script.relative_to(home) if script and script.is_relative_to(home) else None
    return copied.as_uri() if copied and copied.exists() else plugin
