"""Checks one patch file alone, without the tree that it patches."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dshplay.errors import Problem, did_you_mean
from dshplay.harness.composition import child_entries
from dshplay.harness.literal_secrets import literal_secrets
from dshplay.harness.patchfile import fatal_shapes
from dshplay.harness.rulebook import lenient
from dshplay.harness.syntax.document import Document, Node
from dshplay.harness.syntax.values import Js, key_text, truthy

ROW_KEYS = ("id", "name", "config", "disabled", "inject", "group", "isolate", "intercept")
MEANS_FALSE = ("no", "n", "off", "false", "0")
MEANS_TRUE = ("yes", "y", "on", "true", "1")
_STRINGS = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)


def check_patch_file(document: Document) -> Iterator[Problem]:
    yield from fatal_shapes(document)
    if document.root is None or not isinstance(document.value, list):
        return
    garbled = document.source.undecodable()
    if garbled and not re.search(r"\\udc[89a-f]", ascii(document.value)):
        yield lenient(garbled)
    elif garbled:
        yield garbled
    for patch in document.root.items:
        if isinstance(patch.value, dict):
            yield from _patch(document, patch)
    yield from _values(document, document.root, "")
    yield from literal_secrets(document, "keep it in .env, and read it with `!!js process.env.NAME`")


def _patch(document: Document, patch: Node) -> Iterator[Problem]:
    insert = patch.get("insert")
    if insert and isinstance(insert.value, list):
        for name, (key, _) in patch.pairs().items():
            if name not in ("id", "insert"):
                fix = "indent it under the row that it belongs to, or start a new patch with `- `"
                yield Problem(f"'{name}' is ignored beside `insert`", fix, document.position(key), "ignored-key")
        yield from _entries(document, insert)
    elif not insert or insert.value is None:
        if not truthy(patch.value.get("id")):
            fix = "add the `id` of the row to change; a new row goes under `insert`"
            yield Problem("this patch has no id, so it is skipped", fix, document.position(patch), "missing-id")
        yield from _row(document, patch)


def _entries(document: Document, entries: Node) -> Iterator[Problem]:
    for entry in entries.items:
        if isinstance(entry.value, dict):
            yield from _row(document, entry)
        named = isinstance(entry.value, dict) and (isinstance(entry.value.get("name"), str) or "<<" in entry.value)
        if entry.value is not None and not named:
            fix = "write it as `- id: ...` with a `name:` that is its package or file"
            yield Problem("this row names no plugin", fix, document.position(entry), "bad-insert")


def _row(document: Document, row: Node) -> Iterator[Problem]:
    for name, (key, value) in row.pairs().items():
        if name not in (*ROW_KEYS, "insert", "<<"):
            fix = did_you_mean(name, (*ROW_KEYS, "insert"), "a plugin's settings go under `config`")
            fix = "switch a row off with `disabled: true`" if name in ("remove", "delete", "enabled") else fix
            yield Problem(f"the harness ignores the key '{name}'", fix, document.position(key), "unknown-key")
        elif name == "disabled" and isinstance(value.value, str) and value.value:
            meant = value.value.strip().lower() in MEANS_TRUE
            message = f"`disabled` is the text '{value.value}', which switches the row off"
            problem = Problem(
                message, "write true or false, or tag it `!!js`", document.position(value), "string-disabled"
            )
            yield lenient(problem, meant)
        elif name == "config" and child_entries(row.value):
            yield from _entries(document, value)


def _values(document: Document, node: Node, name: str) -> Iterator[Problem]:
    if node.kind == "alias":
        return
    if node.kind == "scalar" or isinstance(node.value, Js):
        if found := _scalar(node, name):
            yield Problem(found[1], found[2], document.position(node), found[0])
        return
    for key in node.keys:
        if key.value == "<<" and not key.style:
            fix = "write the keys out; an alias can still stand for a whole value"
            yield Problem("the harness does not merge `<<`", fix, document.position(key), "merge-key")
        elif isinstance(key.value, dict | Js):
            message = "this is read as a mapping with the key '[object Object]'"
            yield Problem(message, "put the whole value in quotes", document.position(key), "misparsed-js")
    for index, item in enumerate(node.items):
        yield from _values(document, item, key_text(node.keys[index].value) if node.keys else "")


def _scalar(node: Node, name: str) -> tuple[str, str, str] | None:
    value, text = node.value, node.text
    if isinstance(value, Js):
        if not _is_whole(value.source):
            return "misparsed-js", "this `!!js` expression is cut short", "put the whole expression in quotes"
    elif isinstance(value, str):
        if not node.style and name not in ("disabled", "id") and value.lower() in ("yes", "no", "on", "off"):
            return "loose-boolean", f"'{value}' is text, not a boolean", "write true or false, or quote it"
        if "${" in value and (found := re.fullmatch(r"(?:Bearer )?\$\{(\w+)\}", value)):
            return "env-placeholder", f"{found[0]} is not expanded", f"write `!!js process.env.{found[1]}`"
    elif type(value) is int and text.lstrip("+-").startswith("0b"):
        return "surprising-number", f"this is read as {value}, and by later releases as text", "write it in decimal"
    elif type(value) is int and text.lstrip("+-").isdigit() and str(value) != text.lstrip("+"):
        return "surprising-number", f"this is read as {value}", "quote it if it is text, or write 0o for octal"
    return None


def _is_whole(source: str) -> bool:
    """False only when it surely cannot be JavaScript. A slash or backtick may hide anything, so those pass."""
    bare = _STRINGS.sub("_", source).strip()
    if "/" in bare or "`" in bare:
        return True
    balanced = all(bare.count(opening) == bare.count(closing) for opening, closing in ("()", "[]", "{}"))
    return bool(bare) and balanced and not re.search(r"""['"]|[?:|&=]$""", bare)
