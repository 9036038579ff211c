"""The things in a home that may stop its harness working, and how each is switched off."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from dshplay.change.trial_data import StoredData
from dshplay.harness import packages
from dshplay.harness.composition import Patch, is_insert
from dshplay.harness.layout import COMPANION_ROW, REPAIR_SPEC
from dshplay.profile.profile import USER_LAYERS, UserLayer
from dshplay.profile.stage import Stage
from dshplay.system import disk

Kind = Literal["bundle", "package", "row", "patch", "record"]

# For each kind, what it is and what is done with it.
_WORDS: dict[Kind, tuple[str, str]] = {
    "bundle": ("the bundle {name}", "unlist"),
    "package": ("the profile's own copy of {name}", "take out"),
    "row": ("the row '{name}' of the {layer}'s patch file", "disable"),
    "patch": ("what the {layer}'s patch file sets for the row '{name}'", "take out"),
    "record": ("the stored file {name}", "set aside"),
}


class Suspect(NamedTuple):
    kind: Kind
    name: str
    layer: str = ""  # of a row or a patch

    def __str__(self) -> str:
        return _WORDS[self.kind][0].format(name=self.name, layer=self.layer)

    @property
    def remedy(self) -> str:
        return f"{_WORDS[self.kind][1]} {self}"


def suspects_in(stage: Stage) -> list[Suspect]:
    """List them, bundles first, and each after what it may need."""
    stock = stage.harness.release.template_bundles()
    found = [Suspect("bundle", name) for name in stage.profile.bundles() if name not in stock]
    found += [Suspect("package", name) for name in _own_copies(stage)]
    for layer in USER_LAYERS:
        for patch in stage.profile.patches(layer):
            entries = [each for each in patch["insert"] if _is_on(each)] if is_insert(patch) else [patch]
            found += [_suspect(entry, patch, layer) for entry in entries]
    data, settings = StoredData.of(stage.layout, stage.profile.tree()), stage.layout.home / "settings.yaml"
    # Of two logs that clash, the later in this list goes.
    logs = sorted(data.logs(), key=lambda log: -log.stat().st_mtime)
    found += [Suspect("record", str(path)) for path in (settings, *logs, *data.records()) if path.exists()]
    return list(dict.fromkeys(found))


def _is_on(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.get("disabled") is not True and entry.get("id") != COMPANION_ROW


def _suspect(entry: Patch, patch: Patch, layer: UserLayer) -> Suspect:
    return Suspect("row" if is_insert(patch) else "patch", str(entry.get("id", entry.get("name"))), layer)


def _own_copies(stage: Stage) -> Iterator[str]:
    """Packages that displace the harness's own, which they do whether or not their bundle is listed."""
    optional = packages.section(stage.profile.manifest(), "optionalDependencies")
    for short in stage.listdir(stage.layout.node_modules / "@deepseek-ai"):
        name = f"@deepseek-ai/{short}"
        if name in stage.harness.release.packages and not str(optional.get(name)).startswith(REPAIR_SPEC):
            yield name


def switch_off(stage: Stage, off: Collection[Suspect]) -> None:
    """Stage a home without them."""
    stage.profile.set_bundles([name for name in stage.profile.bundles() if Suspect("bundle", name) not in off])
    for layer in USER_LAYERS:
        if any(each.layer == layer for each in off):
            stage.profile.set_patches(layer, [*_patches_without(stage.profile.patches(layer), layer, off)])
    for each in off:
        if each.kind in ("package", "record"):
            stage.remove(stage.layout.node_modules / each.name if each.kind == "package" else Path(each.name))


def _patches_without(patches: list[Patch], layer: UserLayer, off: Collection[Suspect]) -> Iterator[Patch]:
    disabled = {each.name for each in off if each.kind == "row"}
    for patch in patches:
        if is_insert(patch):
            entries = [
                each | {"disabled": True} if _is_on(each) and _suspect(each, patch, layer) in off else each
                for each in patch["insert"]
            ]
            yield patch if entries == patch["insert"] else patch | {"insert": entries}
        elif _suspect(patch, patch, layer) not in off:
            is_switched_on = "disabled" in patch and patch.get("id") in disabled
            yield patch | {"disabled": True} if is_switched_on else patch


def keep_records(stage: Stage, off: Collection[Suspect]) -> Path | None:
    """Stage copies of the stored files among them, which outlast the history. Return where."""
    records = [Path(each.name) for each in off if each.kind == "record"]
    home, aside = stage.layout.home, stage.layout.state / "set-aside" / time.strftime("%Y%m%d-%H%M%S")
    for path in records:
        copy = aside / path.relative_to(home if path.is_relative_to(home) else path.anchor)
        stage.mkdir(copy.parent, 0o700, shown=False)
        stage.write(copy, stage.read(path) or b"", disk.PRIVATE, shown=False)
    return aside if records else None
