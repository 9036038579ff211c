"""The files that a rehearsed play leaves, with known secrets masked."""

from __future__ import annotations

from itertools import groupby

from dshplay.harness.composition import Row
from dshplay.harness.layout import PATCH
from dshplay.harness.syntax.writer import dump
from dshplay.profile.stage import Stage


def _origin(row: Row) -> str:
    def label(kind: str, name: str) -> str:
        return name if kind == "bundle" else f"the {kind}'s patch"

    layers = [layer for each in row.walk() for layer, _ in each.history()]
    first, *later = dict.fromkeys(label(layer.kind, layer.label) for layer in layers)
    return first + (f", patched by {', '.join(later)}" if later else "")


def rendered(stage: Stage, composed: bool) -> dict[str, str]:
    """By path inside the home."""
    profile = f"profiles/{stage.layout.profile_name}"
    if composed:
        runs = groupby(stage.profile.tree().roots, _origin)
        files = {
            f"{profile}/composed.yml": "".join(
                f"# == {origin}\n{dump([row.composed() for row in rows])}" for origin, rows in runs
            )
        }
    else:
        sources = {f"{profile}/{PATCH}": stage.source(stage.layout.patch), PATCH: stage.source(stage.layout.home_patch)}
        files = {name: source.text for name, source in sources.items() if source}
    masked: dict[str, str] = stage.secrets.mask(files)
    return masked
