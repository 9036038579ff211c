"""Making a document mean a new value by splicing its text. Bytes outside the changed values stay."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from dshplay.errors import Problem
from dshplay.harness.syntax import writer
from dshplay.harness.syntax.align import changes
from dshplay.harness.syntax.document import Document, Node, parse
from dshplay.harness.syntax.values import Js, key_text, same, to_json_form

_SPACE = re.compile(r"\s*")
_GAP = re.compile(r"(?:\s|#[^\r\n]*)*")
_PROPERTIES = re.compile(r"(?:[&!][^\s\[{]*|\s|#[^\r\n]*)*")
_ANCHOR_OR_ALIAS = re.compile(r"[&*]")
_REST_OF_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)")
_BLANK_LINES = re.compile(r"(?:[ \t]*(?:\r\n?|\n))*")
_KEEPS_BLANK_LINES = re.compile(r"(?:[&!]\S*\s+)*[|>]\d?\+")


def rewrite(document: Document, value: Any) -> bytes:
    """The document's bytes, changed to mean `value`. The result is parsed again before it is trusted."""
    source = document.source
    if same(document.value, value):
        return source.encode(source.text)
    message = "this file's layout cannot be edited without changing its meaning"
    failure = Problem(message, "write the entry in plain block style", document.position(document.root))
    for text in _attempts(document, value):
        content = source.encode(text)
        try:
            if same(parse(source.name, content, source.private).value, value):
                return content
        except Problem as problem:
            failure = problem
    raise failure


def _attempts(document: Document, value: Any) -> Iterator[str]:
    source = document.source
    # A `|` block swallows an indented comment below it; quotes never do.
    for literals in (True, False):
        text = _Splicer(document, literals).splice(value)
        if source.text and document.text != source.text:
            yield text.removesuffix(source.newline)
        yield text


class _Slot(NamedTuple):
    """Where a value stands: after which `:` or `-`, under which column, and in what kind of brackets."""

    start: int
    column: int
    after_dash: bool = False
    flow: bool = False
    json: bool = False


class _Entry(NamedTuple):
    start: int
    end: int
    slot: int
    key: Node | None
    node: Node


class _Splicer:
    def __init__(self, document: Document, literals: bool) -> None:
        self.document = document
        self.text = document.text
        self.newline = document.source.newline
        self.literals = literals
        self.edits: list[tuple[int, int, str]] = []
        # What each anchor will mean after the edit. An alias stays only if that is still what it should mean.
        self.anchors: dict[str, Any] = {}

    def splice(self, value: Any) -> str:
        root = self.document.root
        if root is None:
            return self.document.source.text + self._separator() + self._lines(writer.block(value, self.literals), 0)
        if value and self._is_stock_empty(root):
            lines = self._lines(writer.block(value, self.literals), self._column(root.start))
            self._edit(self._line_start(root.start), self._line_end(root.end), lines)
        else:
            self._update(
                root, value, _Slot(root.start, -2, after_dash=True, json=self.document.source.name.endswith(".json"))
            )
        pieces, done = [], 0
        for start, end, text in sorted(self.edits, key=lambda edit: edit[:2]):
            pieces += [self.text[done:start], text]
            done = max(done, end)
        return "".join(pieces) + self.text[done:]

    def _separator(self) -> str:
        written = self.document.source.text
        return self.text[len(written) :] if written else ""

    def _is_stock_empty(self, root: Node) -> bool:
        line = self.text[self._line_start(root.start) : self._line_end(root.end)]
        return line.lstrip(" ").rstrip("\r\n") == "[]"

    # Text

    def _edit(self, start: int, end: int, text: str = "") -> None:
        self.edits.append((start, end, text))

    def _skip(self, pattern: re.Pattern[str], offset: int) -> int:
        found = pattern.match(self.text, offset)
        return found.end() if found else offset

    def _line_start(self, offset: int) -> int:
        return self.document.source.line_span(offset)[0]

    def _line_end(self, offset: int) -> int:
        return self._skip(_REST_OF_LINE, offset)

    def _column(self, offset: int) -> int:
        return offset - self._line_start(offset)

    def _starts_line(self, offset: int) -> bool:
        return not self.text[self._line_start(offset) : offset].strip()

    def _lines(self, lines: list[str], column: int) -> str:
        return "".join(line + self.newline for line in writer.indented(lines, column))

    def _end(self, node: Node) -> int:
        """Where a value's own text ends. The parser also counts the blank lines below a block scalar."""
        if node.kind in ("map", "list") and not node.style:
            return self._end(node.items[-1])
        if node.kind != "scalar" or node.style not in ("|", ">"):
            return node.end
        text = self.text[node.start : node.end]
        if self._keeps_blank_lines(node):
            return node.start + len(re.sub(r"(?:\r\n?|\n)\Z", "", text))
        last = node.start + len(text.rstrip())
        return last + len(self.text[last : self._line_end(last)].rstrip("\r\n"))

    def _keeps_blank_lines(self, node: Node) -> bool:
        if node.kind in ("map", "list"):
            return not node.style and self._keeps_blank_lines(node.items[-1])
        return node.kind == "scalar" and _KEEPS_BLANK_LINES.match(self.text, node.start) is not None

    def _below(self, entry: _Entry) -> int:
        """The start of the first line that is not the entry's. Comments indented under it are its own."""
        column = self._column(entry.start)
        end = self._line_end(entry.end)
        while True:
            line = self._skip(_BLANK_LINES, end)
            content = self.text[line : self._line_end(line)]
            if not content.lstrip(" ").startswith("#") or content.index("#") <= column:
                return end
            end = line + len(content)

    # Values

    def _update(self, node: Node, value: Any, slot: _Slot) -> None:
        written = to_json_form(value) if isinstance(value, Js) and node.kind == "map" else value
        if node.kind == "alias":
            if node.anchor not in self.anchors or not same(self.anchors[node.anchor], value):
                self._replace(node, value, slot)
            return
        if node.kind == "scalar":
            if not same(node.value, value):
                self._replace(node, value, slot)
                return
        elif not isinstance(written, dict if node.kind == "map" else list) or not self._patch(node, written, slot):
            self._replace(node, value, slot)
            return
        if node.anchor:
            self.anchors[node.anchor] = value

    def _forget_anchors(self, node: Node) -> None:
        if node.kind != "alias":
            self.anchors.pop(node.anchor or "", None)
            for child in (*node.keys, *node.items):
                self._forget_anchors(child)

    def _replace(self, node: Node, value: Any, slot: _Slot) -> None:
        self._forget_anchors(node)
        end = self._end(node)
        nested = isinstance(value, dict | list) and bool(value)
        in_block = node.kind != "alias" and node.style in (("|", ">") if node.kind == "scalar" else ("",))
        first, *rest = writer.block(value, self.literals and slot.column >= 0)
        if slot.flow or (node.kind != "alias" and node.style == "flow") or not (nested or rest or in_block):
            self._replace_inline(node, value, slot)
        elif slot.after_dash:
            column = max(0, slot.column + 2)
            body = self.newline.join([first, *writer.indented(rest, column)])
            self._edit(slot.start, end, (" " if column else "") + body)
        else:
            # The new lines go below a comment that ends the old line.
            self._edit(slot.start, end, "" if nested else f" {first}")
            below = self._line_end(end)
            self._edit(below, below, self._lines([first, *rest] if nested else rest, slot.column + 2))

    def _replace_inline(self, node: Node, value: Any, slot: _Slot) -> None:
        quote = node.style if node.style in ("'", '"') else ""
        text = writer.as_json(value) if slot.json else writer.inline(value, slot.flow, quote)
        if node.anchor and node.kind != "alias":
            text = f"&{node.anchor} {text}"
            self.anchors[node.anchor] = value
        if node.start == node.end:
            has_mark = slot.after_dash or self.text[slot.start - 1] == ":"
            self._edit(slot.start, slot.start, (" " if has_mark else ": ") + text)
        else:
            self._edit(node.start, node.end, text)

    # Collections

    def _entries(self, node: Node) -> list[_Entry]:
        entries: list[_Entry] = []
        offset = self._skip(_PROPERTIES, node.start)
        for index, item in enumerate(node.items):
            key = node.keys[index] if node.keys else None
            if key:
                colon = self._skip(_GAP, key.end)
                start, slot = key.start, colon + 1 if self.text[colon : colon + 1] == ":" else key.end
            elif node.style:
                start = slot = item.start
            else:
                start = self._skip(_GAP, offset)
                slot = start + 1
            offset = slot if item.start == item.end else self._end(item)
            entries.append(_Entry(start, offset, slot, key, item))
        return entries

    def _patch(self, node: Node, value: Any, slot: _Slot) -> bool:
        """Edit a collection entry by entry. False when it has to be written anew."""
        if not _ANCHOR_OR_ALIAS.search(self.text, node.start, node.end) and same(node.value, value):
            return True
        entries = self._entries(node)
        kept: dict[int, Any]
        added: dict[int, Any] = {}  # after which old entry, -1 for the front
        if node.kind == "map":
            names = [key_text(key.value) for key in node.keys]
            kept = {index: value[name] for index, name in enumerate(names) if name in value}
            if fresh := {name: item for name, item in value.items() if name not in names}:
                added[max(kept, default=-1)] = fresh
        else:
            kept, added = changes(node.value, value)
        is_root = slot.column < 0 and not slot.flow
        if not node.style and not is_root and (not kept or (-1 in added and not self._starts_line(entries[0].start))):
            return False
        if node.style and node.keys and node.keys[0].start == node.start and (added or not kept):
            return False  # `[a: b]`, a mapping without braces
        json = bool(node.style) and self._is_json(node, slot.json)
        for index, entry in enumerate(entries):
            if index not in kept:
                self._forget_anchors(entry.node)
                continue
            if entry.key and entry.key.anchor:
                self._update(entry.key, entry.key.value, _Slot(entry.start, 0, flow=True))
            inner = _Slot(entry.slot, self._column(entry.start), entry.key is None, bool(node.style), json)
            self._update(entry.node, kept[index], inner)
        if node.style:
            self._splice_flow(node, entries, kept, added, json)
        else:
            self._splice_block(node, entries, kept, added)
        return True

    def _is_json(self, node: Node, inherited: bool) -> bool:
        if node.keys:
            return node.keys[0].style == '"'
        if node.items and node.items[0].style == "flow":
            return self._is_json(node.items[0], inherited)
        return inherited

    def _splice_block(self, node: Node, entries: list[_Entry], kept: dict[int, Any], added: dict[int, Any]) -> None:
        column, top = self._column(entries[0].start), self._line_start(entries[0].start)
        if not kept and not added:
            # An empty file stops the boot.
            self._edit(top, top, self._lines(["{}" if node.kind == "map" else "[]"], column))
        for after, items in added.items():
            offset = top if after < 0 else self._below(entries[after])
            self._edit(offset, offset, self._lines(writer.block(items, self.literals), column))
        above: _Entry | None = None
        for index, entry in enumerate(entries):
            if index in kept:
                above = entry
                continue
            end = self._below(entry)
            if above and self._keeps_blank_lines(above.node):
                end = self._skip(_BLANK_LINES, end)
            if self._starts_line(entry.start):
                self._edit(self._line_start(entry.start), end)
            else:
                # The entry shares its line with a dash, which passes to the next line that stays.
                self._edit(entry.start, self._skip(_SPACE, self._below(entries[min(kept) - 1])))

    def _splice_flow(
        self, node: Node, entries: list[_Entry], kept: dict[int, Any], added: dict[int, Any], json: bool
    ) -> None:
        opening = self._skip(_PROPERTIES, node.start) + 1
        if not kept:
            if entries or added:
                self._fill_flow(node, opening, entries, added.get(-1), json)
            return
        model = entries[-1].start
        indent = self.text[self._line_start(model) : model] if self._starts_line(model) else None
        separator = ", " if indent is None else "," + self.newline + indent
        for after, items in added.items():
            text = separator.join(self._flow_entries(items, json, indent))
            if after < 0:
                self._edit(entries[0].start, entries[0].start, text + separator)
            else:
                self._edit(entries[after].end, entries[after].end, separator + text)
        last_kept = max(kept)
        for index, entry in enumerate(entries):
            if index not in kept:
                self._remove_flow_entry(entry, entries[index - 1] if index > last_kept else None)

    def _remove_flow_entry(self, entry: _Entry, previous: _Entry | None) -> None:
        """An entry goes with the comma after it or, at the end of the list, the comma before it."""
        if previous is None:
            self._edit(entry.start, self._skip(_SPACE, self._skip(_GAP, entry.end) + 1))
            return
        comma = self._skip(_GAP, previous.end)
        if self.text[comma + 1 : entry.start].strip():
            self._edit(comma, comma + 1)
            self._edit(entry.start, entry.end)
        else:
            self._edit(comma, entry.end)

    def _fill_flow(self, node: Node, opening: int, entries: list[_Entry], items: Any, json: bool) -> None:
        """Brackets that lose all their entries, or get their first."""
        end = opening
        if entries:
            comma = self._skip(_GAP, entries[-1].end)
            end = comma + 1 if self.text[comma] == "," else entries[-1].end
            if "#" in self.text[opening : entries[0].start]:
                opening = entries[0].start
        if json and self._starts_line_of_json(node):
            line = self.text[self._line_start(node.start) : node.start]
            outer = line[: len(line) - len(line.lstrip())]
            inner = self.newline + outer + self._json_indent()
            body = inner + ("," + inner).join(self._flow_entries(items or [], json, inner.lstrip("\r\n")))
            self._edit(opening, node.end - 1, body + self.newline + outer if items else "")
        else:
            self._edit(opening, end, ", ".join(self._flow_entries(items or [], json, None)))

    def _starts_line_of_json(self, node: Node) -> bool:
        """Whether this is the value on a line of its own in indented JSON."""
        before = self.text[self._line_start(node.start) : node.start]
        return re.fullmatch(r'[ \t]+"[^"]*":\s*', before) is not None

    def _json_indent(self) -> str:
        found = re.search(r"(?m)^[ \t]+", self.text)
        return found[0] if found else "  "

    def _flow_entries(self, items: Any, json: bool, indent: str | None) -> list[str]:
        def text(value: Any) -> str:
            if not json:
                return writer.inline(value, flow=True)
            if indent is None:
                return writer.as_json(value)
            return writer.as_json(value, self._json_indent()).replace("\n", self.newline + indent)

        if isinstance(items, dict):
            return [f"{text(key)}: {text(item)}" for key, item in items.items()]
        return [text(item) for item in items]
