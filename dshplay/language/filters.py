"""The filters and tests that playbooks know from Ansible."""

from __future__ import annotations

import base64
import hashlib
import json
import os
import re
import shlex
from collections.abc import Callable
from functools import reduce
from typing import Any

from dshplay.harness.syntax import writer
from dshplay.harness.syntax.document import parse
from dshplay.harness.syntax.merge import overlay
from dshplay.harness.syntax.values import Js
from dshplay.language.arguments import BOOLEANS


def _bool(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in (*BOOLEANS, "1", "0", "", "none"):
        raise ValueError(f"'{value}' is neither true nor false")
    return BOOLEANS.get(word, word == "1")


def _refuse(value: Any) -> Any:
    raise TypeError(f"JSON cannot hold {str(value) if not isinstance(value, Js) else '!!js'}")


def _to_json(value: Any, **options: Any) -> str:
    return json.dumps(value, default=_refuse, **options)


def _from_yaml(text: str) -> Any:
    value = parse("from_yaml", str(text).encode(), private=True).value
    _to_json(value)  # text must not turn into code
    return value


def _combine(*mappings: dict[Any, Any], recursive: bool = False) -> Any:
    return reduce(overlay if recursive else lambda base, top: {**base, **top}, mappings)


def _regex_search(text: str, pattern: str) -> str | None:
    found = re.search(pattern, str(text))
    return found[0] if found else None


FILTERS: dict[str, Callable[..., Any]] = {
    "b64decode": lambda text: base64.b64decode(str(text)).decode(),
    "b64encode": lambda text: base64.b64encode(str(text).encode()).decode(),
    "basename": lambda path: os.path.basename(str(path)),
    "bool": _bool,
    "combine": _combine,
    "dict2items": lambda mapping: [{"key": key, "value": value} for key, value in mapping.items()],
    "dirname": lambda path: os.path.dirname(str(path)),
    "from_json": lambda text: json.loads(str(text)),
    "from_yaml": _from_yaml,
    "hash": lambda text, algorithm="sha1": hashlib.new(str(algorithm), str(text).encode()).hexdigest(),
    "items2dict": lambda items: {item["key"]: item["value"] for item in items},
    "quote": lambda text: shlex.quote(str(text)),
    "regex_replace": lambda text, pattern, replacement="": re.sub(pattern, replacement, str(text)),
    "regex_search": _regex_search,
    "ternary": lambda condition, yes, no: yes if condition else no,
    "to_json": _to_json,
    "to_nice_json": lambda value, indent=4: _to_json(value, indent=indent, sort_keys=True),
    "to_nice_yaml": writer.dump,
    "to_yaml": lambda value: writer.inline(value) + "\n",
}

TESTS: dict[str, Callable[..., bool]] = {
    "changed": lambda result: bool(result["changed"]),
    "failed": lambda result: bool(result["failed"]),
    "match": lambda text, pattern: re.match(pattern, str(text)) is not None,
    "search": lambda text, pattern: re.search(pattern, str(text)) is not None,
    "skipped": lambda result: bool(result.get("skipped")),
    "succeeded": lambda result: not result["failed"],
    "success": lambda result: not result["failed"],
}
