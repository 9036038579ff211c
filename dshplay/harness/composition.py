"""How the harness turns layers of patches into a tree of rows."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from dshplay.harness.syntax.merge import ABSENT
from dshplay.harness.syntax.values import truthy

Patch = dict[str, Any]
PRESET_PLUGIN = "@deepseek-ai/dsh-agent-preset"


class Layer(NamedTuple):
    """One patch file. `path` is None for a file inside the harness's executable."""

    kind: Literal["bundle", "profile", "home"]
    label: str
    path: Path | None
    patches: list[Patch]


class Skipped(NamedTuple):
    layer: Layer
    patch: Patch
    reason: Literal["no-id", "unknown-id", "not-a-group", "name-mismatch", "replaced-row"]
    row: Row | None = None


def is_insert(patch: Patch) -> bool:
    return isinstance(patch.get("insert"), list)


def is_file_name(name: Any) -> bool:
    return isinstance(name, str) and (name.startswith(("./", "../")) or os.path.isabs(name))


def child_entries(entry: Any) -> list[Any]:
    is_group = isinstance(entry, dict) and truthy(entry.get("group")) and isinstance(entry.get("config"), list)
    return entry["config"] if is_group else []


def walk_entries(entries: Iterable[Any]) -> Iterator[Patch]:
    for entry in entries:
        if isinstance(entry, dict):
            yield entry
            yield from walk_entries(child_entries(entry))


class Row:
    """A row, with the patch that brought it (`source`) and every patch that has changed it since."""

    def __init__(self, entry: Patch, layer: Layer, source: Patch, parent: Row | None) -> None:
        self.entry, self.layer, self.source, self.parent = entry, layer, source, parent
        self.id = entry.get("id")
        self.values = dict(entry)
        self.patches: list[tuple[Layer, Patch]] = []
        # False for a row that came with a replaced `config`, which most releases cannot patch by id.
        self.reachable = is_insert(source)
        self.replaced = False
        name = entry.get("name")
        if self.reachable and layer.path and is_file_name(name):
            self.values["name"] = Path(os.path.normpath(layer.path.parent / str(name))).as_uri()
        self.children = self.adopt(child_entries(entry), layer, source)

    @property
    def name(self) -> Any:
        return self.values.get("name")

    def adopt(self, entries: list[Any], layer: Layer, source: Patch) -> list[Row]:
        return [Row(entry, layer, source, self) for entry in entries if isinstance(entry, dict)]

    def walk(self) -> Iterator[Row]:
        yield self
        for child in self.children:
            yield from child.walk()

    def history(self) -> list[tuple[Layer, Patch]]:
        return [(self.layer, self.entry), *self.patches]

    def value_under(self, key: str, *kinds: str) -> Any:
        """The value that `key` would have without the layers of these kinds."""
        held = (each[key] for layer, each in reversed(self.history()) if key in each and layer.kind not in kinds)
        return next(held, ABSENT)

    def composed(self) -> Patch:
        return self.values | {"config": [child.composed() for child in self.children]} if self.children else self.values

    def preset_entries(self) -> list[Any] | None:
        config = self.values.get("config")
        plugins = config.get("plugins") if self.name == PRESET_PLUGIN and isinstance(config, dict) else None
        return plugins if isinstance(plugins, list) else None

    def preset_rows(self) -> list[Row]:
        """The rows that a preset gives its agents. No patch reaches them by id."""
        entries = self.preset_entries()
        return self.adopt(entries, self.config_origin()[0], {}) if entries else []

    def config_origin(self) -> tuple[Layer, Patch]:
        """The layer and the mapping that last set `config`, or else those that brought the row."""
        return next((each for each in reversed(self.patches) if "config" in each[1]), (self.layer, self.entry))

    def preset_names(self) -> tuple[Any, Any]:
        return self.values["config"].get("id"), self.id

    def stays_off(self) -> bool:
        """Whether a bundle has switched the row off, and nothing has switched it on again."""
        return self.values.get("disabled") is True and self.value_under("disabled", "profile", "home") is True


class Tree:
    """The rows that these layers make. `patches_replaced_groups` is the Release's field of that name."""

    def __init__(self, layers: Iterable[Layer], patches_replaced_groups: bool = False) -> None:
        self.layers = list(layers)
        self._patches_replaced_groups = patches_replaced_groups
        self.roots: list[Row] = []
        self.by_id: dict[Any, Row] = {}
        self.skipped: list[Skipped] = []
        for layer in self.layers:
            for patch in layer.patches:
                self._apply(layer, patch)

    def rows(self) -> Iterator[Row]:
        for root in self.roots:
            yield from root.walk()

    def rows_with_presets(self) -> Iterator[Row]:
        """Every row, and after each preset the rows inside it."""
        for row in self.rows():
            yield row
            for inner in row.preset_rows():
                yield from inner.walk()

    def find(self, row_id: Any) -> Row | None:
        return self.by_id.get(row_id) if isinstance(row_id, str | int | float) else None

    def composed(self) -> list[Patch]:
        """What `dsh --dump-config` prints."""
        return [row.composed() for row in self.roots]

    def _apply(self, layer: Layer, patch: Patch) -> None:
        named = truthy(patch.get("id"))
        target = self.find(patch.get("id"))
        if named and target is None:
            self.skipped.append(Skipped(layer, patch, "unknown-id"))
        elif is_insert(patch):
            self._insert(layer, patch, target)
        elif target is None:
            self.skipped.append(Skipped(layer, patch, "no-id"))
        elif truthy(patch.get("name")) and patch["name"] != target.name:
            self.skipped.append(Skipped(layer, patch, "name-mismatch", target))
        else:
            self._override(layer, patch, target)

    def _insert(self, layer: Layer, patch: Patch, group: Row | None) -> None:
        if group and not truthy(group.values.get("group")):
            self.skipped.append(Skipped(layer, patch, "not-a-group", group))
            return
        rows = [Row(entry, layer, patch, group) for entry in patch["insert"] if isinstance(entry, dict)]
        if group and not isinstance(group.values.get("config"), list):
            group.values["config"] = []
        (group.children if group else self.roots).extend(rows)
        self._index(rows)

    def _index(self, rows: list[Row]) -> None:
        for row in rows:
            for each in row.walk():
                if each.id and isinstance(each.id, str | int | float):
                    self.by_id[each.id] = each

    def _override(self, layer: Layer, patch: Patch, row: Row) -> None:
        if row.replaced:
            self.skipped.append(Skipped(layer, patch, "replaced-row", row))
        row.patches.append((layer, patch))
        row.values.update((key, value) for key, value in patch.items() if key not in ("id", "name", "insert"))
        if "config" in patch:
            for child in row.children:
                for each in child.walk():
                    each.replaced = True
        if "config" in patch or not row.children:
            row.children = row.adopt(child_entries(row.values), layer, patch)
            if self._patches_replaced_groups:
                self._index(row.children)


def presets_holding(tree: Tree, row_id: Any) -> list[str]:
    return [
        str(row.preset_names()[0])
        for row in tree.rows()
        if any(entry.get("id") == row_id for entry in walk_entries(row.preset_entries() or ()))
    ]
