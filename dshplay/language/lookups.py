"""The lookups that only rearrange their terms, and so work on a host as well. Each also makes a `with_` loop."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable
from typing import Any

from dshplay.language import limits

SEQUENCE_OPTIONS = ("start", "end", "count", "stride", "format")


def flatten(items: Iterable[Any], levels: int | None = None, skip_nulls: bool = True) -> list[Any]:
    flat = []
    for item in items:
        if isinstance(item, list | tuple) and levels != 0:
            flat += flatten(item, levels and levels - 1, skip_nulls)
        elif not (skip_nulls and item in (None, "None", "null")):
            flat.append(item)
    return flat


def subelements(items: Any, key: str, skip_missing: bool = False) -> list[Any]:
    pairs = []
    for item in items.values() if isinstance(items, dict) else items:
        inner = item
        for name in key.split("."):
            inner = (inner or {}).get(name, []) if skip_missing else inner[name]
        if not isinstance(inner, list):
            raise TypeError(f"'{key}' is not a list")
        pairs += [[item, each] for each in inner]
    return pairs


def _subelements(items: Any, key: str, flags: dict[str, bool] | None = None) -> list[Any]:
    pairs = subelements(items, key, **(flags or {}))
    return [[{name: value for name, value in item.items() if name != key}, each] for item, each in pairs]


def _sequence(*terms: str, **options: Any) -> list[str]:
    given = dict(options)
    for word in (word for term in terms for word in str(term).split()):
        if short := re.fullmatch(r"(?:(?P<start>\d+)-)?(?P<end>\d+)(?:/(?P<stride>-?\d+))?(?::(?P<format>.+))?", word):
            given |= {name: value for name, value in short.groupdict().items() if value}
        else:
            name, _, given[name] = word.partition("=")
    if given.keys() - SEQUENCE_OPTIONS or ("end" in given) == ("count" in given):
        raise ValueError("`sequence` takes start, stride, format, and one of end and count")
    start, stride = int(given.get("start", 1)), int(given.get("stride", 1))
    if "count" in given:
        stop = start + int(given["count"]) * stride
    elif (int(given["end"]) - start) * stride < 0:
        raise ValueError("the stride leads away from the end")
    else:
        stop = int(given["end"]) + (1 if stride > 0 else -1)
    form, numbers = given.get("format", "%d"), limits.limited_range(start, stop, stride)
    limits.check_before("%", [form])
    limits.check_characters(len(form % start) * len(numbers))
    return [form % number for number in numbers]


def _as_lists(terms: Iterable[Any]) -> list[list[Any]]:
    return [each if isinstance(each, list) else [each] for each in terms]


def _rows(rows: Iterable[Any]) -> list[Any]:
    return limits.listed(flatten(row, 1, False) for row in rows)


PURE: dict[str, Callable[..., list[Any]]] = {
    "dict": lambda *terms: [{"key": key, "value": value} for each in terms for key, value in each.items()],
    "indexed_items": lambda *terms: [*map(list, enumerate(flatten(terms, 1, False)))],
    "items": lambda *terms: flatten(terms, 1, False),
    "list": lambda *terms: [*terms],
    "nested": lambda *terms: _rows(itertools.product(*_as_lists(terms))),
    "sequence": _sequence,
    "subelements": _subelements,
    "together": lambda *terms: _rows(itertools.zip_longest(*_as_lists(terms))),
}
