"""The values that the harness's YAML can hold, and how a plain scalar gets its type."""

from __future__ import annotations

import math
import re
from functools import lru_cache
from typing import Any

JS_KEY = "__jsExpr"


class Js:
    """A `!!js` expression. The harness evaluates it at boot; we never do."""

    __slots__ = ("source",)

    def __init__(self, source: str) -> None:
        self.source = source

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Js) and other.source == self.source

    def __hash__(self) -> int:
        return hash((Js, self.source))

    def __repr__(self) -> str:
        return f"!!js {self.source}"


_WORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **{sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")},
}
_NUMBER = re.compile(
    r"(?P<radix>[-+]?0(?:b[01]+|o[0-7]+|x[0-9a-fA-F]+))|(?P<whole>[-+]?[0-9]+)"
    r"|(?:[-+]?[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
)


@lru_cache(1024)
def type_plain(text: str) -> Any:
    """Type an unquoted scalar as js-yaml's JSON schema does, where every number is a double."""
    if text in _WORDS:
        return _WORDS[text]
    found = _NUMBER.fullmatch(text)
    if not found:
        return text
    try:
        number = float(int(text, 0) if found["radix"] else text)
    except OverflowError:
        return text
    if math.isinf(number):
        return text
    return int(number) if found.lastgroup else number


def key_text(value: Any) -> str:
    """JavaScript's `String(value)`, which every mapping key goes through."""
    if isinstance(value, str):
        return value
    if value is None or isinstance(value, bool):
        return "null" if value is None else str(value).lower()
    if isinstance(value, list):
        return ",".join("" if item is None else key_text(item) for item in value)
    if isinstance(value, dict | Js):
        return "[object Object]"
    if not math.isfinite(value):
        return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[repr(float(value))]
    return str(int(value)) if value == int(value) and abs(value) < 1e21 else repr(float(value))


def truthy(value: Any) -> bool:
    """JavaScript's truth, where `[]` and `{}` are true."""
    return isinstance(value, list | dict | Js) or (bool(value) and value == value)


def same(left: Any, right: Any) -> bool:
    """Whether the harness sees one value. Unlike `==`, `true` is not `1` and NaN is itself."""
    if left is right:
        return True
    if isinstance(left, dict):
        return isinstance(right, dict) and left.keys() == right.keys() and all(same(left[k], right[k]) for k in left)
    if isinstance(left, list):
        return isinstance(right, list) and len(left) == len(right) and all(map(same, left, right))
    if isinstance(left, bool) or isinstance(right, bool):
        return False
    return bool(left == right or (left != left and right != right))


def from_json_form(mapping: dict[str, Any]) -> Any:
    """`{"__jsExpr": "..."}` is how JSON spells `!!js`."""
    source = mapping.get(JS_KEY)
    return Js(source) if isinstance(source, str) and len(mapping) == 1 else mapping


def to_json_form(value: Js) -> dict[str, str]:
    return {JS_KEY: value.source}
