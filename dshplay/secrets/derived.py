"""Follows a secret into the values that are made from it."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from dshplay.secrets import names
from dshplay.secrets.known import Fragment, Secrets, is_number, texts_in
from dshplay.secrets.names import Secrecy
from dshplay.secrets.shapes import MASK, SHORTEST

_LONGEST_OUTPUT = 1024 * 1024


def follow(secrets: Secrets, inputs: Sequence[Any], result: Any) -> Any:
    """Learn the secrets in the result of one operation, such as a filter or a slice. Returns the result to go on with.

    If an input holds a secret, then whatever the result has that the inputs' public text did not have is one too.
    So `db | to_json` makes no new secret, while `db | to_json | b64encode` is all secret. A boolean never is one.
    """
    if not secrets.values or result is None or isinstance(result, bool):
        return result
    if isinstance(result, Iterator):
        result = list(result)  # so that the next operation's inputs can be looked at
    inputs = [*map(_decoded, inputs)]
    if not isinstance(result, str | bytes):
        # From a list or a mapping, such an operation only picks values. `map` is followed item by item.
        inputs = [each for each in inputs if isinstance(each, str) or is_number(each)]
    texts = [*texts_in(inputs)]
    found = {value for text in texts for value in secrets.found_in(text)}
    fragments = [text for text in texts if isinstance(text, Fragment)]
    if not fragments and (not found or _holds_all(result, found)):
        return result
    secrecy = max([secrets.secrecy_of(found), *(each.secrecy for each in fragments)])
    marked = _Marker(secrets, "\n".join(secrets.mask(texts)), secrecy).mark(result)
    if isinstance(marked, list) and any(isinstance(item, Fragment) for item in marked):
        # Written to a file, the pieces lose their type.
        secrets.add(json.dumps(marked, default=str, ensure_ascii=False), secrecy)
    return marked


def _decoded(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _holds_all(result: Any, found: set[str]) -> bool:
    text = "\n".join(texts_in(_decoded(result)))
    return all(value in text for value in found)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _secret(secrets: Secrets, text: str, secrecy: Secrecy) -> str:
    if len(text.strip()) >= SHORTEST:
        secrets.add(text, secrecy)
        return text
    fragment = Fragment(text)
    fragment.secrecy = secrecy
    return fragment


class _Marker:
    """Makes a secret of each value, or each line of one, that cannot have come from the `public` text."""

    def __init__(self, secrets: Secrets, public: str, secrecy: Secrecy) -> None:
        self.secrets, self.secrecy = secrets, secrecy
        self.public = public.replace(MASK, " ")
        self.public_words = _words(self.public) | {"true", "false", "null", "none"}
        self.before = Secrets(secrets.values)

    def _is_new(self, text: str) -> bool:
        masked = self.before.mask(str(text))
        if words := _words(masked):
            return not words <= self.public_words
        return MASK not in masked and text.strip() not in self.public

    def mark(self, value: Any) -> Any:
        if isinstance(value, str) and "\n" not in value.strip():
            return _secret(self.secrets, value, self.secrecy) if self._is_new(value) else value
        if isinstance(value, str | bytes) or is_number(value):
            for line in filter(self._is_new, str(_decoded(value)).splitlines()):
                self.secrets.add(line, self.secrecy)
        elif isinstance(value, dict):
            self.secrets.add_named(value)
            return {key: self.mark(item) for key, item in value.items()}
        elif isinstance(value, list | tuple):
            return [*map(self.mark, value)]
        return value


def follow_into_text(secrets: Secrets, printed: list[Fragment], template: str, text: str) -> str:
    """Make a secret of each line into which a template has printed a fragment, since that cannot be masked alone."""
    secrecy = max(each.secrecy for each in printed)
    if "\n" not in text.strip():
        return _secret(secrets, text, secrecy)
    pieces = set(printed)
    for line in set(text.splitlines()) - set(template.splitlines()):
        if any(piece in line for piece in pieces):
            secrets.add(line, secrecy)
    return text


def _encodings(secret: str) -> list[str]:
    raw = secret.encode(errors="replace")
    # The end of base64 depends on what follows, such as a newline.
    encoded = base64.b64encode(raw[: len(raw) // 3 * 3]).decode()
    forms = (secret, secret[::-1], encoded, raw.hex(), quote(raw, safe=""))
    return [form.casefold() for form in forms if len(form) >= SHORTEST]


def follow_through_program(secrets: Secrets, given: Any, output: str) -> None:
    """Learn what a program made of the secrets that it was given.

    Most output of such a program is ordinary, so this takes only a part or a usual encoding of a secret, and an
    answer of one line that looks random, such as a hash or a new token.
    """
    found = {value for text in texts_in(given) for value in secrets.found_in(text)}
    forms = [form for value in found if secrets.secrecy_of([value]) == Secrecy.CERTAIN for form in _encodings(value)]
    if not forms:
        return
    is_one_line = "\n" not in output.strip()
    for word in set(re.findall(r"""[^\s"',;]{4,}""", output[:_LONGEST_OUTPUT])):
        if secrets.found_in(word):
            continue
        folded = word.casefold()
        may_be_part = not word.isalpha() or word == output.strip()
        if any(form in folded or (may_be_part and folded in form) for form in forms):
            secrets.add(word, Secrecy.CERTAIN)
        elif is_one_line and names.judge(names.Hint.MAYBE, word):
            secrets.add(word)
