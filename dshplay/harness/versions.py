"""npm version ranges, with prereleases included as the harness asks. Python's ports get that mode wrong."""

from __future__ import annotations

import re
from typing import Any

_PARTIAL = r"[v=]*(\d+|[xX*])(?:\.(\d+|[xX*])(?:\.(\d+|[xX*])(?:-([\w.-]+))?)?)?(?:\+[\w.-]+)?"
_RELEASE = ((2,),)
_EARLIEST = ((0, 0),)

Version = tuple[Any, ...]


def _parse(text: str) -> tuple[list[int], Version]:
    """The leading numbers that are not wildcards, and a sort key for the prerelease part."""
    found = re.fullmatch(_PARTIAL, text or "*")
    if not found:
        raise ValueError(text)
    numbers: list[int] = []
    for part in found.groups()[:3]:
        if not part or not part.isdigit():
            break
        numbers.append(int(part))
    if not found[4]:
        return numbers, _RELEASE
    return numbers, tuple((0, int(part)) if part.isdigit() else (1, part) for part in found[4].split("."))


def _key(numbers: list[int], prerelease: Version = _EARLIEST) -> Version:
    return (*[*numbers, 0, 0, 0][:3], prerelease)


def _after(numbers: list[int]) -> Version:
    return _key([*numbers[:-1], numbers[-1] + 1])


def order(version: str) -> Version:
    return _key(*_parse(version))


def _meets(version: Version, comparator: str) -> bool:
    bound = comparator.lstrip("<>=~^")
    operator = comparator.removesuffix(bound)
    numbers, prerelease = _parse(bound)
    if not numbers:
        return operator not in ("<", ">")
    exact = len(numbers) == 3
    low = _key(numbers, prerelease) if exact else _key(numbers)
    if operator == "^":
        significant = next((index for index, number in enumerate(numbers) if number), len(numbers) - 1)
        return low <= version < _after(numbers[: significant + 1])
    if operator in ("~", "~>"):
        return low <= version < _after(numbers[:2])
    below = version < low
    above = version > low if exact else version >= _after(numbers)
    outcomes = {"": not (below or above), "=": not (below or above), "<": below, ">": above}
    return (outcomes | {"<=": not above, ">=": not below})[operator]


def _comparators(alternative: str) -> list[str]:
    if span := re.fullmatch(r"(\S+)\s+-\s+(\S+)", alternative):
        numbers, prerelease = _parse(span[1])
        return [f">={span[1]}" + ("-0" if len(numbers) == 3 and prerelease == _RELEASE else ""), f"<={span[2]}"]
    return re.sub(r"(?<=[<>=~^])\s+", "", alternative).split()


def satisfies(version: str, versions: str) -> bool:
    try:
        verdicts = [
            [_meets(order(version), each) for each in _comparators(part.strip())] for part in versions.split("||")
        ]
    except (ValueError, KeyError):
        return False
    return bool(versions.strip()) and any(map(all, verdicts))
