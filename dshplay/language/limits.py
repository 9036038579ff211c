"""How much an expression may do and make. Past that it is refused, so that a mistake cannot use up the machine."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from dshplay.errors import Problem

MAX_CHARACTERS = 64 * 1024 * 1024
MAX_VALUES = 1_000_000
MAX_NESTING = 100
MAX_DIGITS = 4_000
MAX_RANGE = 100_000
MAX_STEPS = 1_000_000  # turns of a loop and calls, in one expression or template
MAX_CHAIN = 1_000  # variables, each defined by the next
MAX_MATCH_SECONDS = 5

_MAX_BITS = MAX_DIGITS * 10 // 3
# Filters and methods whose result is about as long as a number that they are given.
_PADDING: tuple[str, ...] = (
    "center",
    "ljust",
    "rjust",
    "zfill",
    "expandtabs",
    "indent",
    "to_json",
    "to_nice_json",
    "tojson",
)
_PADDING += ("to_yaml", "to_nice_yaml")
_FILLING = ("batch", "slice", "round", "lipsum")


def too_large(message: str, fix: str) -> Problem:
    return Problem(message, fix, rule="too-large")


def too_deep() -> Problem:
    message = f"this is nested more than {MAX_NESTING} deep"
    return too_large(message, "simplify it, and check that no template or macro uses itself without end")


def check_chain(length: int) -> None:
    if length > MAX_CHAIN:
        message = f"more than {MAX_CHAIN:,} variables are each defined by the next"
        raise too_large(message, "define them by the value itself")


def check_characters(count: float) -> None:
    if count > MAX_CHARACTERS:
        message = f"this makes more than {MAX_CHARACTERS >> 20} MiB of text"
        raise too_large(message, "check what is repeated; send a large file with `copy`")


def check_values(count: float) -> None:
    if count > MAX_VALUES:
        raise too_large(f"this makes more than {MAX_VALUES:,} values", "check what is repeated")


def check_bits(count: float) -> None:
    if count > _MAX_BITS:
        message = f"this makes a number of more than {MAX_DIGITS:,} digits"
        raise too_large(message, "check the arithmetic, or write it as text")


def check_steps(count: int) -> None:
    if count > MAX_STEPS:
        raise too_large(f"this takes more than {MAX_STEPS:,} turns of a loop or calls", "loop over fewer items")


def limited_range(*bounds: int) -> range:
    numbers = range(*bounds)
    if numbers[MAX_RANGE:]:
        raise too_large(f"this range has more than {MAX_RANGE:,} numbers", "check its bounds")
    return numbers


def listed(values: Iterable[Any]) -> list[Any]:
    """Collect values of which there may be far too many, such as permutations."""
    kept, count = [], 0
    for value in islice(values, MAX_VALUES + 1):
        count += 1 + len(value)
        check_values(count)
        kept.append(value)
    return kept


def check_result(value: Any) -> None:
    """Check one value, without looking into it."""
    if isinstance(value, str | bytes):
        check_characters(len(value))
    elif isinstance(value, list | tuple):
        check_values(len(value))
    elif isinstance(value, int):
        check_bits(value.bit_length())


def check_data(value: Any) -> None:
    """Check nested data at the size that it has when written out, which for a shared part is many times its own."""
    sizes: dict[int, tuple[int, int, int]] = {}

    def measure(data: Any, above: int) -> tuple[int, int, int]:
        if not isinstance(data, dict | list | tuple):
            return 1, len(data) if isinstance(data, str) else 0, 0
        if above > MAX_NESTING:
            raise too_deep()
        if id(data) not in sizes:
            parts = [measure(item, above + 1) for item in (data.values() if isinstance(data, dict) else data)]
            values, characters, depths = zip((1, 0, 0), *parts, strict=True)
            sizes[id(data)] = sum(values), sum(characters), max(depths) + 1
        return sizes[id(data)]

    values, characters, depth = measure(value, 0)
    check_values(values)
    check_characters(characters)
    if depth > MAX_NESTING:
        raise too_deep()


def check_before(operation: str, inputs: Sequence[Any]) -> None:
    """Refuse an operator, filter or method that would make too much in one step, before it starts."""
    numbers = [abs(each) for each in inputs if isinstance(each, int)]
    texts = [each for each in inputs if isinstance(each, str)]
    lengths = [len(each) for each in inputs if isinstance(each, list | tuple)]
    largest = max(numbers, default=0)
    if operation == "**" and len(numbers) == 2 and inputs[1] > 0:
        check_bits((numbers[0].bit_length() - 1) * numbers[1])
    elif operation == "*":
        check_characters(largest * sum(map(len, texts)))
        check_values(largest * sum(lengths))
    elif operation in _PADDING:
        check_characters(largest * (texts[0].count("\n") + 1 if texts else 1))
    elif operation in _FILLING:
        check_values(largest)
    elif operation == "replace" and len(texts) == 3:
        check_characters(texts[0].count(texts[1]) * len(texts[2]))
    elif operation == "join" and texts:
        check_characters(sum(lengths) * len(texts[-1]))
    elif operation in ("%", "format") and texts:
        for width in re.findall(r"(?:%|\{\w*:)[-+ #<>^.0]*(\d{8,18})", texts[0]):
            check_characters(int(width))
