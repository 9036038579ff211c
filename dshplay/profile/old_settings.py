"""The home's `settings.yaml`, which overrides rows' config: 0.1 reads it, and later releases import it at boot."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.composition import Row
from dshplay.harness.syntax.merge import ABSENT, KeyPath, overlay, without
from dshplay.harness.syntax.values import same
from dshplay.profile.profile import Profile

# Any other section is named after its row.
_SECTIONS = {
    "ui-settings": "ui-developer-tools",
    "ui-settings-general": "ui-onboarding",
    "bash-sandbox": "shell",
    "pwsh-sandbox": "shell",
}


def section_names(row_id: Any) -> list[str]:
    return [name for name in (_SECTIONS.get(str(row_id)), str(row_id)) if name]


def _settings(profile: Profile) -> dict[str, Any]:
    with suppress(Problem):  # the harness takes nothing from a file that it cannot read
        settings = profile.files.load(profile.layout.settings, private=True)
        return settings if isinstance(settings, dict) else {}
    return {}


def effective_config(profile: Profile, row: Row) -> Any:
    """The row's config once the harness has booted."""
    config, settings = row.values.get("config"), _settings(profile)
    for name in section_names(row.id):
        if isinstance(settings.get(name), dict):
            config = overlay(config, settings[name])
    return config


def stop_overriding(profile: Profile, row_id: Any, config: Any, paths: list[KeyPath]) -> None:
    """Take out of the file what would change `config` at these paths. The empty path is the whole config."""
    settings = original = _settings(profile)
    for name in section_names(row_id):
        for path in paths if isinstance(original.get(name), dict) else ():
            settings = _without_override(settings, name, config, path)
    if not same(settings, original):
        profile.files.save(profile.layout.settings, settings, private=True)


def _without_override(holder: dict[str, Any], key: str, wanted: Any, path: KeyPath) -> dict[str, Any]:
    if key not in holder:
        return holder
    held = holder[key]
    if path and isinstance(held, dict):
        inner = wanted.get(path[0], ABSENT) if isinstance(wanted, dict) else ABSENT
        # `without` also finds a key that holds dots, which `unset` has split.
        kept = without(held, path) if inner is ABSENT else _without_override(held, path[0], inner, path[1:])
        if kept or not held:
            return holder | {key: kept}
    elif same(overlay(wanted, held), wanted):
        return holder
    return {name: value for name, value in holder.items() if name != key}
