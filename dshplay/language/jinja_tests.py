"""The tests that playbooks know from Ansible, as in `result is failed`."""

from __future__ import annotations

import operator
import os
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from dshplay.language import patterns
from dshplay.language.filters import to_bool

_COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "=": "eq", "!=": "ne", "<>": "ne"}


def _regex(
    text: Any, pattern: str = "", ignorecase: bool = False, multiline: bool = False, match_type: str = "search"
) -> bool:
    ready = patterns.compiled(pattern, ignorecase, multiline)
    with patterns.in_time():
        return bool({"search": ready.search, "match": ready.match, "fullmatch": ready.fullmatch}[match_type](str(text)))


def _version_key(version: str, kind: str) -> Any:
    if kind == "loose":
        return [int(part) if part.isdigit() else part for part in re.findall(r"\d+|[a-z]+|[^\da-z.]+", version)]
    strict, semantic = r"(\d+)\.(\d+)(?:\.(\d+))?([ab]\d+)?", r"(\d+)\.(\d+)\.(\d+)(?:-([\w.-]+))?(?:\+[\w.-]+)?"
    found = re.fullmatch({"strict": strict, "semver": semantic, "semantic": semantic}[kind], version)
    if not found:
        raise ValueError(f"'{version}' is not a {kind} version")
    early = re.findall(r"\d+|[ab]" if kind == "strict" else r"[^.]+", found[4] or "")
    numbers = [int(part or 0) for part in found.groups()[:3]]
    return numbers, not early, [(0, int(part)) if part.isdigit() else (1, part) for part in early]


def _version(value: Any, version: Any, operator: str = "eq", strict: bool = False, version_type: str = "") -> bool:
    if "" in (value, version):
        raise ValueError("a version is empty")
    kind = version_type or ("strict" if strict else "loose")
    return _compare(operator, _version_key(str(value), kind), _version_key(str(version), kind))


def _compare(how: str, left: Any, right: Any) -> bool:
    if (name := _COMPARISONS.get(how, how)) not in _COMPARISONS.values():
        raise ValueError(f"'{how}' is none of {' '.join(_COMPARISONS)}")
    return bool(getattr(operator, name)(left, right))


def _truthy(value: Any, convert_bool: bool = False) -> bool:
    try:
        return to_bool(value) if convert_bool else bool(value)
    except ValueError:
        return bool(value)


def _says(key: str, result: Any) -> bool:
    return bool(result.get(key))


TESTS: dict[str, Callable[..., bool]] = {
    **dict.fromkeys(("changed", "change"), partial(_says, "changed")),
    **dict.fromkeys(("failed", "failure"), partial(_says, "failed")),
    **dict.fromkeys(("skipped", "skip"), partial(_says, "skipped")),
    **dict.fromkeys(("succeeded", "success", "successful"), lambda result: not _says("failed", result)),
    "abs": os.path.isabs,
    "all": all,
    "any": any,
    "contains": operator.contains,
    "directory": os.path.isdir,
    "exists": os.path.exists,
    "falsy": lambda value, convert_bool=False: not _truthy(value, convert_bool),
    "file": os.path.isfile,
    "link": os.path.islink,
    "match": partial(_regex, match_type="match"),
    "regex": _regex,
    "search": _regex,
    "subset": lambda part, whole: set(part) <= set(whole),
    "superset": lambda whole, part: set(part) <= set(whole),
    "truthy": _truthy,
    "version": _version,
}
