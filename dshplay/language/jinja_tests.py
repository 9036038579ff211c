"""The tests that playbooks know from Ansible, as in `result is failed`."""

from __future__ import annotations

import math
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


def _python_version_key(version: str) -> Any:
    """The order of versions such as 0.2.1rc2, in their normal form."""
    found = re.fullmatch(r"v?(\d+(?:\.\d+)*)(?:(a|b|rc)(\d+))?(?:\.post(\d+))?(?:\.dev(\d+))?", version)
    if not found:
        raise ValueError(f"'{version}' is not a version such as 1.2.0 or 1.2.0rc1")
    numbers, stage, step, post, dev = found.groups()
    release = [*map(int, re.sub(r"(\.0+)+$", "", numbers).split("."))]
    stage = stage or ("" if dev and not post else "z")
    return release, stage, int(step or 0), int(post or -1), int(dev) if dev else math.inf


def _version_key(version: str, kind: str) -> Any:
    if kind == "loose":
        return [int(part) if part.isdigit() else part for part in re.findall(r"\d+|[a-z]+|[^\da-z.]+", version)]
    if kind == "pep440":
        return _python_version_key(version)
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


def _has_changed(result: Any) -> bool:
    return any(_says("changed", each) for each in ([result] if "changed" in result else result.get("results", ())))


TESTS: dict[str, Callable[..., bool]] = {
    **dict.fromkeys(("changed", "change"), _has_changed),
    **dict.fromkeys(("failed", "failure"), partial(_says, "failed")),
    **dict.fromkeys(("skipped", "skip"), partial(_says, "skipped")),
    **dict.fromkeys(("succeeded", "success", "successful"), lambda result: not _says("failed", result)),
    **dict.fromkeys(("subset", "issubset"), lambda part, whole: set(part) <= set(whole)),
    **dict.fromkeys(("superset", "issuperset"), lambda whole, part: set(part) <= set(whole)),
    **dict.fromkeys(("version", "version_compare"), _version),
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
    "truthy": _truthy,
}
