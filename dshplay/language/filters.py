"""The filters that playbooks know from Ansible. Imported only by an expression that has a filter."""

from __future__ import annotations

import base64
import hashlib
import itertools
import json
import math
import os
import re
import shlex
import time
from collections.abc import Callable, Iterable, Iterator, MappingView
from functools import reduce
from typing import Any
from urllib import parse

from dshplay.harness.syntax.values import Js
from dshplay.language import limits, lookups, patterns
from dshplay.language.arguments import BOOLEANS
from dshplay.language.values import as_tested

_LIST_MERGES: dict[str, Callable[[list[Any], list[Any]], list[Any]]] = {
    "replace": lambda old, new: new,
    "keep": lambda old, new: old,
    "append": lambda old, new: old + new,
    "prepend": lambda old, new: new + old,
    "append_rp": lambda old, new: [each for each in old if each not in new] + new,
    "prepend_rp": lambda old, new: new + [each for each in old if each not in new],
}
# The first line of a comment, the start of each of its lines, and its last line.
_COMMENTS = {
    "plain": ("", "# ", ""),
    "erlang": ("", "% ", ""),
    "c": ("", "// ", ""),
    "cblock": ("/*", " * ", " */"),
    "xml": ("<!--", " - ", "-->"),
}
_SIZE_PREFIXES = "BKMGTPEZY"
_URL_PARTS = ("fragment", "hostname", "netloc", "password", "path", "port", "query", "scheme", "username")
_UUID_NAMESPACE = "361E6D51-FAEC-444A-9079-341386DA8E2E"  # as Ansible documents it


def to_bool(value: Any) -> bool:
    word = str(int(value) if isinstance(value, float) and value.is_integer() else value).lower()
    if word not in (*BOOLEANS, "1", "0", "", "none"):
        raise ValueError(f"'{value}' is neither true nor false")
    return BOOLEANS.get(word, word == "1")


def _refuse(value: Any) -> Any:
    raise TypeError(f"JSON cannot hold {str(value) if not isinstance(value, Js) else '!!js'}")


def _to_json(value: Any, **options: Any) -> str:
    return json.dumps(value, default=_refuse, **options)


def _to_yaml(value: Any, **options: Any) -> str:
    import yaml  # start-up cost

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

    Dumper.add_representer(Js, lambda dumper, code: dumper.represent_scalar("tag:yaml.org,2002:js", code.source))
    Dumper.add_multi_representer(str, lambda dumper, text: dumper.represent_str(str(text)))
    Dumper.add_multi_representer(int, lambda dumper, number: dumper.represent_int(int(number)))
    Dumper.add_multi_representer(float, lambda dumper, number: dumper.represent_float(float(number)))
    text: str = yaml.dump(value, Dumper=Dumper, **{"allow_unicode": True, "default_flow_style": None, **options})
    return text if isinstance(value, list | dict) else text.removesuffix("...\n")


def _from_yaml(text: Any) -> Any:
    from dshplay.language.yaml_values import from_text  # start-up cost

    value = from_text(text) if isinstance(text, str) else text
    _to_json(value)  # text must not turn into code
    return value


def _combine(*given: Any, recursive: bool = False, list_merge: str = "replace") -> Any:
    def merged(base: Any, top: Any) -> Any:
        result = dict(base.items())
        for key, value in top.items():
            if recursive and isinstance(value, dict) and isinstance(result.get(key), dict):
                value = merged(result[key], value)
            elif isinstance(value, list) and isinstance(result.get(key), list):
                value = merge_lists(result[key], value)
            result[key] = value
        return result

    merge_lists = _LIST_MERGES[list_merge]
    return reduce(merged, lookups.flatten(given, 1), {})


def _regex_replace(
    text: Any,
    pattern: str = "",
    replacement: str = "",
    ignorecase: bool = False,
    multiline: bool = False,
    count: int = 0,
    mandatory_count: int = 0,
) -> str:
    with patterns.in_time():
        result, made = patterns.compiled(pattern, ignorecase, multiline).subn(replacement, str(text), count)
    if mandatory_count and made != mandatory_count:
        raise ValueError(f"the pattern matches {made} times, not {mandatory_count}")
    return result


def _regex_search(text: Any, pattern: str, *groups: str, ignorecase: bool = False, multiline: bool = False) -> Any:
    with patterns.in_time():
        found = patterns.compiled(pattern, ignorecase, multiline).search(str(text))
    if not (found and groups):
        return found[0] if found else None
    names = (group.removeprefix("\\").removeprefix("g<").removesuffix(">") for group in groups)
    return [found[int(name) if name.isdigit() else name] for name in names]


def _regex_findall(text: Any, pattern: str, multiline: bool = False, ignorecase: bool = False) -> list[Any]:
    with patterns.in_time():
        return patterns.compiled(pattern, ignorecase, multiline).findall(str(text))


def _ternary(value: Any, true_val: Any, false_val: Any, none_val: Any = None) -> Any:
    return none_val if value is None and none_val is not None else true_val if value else false_val


def _identity(value: Any) -> Any:
    """A key for a dictionary, which is the same for values that are equal."""
    return (json.dumps(value, sort_keys=True, default=repr),) if isinstance(value, list | dict) else value


def _distinct(items: Iterable[Any]) -> list[Any]:
    """Keep the first of each, also of lists and mappings."""
    return _unique(items, case_sensitive=True)


def _unique(items: Iterable[Any], case_sensitive: bool = False, attribute: str | None = None) -> list[Any]:
    kept: dict[Any, Any] = {}
    for item in items:
        key = item if attribute is None else reduce(lambda part, name: part[name], attribute.split("."), item)
        key = key.lower() if isinstance(key, str) and not case_sensitive else key
        kept.setdefault(_identity(key), item)
    return list(kept.values())


def _difference(left: Any, right: Any) -> list[Any]:
    return _distinct(each for each in left if each not in right)


def _lists(make: Callable[..., Iterator[Any]]) -> Callable[..., list[Any]]:
    return lambda *args, **options: limits.listed(map(list, make(*args, **options)))


def _hash(text: Any, hashtype: str = "sha1") -> str:
    return hashlib.new(str(hashtype), str(text).encode()).hexdigest()


def _urlsplit(url: str, query: str = "") -> Any:
    parts = {name: getattr(parse.urlsplit(url), name) for name in _URL_PARTS}
    return parts[query] if query else parts


def _to_uuid(text: Any, namespace: str = _UUID_NAMESPACE) -> str:
    import uuid  # start-up cost

    return str(uuid.uuid5(uuid.UUID(namespace), str(text)))


def _type_name(value: Any) -> str:
    value = [] if isinstance(value, MappingView) else value
    kinds = (bool, str, int, float, list, dict)
    return next((kind for kind in kinds if isinstance(value, kind)), type(value)).__name__


def _rekey(items: Any, key: str) -> dict[Any, Any]:
    members = list(items.values() if isinstance(items, dict) else items)
    if len(result := {each[key]: each for each in members}) < len(members):
        raise ValueError(f"two items have the same '{key}'")
    return result


def _comment(text: str, style: str = "plain", *, decoration: str | None = None) -> str:
    first, usual, last = _COMMENTS[style]
    lines = (((usual if decoration is None else decoration) + line).rstrip() for line in ("", *text.split("\n"), ""))
    return "\n".join([first, *lines, last] if first else lines)


def _human_readable(size: Any, isbits: bool = False, unit: str | None = None) -> str:
    fitting = [power for power in range(len(_SIZE_PREFIXES)) if size >= 1024**power] or [0]
    power = _SIZE_PREFIXES.index(unit[0].upper()) if unit else fitting[-1]
    small, letter = ("bits", "b") if isbits else ("Bytes", "B")
    return f"{size / 1024**power:.2f} {_SIZE_PREFIXES[power] + letter if power else small}"


def _human_to_bytes(size: Any, default_unit: str | None = None, isbits: bool = False) -> int:
    found = re.fullmatch(rf"(\d*\.?\d+) *(?:([{_SIZE_PREFIXES}kmgtpezy]){'b' if isbits else 'B'}?)?", str(size).strip())
    if not found:
        raise ValueError(f"'{size}' is not a size such as 10 {'Mb' if isbits else 'MB'}")
    return round(float(found[1]) * (1 << 10 * _SIZE_PREFIXES.index((found[2] or default_unit or "B")[0].upper())))


def _pprint(value: Any) -> str:
    import pprint  # start-up cost

    return pprint.pformat(value, sort_dicts=False)


def _random(end: Any, start: int = 0, step: int = 1, seed: Any = None) -> Any:
    """A number below `end`, or one of its items."""
    import random  # start-up cost

    chance = random.SystemRandom() if seed is None else random.Random(seed)
    return chance.randrange(start, end, step) if isinstance(end, int) else chance.choice(end)


def _shuffle(items: Iterable[Any], seed: Any = None) -> list[Any]:
    import random  # start-up cost

    shuffled = list(items)
    random.Random(seed).shuffle(shuffled)
    return shuffled


FILTERS: dict[str, Callable[..., Any]] = {
    "b64decode": lambda text, encoding="utf-8": base64.b64decode(str(text)).decode(encoding),
    "b64encode": lambda text, encoding="utf-8": base64.b64encode(str(text).encode(encoding)).decode(),
    "basename": lambda path: os.path.basename(str(path)),
    "bool": to_bool,
    "checksum": lambda text: _hash(text, "sha1"),
    "combinations": _lists(itertools.combinations),
    "combine": _combine,
    "comment": _comment,
    "commonpath": os.path.commonpath,
    "dict2items": lambda mapping, key_name="key", value_name="value": [
        {key_name: key, value_name: value} for key, value in mapping.items()
    ],
    "difference": _difference,
    "dirname": lambda path: os.path.dirname(str(path)),
    "expanduser": os.path.expanduser,
    "expandvars": os.path.expandvars,
    "flatten": lookups.flatten,
    "from_json": lambda text: json.loads(str(text)),
    "from_yaml": _from_yaml,
    "hash": _hash,
    "human_readable": _human_readable,
    "human_to_bytes": _human_to_bytes,
    "intersect": lambda left, right: _distinct(each for each in left if each in right),
    "items2dict": lambda items, key_name="key", value_name="value": {
        each[key_name]: each[value_name] for each in items
    },
    "log": lambda number, base=math.e: math.log10(number) if base == 10 else math.log(number, base),
    "md5": lambda text: _hash(text, "md5"),
    "normpath": os.path.normpath,
    "path_join": lambda parts: parts if isinstance(parts, str) else os.path.join(*parts),
    "permutations": _lists(itertools.permutations),
    "pow": math.pow,
    "pprint": _pprint,
    "product": _lists(itertools.product),
    "quote": lambda text: shlex.quote("" if text is None else str(text)),
    "random": _random,
    "realpath": os.path.realpath,
    "regex_escape": lambda text: re.escape(str(text)),
    "regex_findall": _regex_findall,
    "regex_replace": _regex_replace,
    "regex_search": _regex_search,
    "rekey_on_member": _rekey,
    "relpath": os.path.relpath,
    "root": lambda number, base=2: math.pow(number, 1 / base),
    "sha1": lambda text: _hash(text, "sha1"),
    "shuffle": _shuffle,
    "split": lambda text, *args, **options: text.split(*args, **options),
    "splitext": os.path.splitext,
    "strftime": lambda form, second=None, utc=False: time.strftime(
        form, (time.gmtime if utc else time.localtime)(None if second is None else float(second))
    ),
    "subelements": lookups.subelements,
    "symmetric_difference": lambda left, right: _difference(left, right) + _difference(right, left),
    "ternary": _ternary,
    "to_json": _to_json,
    "to_nice_json": lambda value, indent=4, **options: _to_json(value, indent=indent, **{"sort_keys": True, **options}),
    "to_nice_yaml": lambda value, indent=4, **options: _to_yaml(
        value, indent=indent, default_flow_style=False, **options
    ),
    "to_uuid": _to_uuid,
    "to_yaml": _to_yaml,
    "type_debug": lambda value: _type_name(as_tested(value)),
    "union": lambda left, right: _distinct([*left, *right]),
    "unique": _unique,
    "urldecode": parse.unquote_plus,
    "urlsplit": _urlsplit,
    "zip": _lists(zip),
    "zip_longest": _lists(itertools.zip_longest),
}
