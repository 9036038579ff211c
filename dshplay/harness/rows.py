"""Changing one layer's patches so that a row ends up as asked.

Patches are never changed in place: each function returns a new list that shares what it left alone.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from dshplay.harness.composition import Patch, Row, child_entries, is_insert, walk_entries
from dshplay.harness.syntax.merge import ABSENT
from dshplay.harness.syntax.values import same


def swap(container: Any, old: Any, new: Any) -> Any:
    """`container` with the very object `old` replaced, or removed if `new` is ABSENT."""
    if container is old:
        return new
    if isinstance(container, list):
        items = [swap(item, old, new) for item in container]
        changed = any(item is not before for item, before in zip(items, container, strict=True))
        return [item for item in items if item is not ABSENT] if changed else container
    if isinstance(container, dict):
        values = {key: swap(item, old, new) for key, item in container.items()}
        return values if any(values[key] is not container[key] for key in values) else container
    return container


def with_values(patches: list[Patch], kind: str, row: Row, values: Patch) -> list[Patch]:
    """Set each key where this layer last set it, so that no later patch undoes it."""
    own = [each for layer, each in row.history() if layer.kind == kind]
    if not own:
        return [*patches, {"id": row.id, **values}]
    for holder in own:
        held = {
            key: value
            for key, value in values.items()
            if holder is next((each for each in reversed(own) if key in each), own[-1])
        }
        if not same(holder | held, holder):
            outer = row.source if holder is row.entry else holder
            patches = [swap(patch, holder, holder | held) if patch is outer else patch for patch in patches]
    return patches


def with_insert(patches: list[Patch], entry: Patch, group: Any) -> list[Patch]:
    return [*patches, ({} if group is None else {"id": group}) | {"insert": [entry]}]


def without_rows(patches: list[Patch], unwanted: Callable[[Any], bool]) -> list[Patch]:
    """Drop what this layer says of the ids that `unwanted` picks, and of the rows inside a group that goes."""
    gone: list[Any] = []

    def prune(entries: list[Any]) -> list[Any]:
        kept = []
        for entry in entries:
            if isinstance(entry, dict) and unwanted(entry.get("id")):
                gone.extend(each["id"] for each in walk_entries([entry]) if "id" in each)
            else:
                kept.append(entry | {"config": prune(child_entries(entry))} if child_entries(entry) else entry)
        return kept

    remaining = []
    for patch in patches:
        if patch.get("id") in gone:
            gone.extend(each["id"] for each in walk_entries(patch.get("insert") or []) if "id" in each)
        elif is_insert(patch):
            rows = prune(patch["insert"])
            if same(rows, patch["insert"]):
                remaining.append(patch)
            elif rows:
                remaining.append(patch | {"insert": rows})
        elif not unwanted(patch.get("id")):
            remaining.append(patch)
    return remaining


def nested(entries: list[Any], group: Any = None) -> Iterator[tuple[Patch, Any]]:
    """Every row in a list that a `config` holds, with the id of its group."""
    for entry in entries:
        if isinstance(entry, dict):
            yield entry, group
            yield from nested(child_entries(entry), entry.get("id"))
