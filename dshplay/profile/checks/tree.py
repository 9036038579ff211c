"""Checks the tree that a set of layers makes: doubled ids, skipped patches and dropped keys."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from dshplay.errors import Position, Problem, did_you_mean
from dshplay.harness.composition import Layer, Row, Skipped, Tree, presets_holding
from dshplay.harness.rulebook import lenient
from dshplay.harness.syntax.document import Document, Node
from dshplay.harness.syntax.merge import KeyPath
from dshplay.harness.syntax.values import Js, truthy


class SourceMap:
    """Finds where in its file a patch or a row was written."""

    def __init__(self, document: Callable[[Path], Document | None], fallback: Position) -> None:
        self._document = document
        self._fallback = fallback
        self._nodes: dict[int, dict[int, tuple[Document, Node]]] = {}

    def of(self, layer: Layer, mapping: Any, *path: str | int) -> Position:
        """The place of the value at `path` in a patch or row, or of as much of that path as is written."""
        return self._place(layer, mapping, path, at_key=False)

    def of_key(self, layer: Layer, mapping: Any, *path: str | int) -> Position:
        """The place of the last key of `path`, whose value may start on a later line."""
        return self._place(layer, mapping, path, at_key=True)

    def _place(self, layer: Layer, mapping: Any, path: tuple[str | int, ...], at_key: bool) -> Position:
        document = self._document(layer.path) if layer.path else None
        if document is None or document.root is None:
            return self._fallback
        if id(layer) not in self._nodes:
            self._nodes[id(layer)] = {
                id(value): (document, node) for value, node in _paired(layer.patches, document.root)
            }
        document, node = self._nodes[id(layer)].get(id(mapping), (document, document.root))
        for step in path[:-1] if at_key else path:
            node = (node.get(step) if isinstance(step, str) else next(iter(node.items[step:]), None)) or node
        if at_key:
            node, _ = node.pairs().get(str(path[-1]), (node, node))
        return document.position(node)


def _paired(value: Any, node: Node) -> Iterator[tuple[Any, Node]]:
    if isinstance(value, dict):
        yield value, node
        for name, (_, item) in node.pairs().items():
            yield from _paired(value.get(name), item)
    elif isinstance(value, list):
        for each, item in zip(value, node.items, strict=False):
            yield from _paired(each, item)


def is_enabled(row: Row) -> bool:
    """Whether the row is surely on. What a `!!js` decides is not known."""
    return not truthy(row.values.get("disabled")) and (row.parent is None or is_enabled(row.parent))


def may_be_enabled(row: Row) -> bool:
    disabled = row.values.get("disabled")
    return (isinstance(disabled, Js) or not truthy(disabled)) and (row.parent is None or may_be_enabled(row.parent))


def check_tree(tree: Tree, places: SourceMap, complete: bool) -> Iterator[Problem]:
    """Unless the tree is `complete`, with every layer, a row that is not found may well exist."""
    first: dict[Any, Row] = {}
    for row in tree.rows():
        if row.id and isinstance(row.id, str | int):
            earlier = first.setdefault(row.id, row)
            if earlier is not row:
                yield _duplicate(earlier, row, places)
        yield from _patches(tree, row, places)
    for skipped in tree.skipped:
        if skipped.layer.path and (problem := _skipped(tree, skipped, places, complete)):
            # Bundles patch rows that only some profiles and releases have.
            yield lenient(problem, skipped.layer.kind == "bundle" and complete)


def _duplicate(earlier: Row, row: Row, places: SourceMap) -> Problem:
    blamed, other = (row, earlier) if row.layer.path or not earlier.layer.path else (earlier, row)
    owner = "this file" if other.layer is blamed.layer else other.layer.label
    if other.layer.path is None:
        message = f"the id '{row.id}' is also the harness's own, in {owner}"
    else:
        message = f"the id '{row.id}' is already inserted by {owner}"
    fix = "to change that row, patch it by id without `insert`" if other.name == blamed.name else "choose another id"
    return Problem(message, fix, places.of(blamed.layer, blamed.entry), "duplicate-id")


def _skipped(tree: Tree, skipped: Skipped, places: SourceMap, complete: bool) -> Problem | None:
    layer, patch, reason, row = skipped
    row_id, fix = patch.get("id"), ""
    if reason == "unknown-id":
        later = tree.find(row_id)
        if later:
            message, fix = f"the row '{row_id}' is only inserted later", "move this patch below that insert"
            fix = fix if later.layer is layer else f"move this patch to {later.layer.label}"
        elif not complete:
            return None
        elif presets := presets_holding(tree, row_id):
            message, fix = f"the row '{row_id}' is inside a preset", f"use dsh_row with `preset: {presets[0]}`"
        else:
            message = f"no row has the id '{row_id}'"
            fix = did_you_mean(row_id, tree.by_id, "remove this patch; a new row goes under `insert`")
            fix = "quote the id in both places or in neither" if str(row_id) in map(str, tree.by_id) else fix
    elif reason == "name-mismatch" and row:
        message, fix = f"the row '{row_id}' is {row.name}, not {patch['name']}", "remove `name`, or correct it"
    elif reason == "not-a-group":
        message, fix = f"the row '{row_id}' is not a group", "remove `id` to insert at the top level"
    elif reason == "replaced-row":
        message, fix = f"the row '{row_id}' went when its group's config was replaced", "change it in that config"
    else:
        return None
    return Problem(f"{message}, so this patch does nothing", fix, places.of(layer, patch), reason)


def _dropped(inherited: Any, config: Any, path: KeyPath = ()) -> Iterator[str]:
    if isinstance(inherited, dict) and (config is None or isinstance(config, dict)):
        for key, value in inherited.items():
            if config and key in config:
                yield from _dropped(value, config[key], (*path, key))
            else:
                yield ".".join((*path, key))


def _patches(tree: Tree, row: Row, places: SourceMap) -> Iterator[Problem]:
    config = row.entry.get("config")
    for layer, patch in row.patches:
        if "config" in patch:
            if layer.path and (dropped := list(_dropped(config, patch["config"]))):
                message = f"this config drops what '{row.id}' inherits: {', '.join(dropped[:8])}"
                fix = "restate those keys, or set this one with dsh_row, which keeps them"
                yield Problem(message, fix, places.of(layer, patch, "config"), "partial-config")
            config = patch["config"]
        if layer.kind != "bundle" and row.stays_off() and (presets := presets_holding(tree, row.id)):
            message = f"agents get '{row.id}' from their preset; the top-level row of that id is switched off"
            yield Problem(message, f"use dsh_row with `preset: {presets[0]}`", places.of(layer, patch), "preset-row")
