"""The front matter that a skill needs. The harness passes over a skill with any other, and prints nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dshplay.errors import Problem, did_you_mean
from dshplay.harness.syntax.document import Document, Node
from dshplay.harness.syntax.source import Source
from dshplay.harness.syntax.values import key_text

SKILL_FILE = "SKILL.md"
_FRONT_MATTER = r"---\r?\n(?:.*\n)*?(?=---\r?(?:\n|\Z))"
_NAME = r"[a-z0-9]+(?:-[a-z0-9]+)*"
_SWITCHES = ("disable-model-invocation", "user-invocable")
_SWITCH_WORDS = ("true", "false", "yes", "no", "on", "off", "1", "0")
_OLD_SWITCHES = {
    "disableModelInvocation": "disable-model-invocation",
    "modelInvocable": "disable-model-invocation",
    "userInvocable": "user-invocable",
}


def has_front_matter(source: Source) -> bool:
    return source.text.lstrip().startswith("---")


def faults(source: Source, label: str) -> Iterator[Problem]:
    for problem in _faults(source):
        message = f"agents never see the skill {label}: {problem.message}"
        yield Problem(message, problem.fix, problem.position, "bad-skill")


def _faults(source: Source) -> Iterator[Problem]:
    found = re.match(_FRONT_MATTER, source.text)
    if not found:
        yield _why_no_front_matter(source)
        return
    if garbled := source.undecodable():
        yield garbled
        return
    try:
        document = Document(Source(source.name, found[0].encode()))
    except Problem as problem:
        if problem.position and re.match(r"""[\w-]+: +[^'"\s].*:(?:\s|$)""", problem.position.text):
            problem.fix = "put the value in quotes, since it holds `: `"
        if problem.rule != "unknown-tag":  # the parser for skills lets those pass
            yield problem
        return
    if document.root is None or not isinstance(document.value, dict):
        yield Problem("its front matter is no mapping", "write `name:` and `description:`", source.position(0))
    else:
        yield from _fields(document, document.root)


def _why_no_front_matter(source: Source) -> Problem:
    """Name what an editor does not show, if that is the cause."""
    if source.newline == "\r":
        return Problem("its lines end in a bare CR, so they are read as one", "save it with LF", source.position(0))
    if source.text.startswith("---") and (padded := re.search(r"(?m)^---([^\S\r\n]+)\r?$", source.text)):
        return Problem("white space follows `---`", "remove it", source.position(padded.start(1)))
    fix = "start the file with a line of `---`, then `name:` and `description:`, and another line of `---`"
    return Problem("it has no front matter", fix, source.position(0))


def _fields(document: Document, root: Node) -> Iterator[Problem]:
    pairs = root.pairs()
    for name in ("name", "description"):
        if name not in pairs:
            near = next((key for key in pairs if did_you_mean(key, [name])), None)
            fix = f"write `{name}` in place of `{near}`" if near else f"add `{name}:`"
            yield Problem(f"it has no `{name}`", fix, document.position(pairs[near][0] if near else root))
        elif not (isinstance(pairs[name][1].value, str) and pairs[name][1].value):
            yield Problem(f"`{name}` is empty or not text", "write it in quotes", document.position(pairs[name][0]))
    for name, (key, item) in pairs.items():
        if name == "name" and isinstance(item.value, str) and item.value and not re.fullmatch(_NAME, item.value):
            fix = "use lower-case letters and digits, with single hyphens between them"
            yield Problem(f"'{item.value}' cannot be a skill's name", fix, document.position(item))
        elif name in _OLD_SWITCHES:
            yield Problem(f"`{name}` is no longer read", f"use `{_OLD_SWITCHES[name]}`", document.position(key))
        elif name in _SWITCHES and key_text(item.value).lower() not in _SWITCH_WORDS:
            yield Problem(f"`{name}` is not a boolean", "write true or false", document.position(item))
