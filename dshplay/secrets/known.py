"""The secret values that one run knows of."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, MappingView
from functools import lru_cache
from typing import Any

from dshplay.secrets import names, shapes
from dshplay.secrets.names import Hint, Secrecy
from dshplay.secrets.shapes import MASK, SHORTEST

# Longer text is a payload or a command's output. It is still masked, but not searched for new secrets.
_LONGEST_SEARCHED = 1024 * 1024
# A shorter password of only letters or only digits, such as `postgres`, may be an ordinary word too.
_DISTINCTIVE = 12


class Fragment(str):
    """A piece of a secret that is too short to be recognised by its text, and so is marked by its type."""

    secrecy = Secrecy.HIDDEN


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def texts_in(data: Any) -> Iterator[str]:
    """Every string and number in nested data, keys included, as text."""
    waiting = [data]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            waiting += [*value, *value.values()]
        elif isinstance(value, list | tuple | MappingView):
            waiting.extend(value)  # type: ignore[arg-type]
        elif is_number(value):
            yield str(value)


class Secrets:
    """All of `values` are masked and make a file private. Those in `certain` are also refused on a command line."""

    def __init__(self, values: Iterable[str] = (), certain: Iterable[str] = ()) -> None:
        self.values = set(values)
        self.certain = set(certain)
        self._wordlike: set[str] = set()  # certain, unless the playbook also uses them as ordinary words
        self._searched: dict[str, Any] = {}

    def update(self, other: Secrets) -> None:
        self.values |= other.values
        self.certain |= other.certain
        self._wordlike |= other._wordlike

    def add(self, value: str, secrecy: Secrecy = Secrecy.HIDDEN) -> None:
        if secrecy < Secrecy.HIDDEN:
            return
        # Diffs show a value line by line, and quoted as YAML or JSON.
        quoted = (json.dumps(value, ensure_ascii=False)[1:-1], json.dumps(value)[1:-1], value.replace("'", "''"))
        for form in map(str.strip, {value, *value.splitlines(), *quoted}):
            if len(form) >= SHORTEST:
                self.values.add(form)
                if secrecy == Secrecy.CERTAIN:
                    is_wordlike = len(form) < _DISTINCTIVE and (form.isalpha() or form.isdigit())
                    (self._wordlike if is_wordlike else self.certain).add(form)

    def add_named(self, data: Any, hint: Hint = Hint.NONE) -> None:
        """Learn the secrets in nested data, by the names that they stand under and by their shapes."""
        waiting, seen = [(data, hint)], set()
        while waiting:
            value, hint = waiting.pop()
            if isinstance(value, str):
                if hint:
                    self.add(value, names.judge(hint, value))
                for found in _written_in(value) if len(value) <= _LONGEST_SEARCHED else ():
                    self.add(value[found.start : found.end], found.secrecy)
            elif isinstance(value, dict | list) and (id(value), hint) not in seen:
                seen.add((id(value), hint))
                for name, item in names.named_items(value):
                    waiting.append((item, max(names.hint_of(name), hint and _inherited(hint, value, name))))
            elif hint >= Hint.LIKELY and is_number(value):
                for text in {str(value), json.dumps(value)}:  # they differ for `012345`
                    self.add(text, names.judge(hint, text))

    def add_variable(self, name: str, value: Any) -> None:
        """Learn the secrets in a variable. Each item of a loop reads it anew, so it is searched only once."""
        if self._searched.get(name) is not value:
            self._searched[name] = value
            self.add_named(value, names.hint_of(name))

    def settle_wordlike(self, ordinary: Iterable[str]) -> None:
        """Make a password that is a plain word certain, unless it is also part of some `ordinary` text."""
        if self._wordlike:
            text = "\n".join(ordinary)
            self.certain.update(word for word in self._wordlike if word not in text)

    def found_in(self, text: str) -> list[str]:
        return [value for value in self.values if value in text]

    def secrecy_of(self, found: Iterable[str]) -> Secrecy:
        """The highest secrecy among known values."""
        is_certain = any(value in self.certain or value in self._wordlike for value in found)
        return Secrecy.CERTAIN if is_certain else Secrecy.HIDDEN

    def appear_in(self, content: bytes) -> bool:
        return any(value.encode(errors="replace") in content for value in self.values)

    def within(self, data: Any) -> Secrets:
        """Only those that `data` holds, so that whoever is sent it learns no secret from being told what to mask."""
        held = Secrets()
        if self.values:
            import pickle  # start-up cost

            # A pickle has every string and file as it is, whatever object holds it, but numbers in binary.
            numbers = [text for text in texts_in(data) if text[-1:].isdigit()]
            content = pickle.dumps((data, numbers))
            for value in self.values:
                if value.encode(errors="surrogatepass") in content:
                    held.add(value)
        held.certain = self.certain & held.values
        return held

    def mask(self, data: Any) -> Any:
        """Hide the known values in a text, or in the values of nested data."""
        if isinstance(data, Fragment):
            return MASK
        if isinstance(data, str):
            for value in sorted(self.found_in(data), key=len, reverse=True):
                data = data.replace(value, MASK)
            return data
        if isinstance(data, dict):
            return {key: self.mask(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self.mask(value) for value in data]
        return MASK if is_number(data) and str(data) in self.values else data

    def redact(self, data: Any) -> Any:
        """Make data fit to show: hide the known values, also in keys, and what is plainly written as a secret."""
        if isinstance(data, dict):
            return {self.mask(key): self.redact(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self.redact(value) for value in data]
        masked = self.mask(data)
        return shapes.mask_shapes(masked, Secrecy.HIDDEN) if isinstance(masked, str) else masked


@lru_cache(256)
def _written_in(text: str) -> list[shapes.Found]:
    """Cached, since one value is met as a variable, a loop's item and an argument."""
    return shapes.find_under("", text)


def _inherited(hint: Hint, container: Any, name: Any) -> Hint:
    """What the name of a list or mapping says of an item in it."""
    if isinstance(container, list) or hint == Hint.CONCEALED:
        return hint
    # `credential: {name: ...}` describes a secret, but the output of `register: token` is one.
    return min(hint, Hint.LIKELY) if name in ("stdout", "value") else Hint.NONE
