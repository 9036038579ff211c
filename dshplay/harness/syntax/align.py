"""Deciding which items of an old list and a new one are the same item."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any


def _identity(item: Any) -> Hashable:
    if isinstance(item, dict):
        inserted = item.get("insert")
        first = _identity(inserted[0]) if isinstance(inserted, list) and inserted else None
        return repr(item.get("id")), first
    return repr(item)


def _shape(item: Any) -> Hashable:
    # Rows with different ids are never one row, or one's comments would pass to the other.
    return (repr(item.get("id")), "insert" in item) if isinstance(item, dict) else isinstance(item, list)


def _align(old: Sequence[Any], new: Sequence[Any]) -> dict[int, int]:
    """Old index to new index, in order: equal items first, then rows of one id, then items of one shape."""
    from difflib import SequenceMatcher  # start-up cost: only a change needs it

    matches: dict[int, int] = {}

    def match(olds: range, news: range, keys: Sequence[Callable[[Any], Hashable]]) -> None:
        if not (olds and news and keys):
            return
        left, right = [keys[0](old[i]) for i in olds], [keys[0](new[j]) for j in news]
        for tag, i1, i2, j1, j2 in SequenceMatcher(None, left, right, autojunk=False).get_opcodes():
            if tag == "equal":
                matches.update(zip(olds[i1:i2], news[j1:j2], strict=True))
            else:
                match(olds[i1:i2], news[j1:j2], keys[1:])

    match(range(len(old)), range(len(new)), (repr, _identity, _shape))
    return matches


def changes(old: Sequence[Any], new: Sequence[Any]) -> tuple[dict[int, Any], dict[int, Any]]:
    """What each old index became, and the new items that follow each old index (-1 is the front)."""
    old_index = {j: i for i, j in _align(old, new).items()}
    kept: dict[int, Any] = {}
    added: dict[int, Any] = {}
    previous = -1
    for index, item in enumerate(new):
        if index in old_index:
            previous = old_index[index]
            kept[previous] = item
        else:
            added.setdefault(previous, []).append(item)
    return kept, added
