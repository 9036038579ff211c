"""Turning a parser's complaint into the mistake that people make."""

from __future__ import annotations

import re
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.syntax.source import Source

ROWS_AFTER_EMPTY_LIST = r"(?m)^[ \t]*\[\][ \t]*(?:#[^\r\n]*)?\r?\n(?=(?:[ \t]*(?:#[^\r\n]*)?\r?\n)*[ \t]*-\s)"

_ODD_SPACE = r"(?m)^[ -]*(?:[\w-]+:|-)[\xa0\u3000]"

# Matched against the offending line, in order: pattern, rule, message, fix.
_MISTAKES = (
    (r"\ufeff", "encoding", "a byte-order mark stands in the middle of the file", "remove it; joining files does this"),
    (r"^```", "yaml-syntax", "a Markdown fence was pasted into the file", "remove the ``` lines"),
    (r"^ *\t", "tab-indent", "a tab is used for indentation", "indent with spaces"),
    (
        r"^\s*[\xa0\u3000]",
        "yaml-syntax",
        "a non-breaking or full-width space is used for indentation",
        "use plain spaces",
    ),
    (r"(?<=[\s\[,])@", "unquoted-at", "a value that starts with @ must be quoted", "write it as '@scope/name'"),
    (
        r"""!!js\s+[^'"\s]""",
        "misparsed-js",
        "YAML does not read this `!!js` expression as one value",
        "put the whole expression in quotes after `!!js`",
    ),
    (r"(?<=[:-] )\{\{", "yaml-syntax", "a value that starts with {{ must be quoted", 'write it as "{{ ... }}"'),
    (r"\uff1a", "yaml-syntax", "a full-width colon stands where YAML needs ':'", "write ': '"),
)


def odd_space(source: Source, start: int, end: int) -> Problem | None:
    """After `key:` or `-`, it turns the whole line into one value."""
    found = re.compile(_ODD_SPACE).search(source.text, start, end)
    if not found:
        return None
    return Problem(
        "a non-breaking or full-width space stands where YAML needs a plain one",
        "retype it",
        source.position(found.end() - 1),
        "yaml-syntax",
    )


def explain(source: Source, error: Any) -> Problem:
    if odd := odd_space(source, 0, len(source.text)):
        return odd
    if empty := re.search(ROWS_AFTER_EMPTY_LIST, source.text):
        message = "rows follow `[]`, which has already closed the list"
        return Problem(message, "delete the `[]` line", source.position(empty.start()), "rows-after-empty-list")
    offset = min(error.problem_mark.index, len(source.text))
    if "escape" in error.problem:
        message = "a backslash in double quotes starts an escape"
        return Problem(message, "use single quotes for a Windows path", source.position(offset), "bad-escape")
    # An unclosed quote or a key without a colon is noticed late, and its start is the better place.
    if error.context_mark and ("end of stream" in error.problem or "simple key" in error.context):
        offset = error.context_mark.index
    start, end = source.line_span(offset)
    for pattern, rule, message, fix in _MISTAKES:
        if found := re.search(pattern, source.text[start:end]):
            return Problem(message, fix, source.position(start + found.start()), rule)
    fix = "check the indentation and brackets, and quote values that hold ': ' or ' #'"
    complaint = "" if source.private else f": {error.problem}"
    return Problem(f"this is not valid YAML{complaint}", fix, source.position(offset), "yaml-syntax")
