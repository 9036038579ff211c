"""Recognising secrets, and keeping them out of what is shown."""

from __future__ import annotations

import json
import re
from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import Any

MASK = "********"
# Masking a shorter value would garble unrelated text and so give the value away.
_SHORTEST = 4

_SECRET_WORD = (
    r"(?:api|access|secret|private|signing|license)[-_]?key|[-_]key|token|secret|passw(?:or)?d|passphrase|[-_]pass"
    r"|authorization|credential|cookie"
)
_SECRET_NAME = rf"(?i)(?:{_SECRET_WORD})$"
_KEY_SHAPE = r"\b(?:sk-[\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|npm_\w{30,}|xox[abp]-[\w-]{10,}|AKIA[A-Z\d]{16})"
_URL_PASSWORD = r"(://[^/\s:@]*:)[^/\s@]+(?=@)"
_REFERENCE = r"[A-Z]+(?:_[A-Z\d]+)+|.*(?:\$\{.*\}|\{\{.*\}\}|<.*>).*"
_LITERAL = r"""(?!["']?(?:\{\{|!!js|\*{8}))(?:"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[^\s{\[|>][^\n,}]*)"""
_ASSIGNMENT = r"""(?i)((?:%s)["']?[ \t]*(?::[ \t]+|:(?=")|=[ \t]*))(%s)"""


@lru_cache(1024)
def is_secret_name(name: Hashable) -> bool:
    return re.search(_SECRET_NAME, str(name)) is not None


def is_literal_secret(name: Hashable, text: str) -> bool:
    """By its shape, or by its name unless it is only the name of a variable or a placeholder."""
    if len(text) < 6:
        return False
    return has_key_shape(text) or (is_secret_name(name) and not re.fullmatch(_REFERENCE, text))


def has_key_shape(text: str) -> bool:
    return re.search(f"{_KEY_SHAPE}|{_URL_PASSWORD}", text) is not None


def mask_shapes(text: str) -> str:
    """Hide what looks like a secret, whether or not we were told of it."""
    text = re.sub(_KEY_SHAPE, MASK, text)
    text = re.sub(_URL_PASSWORD, rf"\1{MASK}", text)
    return re.sub(_ASSIGNMENT % (_SECRET_WORD, _LITERAL), rf"\1{MASK}", text)


def mask_source_line(line: str) -> str:
    """Hide literal secrets in a line quoted by an error, keeping its columns."""
    # `va..` also covers a mistyped `value`, the very line that an error would quote.
    assignment = _ASSIGNMENT % (rf"{_SECRET_WORD}|\bv[alue]{{3,5}}", _LITERAL)
    line = re.sub(assignment, lambda found: found[1] + "*" * len(found[2]), line)
    return re.sub(f"{_KEY_SHAPE}|{_URL_PASSWORD}", lambda found: "*" * len(found[0]), line)


class Secrets:
    """The secret values known to one run."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values: set[str] = set()
        for value in values:
            self.add(value)

    def add(self, value: str) -> None:
        # Diffs show a value line by line, and quoted as YAML or JSON.
        forms = {value, *value.splitlines(), json.dumps(value, ensure_ascii=False)[1:-1], value.replace("'", "''")}
        self.values.update(form.strip() for form in forms if len(form.strip()) >= _SHORTEST)

    def add_named(self, data: Any, secret: bool = False) -> None:
        """Learn the strings in `data` that sit under a key such as `apiKey`."""
        if isinstance(data, str) and secret:
            self.add(data)
        elif isinstance(data, dict):
            for key, value in data.items():
                self.add_named(value, isinstance(value, str | list) and is_secret_name(key))
        elif isinstance(data, list):
            for value in data:
                self.add_named(value, secret)

    def add_all(self, data: Any) -> None:
        if isinstance(data, str):
            self.add(data)
        elif isinstance(data, dict | list):
            for value in data.values() if isinstance(data, dict) else data:
                self.add_all(value)

    def appear_in(self, content: bytes) -> bool:
        return any(value.encode(errors="replace") in content for value in self.values)

    def mask(self, data: Any) -> Any:
        if isinstance(data, str):
            for value in sorted((value for value in self.values if value in data), key=len, reverse=True):
                data = data.replace(value, MASK)
            return data
        if isinstance(data, dict):
            return {key: self.mask(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self.mask(value) for value in data]
        return data
