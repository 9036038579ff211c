"""Keeps up to date the keys that a patch repeats only because the harness replaces `config` whole.

For each such row we remember what it inherited and which keys were asked for, so that the others can follow
their bundle.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from dshplay.harness.composition import walk_entries
from dshplay.harness.rows import swap
from dshplay.harness.syntax.merge import ABSENT, KeyPath, three_way
from dshplay.harness.syntax.values import same

Record = dict[str, Any]


def leaf_paths(value: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from leaf_paths(item, (*path, key))
    else:
        yield path


def record(inherited: Any, asked: list[KeyPath], earlier: Record | None) -> Record:
    paths = {*map(tuple, earlier["asked"] if earlier else ()), *asked}
    return {"inherited": {} if inherited is ABSENT else inherited, "asked": sorted(map(list, paths))}


def follow(config: Any, entry: Record, inherited: Any) -> Any:
    """`config`, with every value that was only restated brought up to `inherited`."""
    inherited = {} if inherited is ABSENT else inherited
    if same(entry["inherited"], inherited):
        return config
    followed = three_way(entry["inherited"], config, inherited, lambda _path, ours, _theirs: ours)
    # A value that was asked for stays, even if it equalled the old default.
    for path in entry["asked"]:
        followed = _restore(followed, config, path)
    return followed


def _restore(target: Any, source: Any, path: list[str]) -> Any:
    if not path or source is ABSENT:
        return source
    if isinstance(source, list) and isinstance(target, list):
        # A row in a preset, by id; groups on the way are searched through.
        origin = _find(source, path[0])
        spot = _find(target, path[0])
        if spot is None or origin is None:
            return target
        return swap(target, spot, _restore(spot, origin, path[1:]))
    if not isinstance(source, dict):
        return target
    restored = dict(target) if isinstance(target, dict) else {}
    restored[path[0]] = _restore(restored.get(path[0], ABSENT), source.get(path[0], ABSENT), path[1:])
    return {key: value for key, value in restored.items() if value is not ABSENT}


def _find(entries: list[Any], row_id: str) -> Any:
    return next((entry for entry in walk_entries(entries) if entry.get("id") == row_id), None)
