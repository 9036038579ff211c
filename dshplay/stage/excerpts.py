"""Cuts a long file's value down to what one task has changed.

Making the whole text once for each task would take time by the square of the file's length. An edit shares all that it
leaves alone with the value before it, so the two are compared by identity.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import compress, count, islice, repeat
from operator import is_not
from typing import Any

_MANY_ITEMS, _MANY_VALUES = 50, 1000


def _values(value: Any) -> Iterator[Any]:
    yield value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _values(each)


def is_long(patches: list[Any]) -> bool:
    return len(patches) > _MANY_ITEMS or len([*islice(_values(patches), _MANY_VALUES)]) == _MANY_VALUES


def changed_patches(old: list[Any], new: list[Any]) -> tuple[list[Any], list[Any]]:
    """The two lists without their common start and end, and with the long collections in the rest cut down too."""
    start = next(compress(count(), map(is_not, old, new)), min(len(old), len(new)))
    old, new = old[start:], new[start:]
    end = next(compress(count(), map(is_not, old[::-1], new[::-1])), min(len(old), len(new)))
    return _item_by_item(old[: len(old) - end], new[: len(new) - end])


def _item_by_item(old: list[Any], new: list[Any]) -> tuple[list[Any], list[Any]]:
    if len(old) != len(new):
        return old, new
    pairs = [*map(_cut_down, old, new)]
    return [was for was, _ in pairs], [now for _, now in pairs]


def _holds_many_mappings(items: Any) -> bool:
    """Other values all stay, since it may be its neighbour that marks one as a secret: `--token`, then the token."""
    return len(items) > _MANY_ITEMS and all(map(isinstance, items, repeat(dict)))


def _cut_down(old: Any, new: Any) -> tuple[Any, Any]:
    if old is new:
        return old, new
    if isinstance(old, list) and isinstance(new, list):
        return changed_patches(old, new) if _holds_many_mappings(old) else _item_by_item(old, new)
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return old, new
    if _holds_many_mappings(old.values()):
        changed_old = {key: value for key, value in old.items() if value is not new.get(key)}
        changed_new = {key: value for key, value in new.items() if value is not old.get(key)}
        old, new = changed_old, changed_new
    pairs = {key: _cut_down(old[key], new[key]) for key in old.keys() & new.keys()}
    return old | {key: was for key, (was, _) in pairs.items()}, new | {key: now for key, (_, now) in pairs.items()}
