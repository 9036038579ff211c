"""Stages the repairs that can mean only one thing. None moves a line, so that later findings keep their places."""

import re
from collections.abc import Callable
from pathlib import Path

from dshplay.errors import Problem
from dshplay.harness.syntax import writer
from dshplay.harness.syntax.source import Source
from dshplay.profile.checks.patches import MEANS_FALSE, MEANS_TRUE
from dshplay.profile.stage import Stage


def _boolean(found: re.Match[str]) -> str:
    word = found[1].lower()
    return "false" if word in MEANS_FALSE else "true" if word in MEANS_TRUE else found[0]


# Rule -> a pattern that is matched from the finding's column, and what takes its place.
_AT_COLUMN: dict[str, tuple[str, str | Callable[[re.Match[str]], str]]] = {
    "rows-after-empty-list": (r"[ \t]*\[\][ \t]*", ""),
    "unquoted-at": (r"@[\w@./~-]+(?=[ \t]*(?:[,\]}\r\n]|$|\s#))", lambda found: f"'{found[0]}'"),
    "unknown-tag": (r"(?i)!!?js(?=\s)", "!!js"),
    "string-disabled": (r"""["']?(\w+)["']?(?=[ \t]*(?:[,}#\r\n]|$))""", _boolean),
    "several-documents": (r"(?:---|\.\.\.)(?=(?:\s|#.*)*\Z)", ""),
    "encoding": ("\ufeff", ""),
}
# Rule -> the same, for the finding's whole line.
_IN_LINE: dict[str, tuple[str, Callable[[re.Match[str]], str]]] = {
    "bad-escape": (r'"([A-Za-z]:(?:\\[^\\"\']+)+)"', lambda found: f"'{found[1]}'"),
    "misparsed-js": (
        r"""^([\s-]*[\w-]+:[ \t]+!!js )([^'"\s>|][^#\r\n]*?)(?=\s*$)""",
        lambda found: found[1] + writer.inline(found[2], quote="'"),
    ),
}
FIXABLE = frozenset({*_AT_COLUMN, *_IN_LINE, "empty-file", "manifest-bom", "credentials-mode", "duplicate-bundle"})


def _repaired(problem: Problem, content: bytes) -> bytes:
    assert problem.position
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        return content.decode("utf-32" if content.startswith(b"\xff\xfe\0\0") else "utf-16").encode()
    source = Source("", content)
    text = source.text
    if problem.rule == "manifest-bom" or (problem.rule == "encoding" and problem.position.file.endswith(".env")):
        return text.encode(errors="surrogateescape")
    if problem.rule == "empty-file" and re.fullmatch(r"(?:\s|#.*|---)*", text):
        return source.encode(
            text + (source.newline if text and not text.endswith("\n") else "") + "[]" + source.newline
        )
    start, end = source.line_span(source.offset(problem.position.line))
    if problem.rule in _IN_LINE:
        return source.encode(text[:start] + re.sub(*_IN_LINE[problem.rule], text[start:end], count=1) + text[end:])
    start += problem.position.column - 1
    pattern, replacement = _AT_COLUMN.get(problem.rule, ("", ""))
    return source.encode(
        text[:start]
        + (re.sub(pattern, replacement, text[start:], count=1) if re.match(pattern, text[start:]) else text[start:])
    )


def stage_fixes(stage: Stage, problems: list[Problem]) -> list[Problem]:
    """Return the problems that now have a repair in the stage."""
    fixed = []
    fixable = [(each.position, each) for each in problems if each.position and each.rule in FIXABLE]
    # From the end, so that one repair does not move the next.
    for position, problem in sorted(fixable, key=lambda pair: pair[0], reverse=True):
        path = Path(position.file).absolute()
        if "node_modules" in stage.resolve(path).parts:
            continue  # the next install would undo it
        try:
            if problem.rule == "credentials-mode":
                changed = stage.set_attributes(path, 0o600)
            elif problem.rule == "duplicate-bundle":
                stage.profile.set_bundles(list(dict.fromkeys(stage.profile.bundles())))
                changed = True
            else:
                changed = stage.write(path, _repaired(problem, stage.read(path) or b""))
        except Problem, UnicodeError:
            continue
        fixed += [problem] * changed
    return fixed
