"""Writing values so that the harness reads the same values back."""

from __future__ import annotations

import json
import math
import re
from typing import Any

from dshplay.harness.syntax.values import Js, to_json_form, type_plain

_NEEDS_ESCAPE = "[\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\ud800-\udfff]"
_NOT_PLAIN = r"""^(?:[\s?:,\[\]{}#&*!|>'"%@`]|-(?:\s|$|--)|\.\.\.)|[\s:]$|:\s|\s#"""
_NOT_PLAIN_IN_FLOW = r"[,\[\]{}?:]"
# Strings to the harness, but not to YAML 1.1 tools that read the same file.
_OLDER_YAML = r"(?i)yes|no|on|off|y|n|<<|=|[-+]?[\d_]*\.?[\d_]+(?::[\d_.]+)*|\d{4}-\d\d?-\d\d?.*"


class Tagged(str):
    """A string to be written after a tag of its own."""

    tag = ""


def _double_quoted(text: str) -> str:
    return re.sub(_NEEDS_ESCAPE, lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))


def _string(text: str, flow: bool, quote: str) -> str:
    if quote == '"' or re.search(_NEEDS_ESCAPE, text):
        return _double_quoted(text)
    plain = (
        isinstance(type_plain(text), str) and not re.search(_NOT_PLAIN, text) and not re.fullmatch(_OLDER_YAML, text)
    )
    if plain and not quote and not (flow and re.search(_NOT_PLAIN_IN_FLOW, text)):
        return text
    return "'" + text.replace("'", "''") + "'"


def _number(number: float) -> str:
    if isinstance(number, int):
        return str(int(number))
    if not math.isfinite(number):
        return ".nan" if math.isnan(number) else ".inf" if number > 0 else "-.inf"
    return repr(float(number))


def inline(value: Any, flow: bool = False, quote: str = "") -> str:
    """One line. `flow` says that it will stand inside brackets; `quote` asks for a kind of quotes."""
    if isinstance(value, Tagged):
        return f"{value.tag} {_string(value, flow, quote or chr(39))}"
    if isinstance(value, str):
        return _string(value, flow, quote)
    if isinstance(value, Js):
        return "!!js " + _string(value.source, flow, quote)
    if isinstance(value, list):
        return "[" + ", ".join(inline(item, True) for item in value) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(key, True)}: {inline(item, True)}" for key, item in value.items()) + "}"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    return _number(value)


def as_json(value: Any, indent: str | None = None) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, indent=indent, allow_nan=False, default=to_json_form)
    except ValueError:
        return inline(value, flow=True)  # only YAML can spell .inf and .nan


def _literal(value: Any) -> list[str] | None:
    """A `|` block, for text that one holds exactly."""
    if not isinstance(value, str) or "\n" not in value.rstrip("\n") or value[0].isspace() or value.endswith("\n\n"):
        return None
    lines = value.removesuffix("\n").split("\n")
    if any(re.search(_NEEDS_ESCAPE, line) or line.isspace() for line in lines):
        return None
    tag = f"{value.tag} " if isinstance(value, Tagged) else ""
    return [tag + ("|" if value.endswith("\n") else "|-"), *lines]


def indented(lines: list[str], by: int) -> list[str]:
    return [" " * by + line if line else line for line in lines]


def block(value: Any, literals: bool = True) -> list[str]:
    """The lines of a value in block style. All but the first of a scalar's lines need indenting by the caller."""
    if isinstance(value, dict) and value:
        lines = []
        for key, item in value.items():
            first, *rest = block(item, literals)
            if isinstance(item, dict | list) and item:
                lines += [f"{inline(key)}:", *indented([first, *rest], 2)]
            else:
                lines += [f"{inline(key)}: {first}", *indented(rest, 2)]
        return lines
    if isinstance(value, list) and value:
        lines = []
        for item in value:
            first, *rest = block(item, literals)
            lines += [f"- {first}", *indented(rest, 2)]
        return lines
    return (literals and _literal(value)) or [inline(value)]


def dump(value: Any) -> str:
    return "\n".join(block(value, literals=isinstance(value, dict | list))) + "\n"
