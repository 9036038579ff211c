"""Finds the secrets that are written into a text: a vendor's key, a URL's password, an option, a header."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from dshplay.secrets import names
from dshplay.secrets.names import Hint, Secrecy

MASK = "********"
# Masking a shorter value wherever it appears would garble unrelated text, and so give the value away.
SHORTEST = 4
# The start of a value is enough to tell whether it is a secret.
_LONGEST_JUDGED = 200


class Found(NamedTuple):
    """Where a secret is in a text."""

    start: int
    end: int
    name: str
    secrecy: Secrecy


class _Shape(NamedTuple):
    """The secret is the pattern's first group. Without one of `marks` in the text, the pattern is never compiled."""

    name: str
    marks: tuple[str, ...]
    pattern: str
    secrecy: Secrecy = Secrecy.CERTAIN
    confirm: Callable[[str], bool] = bool


def _is_mixed(text: str) -> bool:
    return text != text.lower() and text != text.upper() and names.looks_random(text)


_SHAPES = (
    _Shape("key", ("sk-", "k_live_"), r"\b(sk-[\w-]{16,}|[sr]k_live_\w{16,})"),
    _Shape("token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_"), r"\b((?:gh[pousr]|github_pat)_\w{20,})"),
    _Shape("token", ("npm_", "hf_"), r"\b((?:npm|hf)_[A-Za-z\d]{30,})"),
    _Shape("token", ("xox", "glpat-", "tvly-"), r"\b((?:xox[abprs]|glpat|tvly)-[\w-]{10,})"),
    _Shape("key", ("AKIA", "AIza"), r"\b(AKIA[A-Z\d]{16}|AIza[\w-]{35})"),
    _Shape("token", ("eyJ",), r"(?<![\w-])(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})"),
    _Shape("private_key", ("PRIVATE KEY",), r"BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s*([\w+/=\s\\]+[\w+/=])"),
    _Shape("password", ("@",), r"://[^/\s:@]*:([^/\s]+)@"),
    _Shape("token", ("@",), r"://([\w-]{16,})@", confirm=names.looks_random),
    # As in a webhook's address. A commit or a checksum is in one case only.
    _Shape("token", ("https://",), r"https://\S{1,200}?[/:]([\w=-]{24,})(?![\w.=-])", Secrecy.HIDDEN, _is_mixed),
    _Shape("token", ("Bearer ", "bearer "), r"\b[Bb]earer +(?![A-Za-z]{1,15}\b(?![-.]\w))([\w.~+/=-]{6,})"),
    _Shape("password", ("curl",), r"""\bcurl\b.{0,400}? (?:-u ?|--user[ =])["']?[^\s:]+:([^\s"']+)"""),
    _Shape("password", ("sshpass", "mysql"), r"""\b(?:sshpass -p ?|mysql\w*\b.{0,200}? -p)(?!\d+:\d)["']?([^\s"']+)"""),
)
_MARKS = {mark for shape in _SHAPES for mark in shape.marks}

# An option's value may be the next word, or the next item of a list in JSON or YAML.
_OPTION = r"""(?P<option>--?[A-Za-z][\w-]*)(?:=|["']?(?:,?[ \t]+|,|\r?\n[ \t]*- ))"""
_ASSIGNMENT = r"""(?P<key>[\w-]+)\\?["']?[ \t]*(?P<sign>=(?!=)[ \t]*|:[ \t]+|:(?=\\?"))"""
_HEADER = r"(?P<header>[Xx]-[\w-]+|[Aa]uthorization):"
_NAME = rf"(?<![\w-])(?:{_OPTION}|{_ASSIGNMENT}|{_HEADER})"

_SCHEME = r"(?:(?:Bearer|Basic|[Tt]oken) +)?"
_QUOTED = rf"""\\"{_SCHEME}([^"\\\n]*)|"{_SCHEME}((?:[^"\\\n]|\\.)*)|'{_SCHEME}((?:[^'\n]|'')*)"""
# A quote ends an unquoted value only where it closes a string around the whole assignment.
_INNER_QUOTE = r"""["'](?![\s,\]})]|$)"""
_IN_URL = r"""([^&#\s"'<>]+)"""
_WORD = rf"""{_QUOTED}|(?![-{{\[])((?:[^\s"',]|,(?!\s)|{_INNER_QUOTE})+)"""
_REST_OF_LINE = rf"""{_QUOTED}|(?![\s{{\[|>]){_SCHEME}((?:[^\r\n,}}"']|{_INNER_QUOTE})+)"""
_WEBHOOK_PATH = (
    r"""(?:^|dsh_alerts\b.{0,200}?)[ \t"']*\burl["']?[ \t]*[:=][ \t"']*(?:\w+://)?[^\s/?]+[/?](?!/)([^"'{},\n]+)"""
)


def _shaped(text: str) -> Iterator[Found]:
    marks = {mark for mark in _MARKS if mark in text}
    for shape in _SHAPES if marks else ():
        if marks.intersection(shape.marks):
            for match in re.finditer(shape.pattern, text):
                if shape.confirm(match[1]) and not names.is_reference(match[1]):
                    yield Found(*match.span(1), shape.name, shape.secrecy)


def _value_after(name: re.Match[str], pattern: str, longest: int | None = None) -> tuple[int, str]:
    """Where the value that follows a name starts, and the value."""
    match = re.compile(pattern).match(name.string, name.end(), name.end() + (longest or len(name.string)))
    return (match.start(match.lastindex), match[match.lastindex].rstrip()) if match and match.lastindex else (0, "")


def _judge_written(hint: Hint, value: str) -> Secrecy:
    """Judge a value that stands in the open, where `secrets: [db]` is more likely to name secrets than to hold them."""
    return names.judge(Hint.MAYBE if hint == Hint.CONCEALED else hint, value)


def _named_value(match: re.Match[str]) -> Found | None:
    text, name = match.string, match["option"] or match["key"] or match["header"]
    hint = names.hint_of(name)
    if not hint:
        return None
    in_url = match["sign"] == "=" and text.endswith(("?", "&"), 0, match.start())
    is_word = match["option"] or match["sign"] == "="
    pattern = _IN_URL if in_url else _WORD if is_word else _REST_OF_LINE
    _, value = _value_after(match, pattern, _LONGEST_JUDGED)
    if in_url and len(value) >= 8:
        hint = max(hint, Hint.LIKELY)
    secrecy = _judge_written(hint, value)
    if not secrecy or names.is_reference(value):
        return None

    start, whole = _value_after(match, pattern)
    end = start + len(whole)
    # Prose has `token: ...` and `--token ...` too, so it takes more than the name to be sure.
    ends_line = text[end : end + 2].lstrip("\"'")[:1] in ("", "\r", "\n")
    is_passed = in_url or (match["option"] and hint == Hint.SURE)
    if len(value) < SHORTEST or " " in value:
        secrecy = Secrecy.SUSPECT
    elif not (names.looks_random(value) or (is_passed and names.has_digit(value) and "=" not in value)):
        stands_out = names.has_digit(value) or ends_line or in_url or (len(value) >= 8 and bool(is_word))
        secrecy = Secrecy.HIDDEN if stands_out or not value.isalpha() else Secrecy.SUSPECT
    return Found(start, end, name.lstrip("-"), secrecy)


def _named(text: str) -> Iterator[Found]:
    done = 0
    for match in re.finditer(_NAME, text):
        if match.start() >= done and (found := _named_value(match)):
            yield found
            # A short value may be prose with a surer secret in it. Reading a long one again would take too long.
            done = found.end if found.end - found.start > _LONGEST_JUDGED else done


def find(text: str, least: Secrecy = Secrecy.HIDDEN) -> list[Found]:
    """The secrets in a text, in order."""
    if text.replace("-", "").isalpha() and len(text) < 16:
        return []  # as most values are
    found = [*_shaped(text)]
    if names.mentions_a_secret(text):
        found += _named(text)
    return merged(each for each in found if each.secrecy >= least) if found else []


def merged(found: Iterable[Found]) -> list[Found]:
    """Put secrets in order, and make one of those that overlap."""
    kept: list[Found] = []
    for each in sorted(found, key=lambda each: each.start):
        if kept and each.start < (last := kept[-1]).end:
            kept[-1] = last._replace(end=max(last.end, each.end), secrecy=max(last.secrecy, each.secrecy))
        else:
            kept.append(each)
    return kept


def find_under(name: Hashable, text: str) -> list[Found]:
    """The secrets in the value of a key or an option. Under a name such as `password`, that is all of it."""
    hint = names.hint_of(name)
    secrecy = _judge_written(hint, text) if hint else Secrecy.PUBLIC
    if secrecy and len(text) >= SHORTEST and not names.is_reference(text):
        scheme = re.match(_SCHEME, text)
        return [Found(scheme.end() if scheme else 0, len(text), str(name).lstrip("-"), secrecy)]
    # Longer text is often a manual, in which `password: string` is no secret.
    is_one_line = "\n" not in text.strip()
    return [each for each in find(text) if is_one_line or names.has_digit(text[each.start : each.end])]


def is_literal_secret(name: Hashable, value: object) -> bool:
    """Whether a value, as written, holds a secret. A very short one is taken for a placeholder."""
    return isinstance(value, str | int) and len(str(value)) >= 6 and bool(find_under(name, str(value)))


def replace(text: str, found: Iterable[Found], substitute: Callable[[Found], str]) -> str:
    parts, done = [], 0
    for each in found:
        parts += [text[done : each.start], substitute(each)]
        done = each.end
    return "".join([*parts, text[done:]])


def mask_shapes(text: str, least: Secrecy = Secrecy.SUSPECT) -> str:
    """Hide what looks like a secret, whether or not we were told of it."""
    return replace(text, find(text, least), lambda _: MASK)


def mask_random_words(text: str) -> str:
    """Hide every word that may be a key, in text that is known to hold secrets, but not which."""
    return re.sub(r"[\w+/=-]{12,}", lambda word: MASK if names.judge(Hint.MAYBE, word[0]) else word[0], text)


def mask_source_line(line: str) -> str:
    """Hide literal secrets in a line quoted by an error, keeping its columns."""
    # The pattern also covers a mistyped `value`, the very line that an error would quote.
    for match in re.finditer(r"""(?i)\bv[alue]{3,5}["']?[ \t]*:[ \t]*""", line):
        start, value = _value_after(match, _REST_OF_LINE)
        if not value.startswith(("{{", "!!js")):
            line = line[:start] + "*" * len(value) + line[start + len(value) :]
    # A webhook's token is in its path, in any shape. On a line of its own, nothing says which module a `url` is for.
    if webhook := re.search(_WEBHOOK_PATH, line):
        line = line[: webhook.start(1)] + "*" * len(webhook[1]) + line[webhook.end(1) :]
    return replace(line, find(line, Secrecy.SUSPECT), lambda each: "*" * (each.end - each.start))
