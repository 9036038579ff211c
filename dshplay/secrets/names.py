"""Judges a value by the name that it stands under, such as `apiKey`, `GITHUB_PAT` or `--token`."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise
from typing import Any


class Secrecy(IntEnum):
    PUBLIC = 0
    SUSPECT = 1  # masked where it stands in a log or a diff, and otherwise left alone
    HIDDEN = 2  # masked everywhere, and makes a file private
    CERTAIN = 3  # also refused on a command line


class Hint(IntEnum):
    """What a value's name or origin says about it."""

    NONE = 0
    MAYBE = 1  # `key`, `auth`, `token_prod`: a secret if it looks random
    CONCEALED = 2  # a vault's values, or those under `secrets`, among which are user names and hosts
    LIKELY = 3  # `gateway_key`, but also `project_key`
    SURE = 4  # `password`, `api_key`


_KINDS_OF_KEY = ("api", "access", "secret", "private", "signing", "license", "auth", "master", "encryption")
_SURE_ENDINGS = (
    *("token", "secret", "password", "passwd", "passphrase", "authorization", "credential", "cookie"),
    *(f"{kind}key" for kind in _KINDS_OF_KEY),
)
_ABBREVIATIONS = ("pass", "pat", "pwd")
_VAGUE = ("key", "keys", "tokens", "auth", "sig", "signature", "jwt", "bearer", *_ABBREVIATIONS)
_PLURALS = ("secrets", "passwords", "credentials", "apikeys")
# Words that make a name ordinary: first as in `max_token`, last as in `token_file`, or as in `sort_key`.
_ORDINARY_FIRST = ("max", "min", "num", "no", "eos", "bos", "pad", "ask", "use", "with", "show", "skip")
_ORDINARY_LAST = ("file", "path", "dir", "url", "id", "name", "env", "ref", "type")
_ORDINARY_BEFORE_LAST = ("sort", "cache", "public", "pub", "primary", "partition", "foreign", "per")
# Every name that is not `Hint.NONE` holds one of these, in lower case.
_STEMS = ("key", "token", "secret", "pass", "pwd", "pat", "auth", "credential", "cookie", "sig", "jwt", "bearer")
_NO_VALUE = ("", "true", "false", "yes", "no", "on", "off", "none", "null", "undefined")


def mentions_a_secret(text: str) -> bool:
    """A quick look that spares most text a closer one."""
    folded = text.lower().replace("path", "").replace("patch", "")
    return any(stem in folded for stem in _STEMS)


@lru_cache(4096)
def hint_of(name: Hashable) -> Hint:
    text = str(name)
    if not mentions_a_secret(text):
        return Hint.NONE
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text)]
    if not words:
        return Hint.NONE
    *before, last = words
    if before and (before[0] in _ORDINARY_FIRST or before[-1] in _ORDINARY_BEFORE_LAST or last in _ORDINARY_LAST):
        return Hint.NONE
    joined = "".join(words)
    if joined.endswith(_SURE_ENDINGS) or (before and last in _ABBREVIATIONS):
        return Hint.SURE
    if before and text.lower().endswith(("_key", "-key")):
        return Hint.LIKELY
    if joined.endswith(_PLURALS):
        return Hint.CONCEALED
    return Hint.MAYBE if last in _VAGUE or any(word in joined for word in _SURE_ENDINGS) else Hint.NONE


def is_secret_name(name: Hashable) -> bool:
    return hint_of(name) >= Hint.LIKELY


def named_items(data: dict[Any, Any] | list[Any]) -> Iterator[tuple[Any, Any]]:
    """Each item of a list or mapping, after the name that it stands under.

    That is its key, the option before it in `[--token, X]`, or the `name` beside it in `{name: TOKEN, value: X}`.
    """
    if isinstance(data, dict):
        label = data.get("name", data.get("key"))
        for key, item in data.items():
            yield (label if key == "value" and isinstance(label, str) else key), item
    else:
        for before, item in pairwise([None, *data]):
            yield (before if _is_option(before) and not _is_option(item) else ""), item


def _is_option(word: Any) -> bool:
    return isinstance(word, str) and word.startswith("-") and word.replace("-", "_").isidentifier()


def looks_random(text: str) -> bool:
    """Whether a stretch of the text changes between letters and digits, or between cases, as no word does."""
    for run in re.findall(r"[A-Za-z\d]{8,}", text):
        if sum(left.isdigit() != right.isdigit() for left, right in pairwise(run)) >= 3:
            return True
        if len(run) >= 16 and sum(left.isupper() != right.isupper() for left, right in pairwise(run)) > len(run) * 0.4:
            return True
    return False


def has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def is_reference(text: str) -> bool:
    """Whether the text only says where a secret is: `API_KEY`, `$TOKEN`, `{{ token }}` or `<your key>`."""
    if re.fullmatch(r"[A-Z]+(?:_[A-Z\d]+)+", text):
        return is_secret_name(text) or not has_digit(text)
    variable = r"^(?:\w+ )?\$(?:\(|[A-Z_][A-Z_\d]*$|[a-z_]+$)|^%\w+%$"
    return re.search(variable + r"|\$\{|\{\{|<[\w -]+>|^!!js|\*{4}", text) is not None


def _is_place(text: str) -> bool:
    """Whether this is a path or an address, as in `ssh_key: ~/.ssh/deploy`."""
    if re.fullmatch(r"[A-Za-z\d+/]+=*", text) and looks_random(text):
        return False  # base64 may start with a slash
    return re.search(r"^(?:~|\.{0,2})/|^[A-Za-z]:\\|^\w+://|^id_|\.(?:pem|key|pub|json|txt)$", text) is not None


def judge(hint: Hint, text: str) -> Secrecy:
    if hint == Hint.NONE or text.strip().lower() in _NO_VALUE:
        return Secrecy.PUBLIC
    if text.isupper() and "_" in text and text.isidentifier() and is_secret_name(text) and not has_digit(text):
        return Secrecy.PUBLIC  # `credential: GATEWAY_API_KEY` names one
    is_word = len(text.split()) == 1 and not text.startswith(("{", "["))
    is_token = is_word and len(text) >= 12 and looks_random(text) and not _is_place(text)
    if hint == Hint.MAYBE:
        return Secrecy.HIDDEN if is_token else Secrecy.PUBLIC
    if hint == Hint.CONCEALED:
        return Secrecy.CERTAIN if is_token else Secrecy.HIDDEN
    is_name = hint == Hint.LIKELY and len(text) < 16 and not has_digit(text)
    return Secrecy.HIDDEN if is_name or _is_place(text) or is_reference(text) else Secrecy.CERTAIN
