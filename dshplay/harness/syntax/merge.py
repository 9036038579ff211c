"""Combining values: laying one over another, and carrying one's changes into a third."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dshplay.harness.syntax.align import changes
from dshplay.harness.syntax.values import same

ABSENT: Any = type("Absent", (), {"__repr__": lambda self: "absent"})()

KeyPath = tuple[str, ...]
Resolver = Callable[[KeyPath, Any, Any], Any]


def overlay(base: Any, top: Any) -> Any:
    """Mappings merge at every depth. Anything else, lists and `!!js` included, is replaced."""
    if not (isinstance(base, dict) and isinstance(top, dict)):
        return top
    return base | {key: overlay(base.get(key), value) for key, value in top.items()}


def without(value: Any, path: KeyPath) -> Any:
    """A key may itself hold dots, as a model's name does, and so take up several steps of the path."""
    for steps in range(len(path), 0, -1) if isinstance(value, dict) else ():
        name = ".".join(path[:steps])
        if name in value and steps == len(path):
            return {key: item for key, item in value.items() if key != name}
        if name in value:
            return value | {name: without(value[name], path[steps:])}
    return value


def three_way(base: Any, ours: Any, theirs: Any, resolve: Resolver, path: KeyPath = ()) -> Any:
    """Keep what each side changed since `base`. `resolve(path, ours, theirs)` settles a value that both changed."""
    if same(ours, base) or same(ours, theirs):
        return theirs
    if same(theirs, base):
        return ours
    if isinstance(ours, dict) and isinstance(theirs, dict):
        base = base if isinstance(base, dict) else {}
        merged = {
            key: three_way(base.get(key, ABSENT), ours.get(key, ABSENT), theirs.get(key, ABSENT), resolve, (*path, key))
            for key in ours | theirs
        }
        return {key: value for key, value in merged.items() if value is not ABSENT}
    if isinstance(ours, list) and isinstance(theirs, list) and isinstance(base, list):
        return _three_way_list(base, ours, theirs, resolve, path)
    return resolve(path, ours, theirs)


def _three_way_list(base: list[Any], ours: list[Any], theirs: list[Any], resolve: Resolver, path: KeyPath) -> Any:
    our_kept, our_added = changes(base, ours)
    their_kept, their_added = changes(base, theirs)
    merged = []
    for index in range(-1, len(base)):
        if index >= 0:
            item = base[index]
            name = str(item.get("id", index) if isinstance(item, dict) else index)
            sides = our_kept.get(index, ABSENT), their_kept.get(index, ABSENT)
            merged.append(three_way(item, *sides, resolve, (*path, name)))
        added = our_added.get(index, [])
        merged += added + [item for item in their_added.get(index, []) if not any(same(item, own) for own in added)]
    return [item for item in merged if item is not ABSENT]
