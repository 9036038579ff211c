"""Parsing a file into values that remember where they stand."""

from __future__ import annotations

import re
from copy import deepcopy
from typing import Any, ClassVar

from dshplay.errors import Position, Problem
from dshplay.harness.syntax import events
from dshplay.harness.syntax.diagnosis import explain, odd_space
from dshplay.harness.syntax.events import yaml
from dshplay.harness.syntax.source import Source
from dshplay.harness.syntax.values import Js, from_json_form, key_text, type_plain

MAX_DEPTH = 100  # the harness's own limit
MAX_VALUES = 200_000

_CORE = "tag:yaml.org,2002:"
_TAG_TYPES: dict[str, tuple[type, ...]] = {"null": (type(None),), "bool": (bool,), "int": (int,), "float": (int, float)}
_UNPRINTABLE = "[\x01-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]"
_DOCUMENT_END = r"(?m)^\.\.\.(?=\s)"
_NEXT_DASH = r"(?:\s|#[^\r\n]*[\r\n])*-\s"
_CONTROL = "[\x01-\x08\x0b\x0c\x0e-\x1f]"


class Node:
    """`kind` is scalar, list, map or alias. `style` is a scalar's quote or block mark, or `flow` for `[]` and `{}`."""

    __slots__ = ("anchor", "end", "items", "keys", "kind", "size", "start", "style", "tag", "text", "value")

    def __init__(self, kind: str, event: Any) -> None:
        self.kind = kind
        self.start: int = event.start_mark.index
        self.end: int = event.end_mark.index
        self.anchor: str | None = event.anchor
        self.tag: str | None = None
        self.style = ""
        self.text = ""
        self.value: Any = None
        self.size = 1
        # For a map, `keys[i]` names `items[i]`. An alias has its target's.
        self.keys: list[Node] = []
        self.items: list[Node] = []

    def pairs(self) -> dict[str, tuple[Node, Node]]:
        return {key_text(key.value): (key, item) for key, item in zip(self.keys, self.items, strict=False)}

    def get(self, name: str) -> Node | None:
        return next((item for key, item in zip(self.keys, self.items, strict=False) if key.value == name), None)


class Document:
    """One YAML or JSON document, read as the harness reads it. `root` is None when there is only comment."""

    extra_tags: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: Source) -> None:
        self.source = source
        # js-yaml supplies a missing final newline, which shows in a closing block scalar.
        self.text = source.text if source.text.endswith(("\n", "\r")) else source.text + source.newline
        self.root = self._parse()
        self.value: Any = self.root.value if self.root else None

    def position(self, node: Node | None) -> Position:
        return self.source.position(node.start if node else 0)

    def _parse(self) -> Node | None:
        text, self._restore = events.hide_odd_characters(self.text)
        for parser in events.PARSERS:
            self._anchors: dict[str, Node] = {}
            self._count = 0
            self._block_column = -1
            self._next = parser(text).get_event
            try:
                return self._stream()
            except yaml.MarkedYAMLError as error:
                failure = error
        raise explain(self.source, failure)

    def _refuse(self, offset: int, rule: str, message: str, fix: str) -> Problem:
        return Problem(message, fix, self.source.position(offset), rule)

    def _stream(self) -> Node | None:
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            return None
        root = self._node(self._next(), 1)
        end = self._next().end_mark.index
        following = self._next()
        if not isinstance(following, yaml.StreamEndEvent):
            message = "a second YAML document starts here"
            raise self._refuse(following.start_mark.index, "several-documents", message, "remove this `---` line")
        if "..." in self.text and (again := re.compile(_DOCUMENT_END).search(self.text, end)):
            raise self._refuse(again.start(), "several-documents", "the document ends twice", "remove this `...` line")
        return root

    def _node(self, event: Any, depth: int) -> Node:
        if depth > MAX_DEPTH:
            message = f"values are nested more than {MAX_DEPTH} deep"
            raise self._refuse(event.start_mark.index, "too-large", message, "flatten them")
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event, depth)
        node = self._scalar(event) if kind is yaml.ScalarEvent else self._collection(event, depth)
        self._grow(node, 1)
        if node.anchor:
            self._anchors[node.anchor] = node
        return node

    def _grow(self, node: Node, size: int) -> None:
        self._count += size
        if self._count > MAX_VALUES:
            message = f"the file holds more than {MAX_VALUES:,} values, counting what its aliases repeat"
            raise self._refuse(node.start, "too-large", message, "split it, or use fewer aliases")

    def _alias(self, event: Any, depth: int) -> Node:
        node = Node("alias", event)
        target = self._anchors.get(event.anchor)
        if target is None:
            message = f"the alias *{event.anchor} names no finished anchor above it"
            raise self._refuse(node.start, "yaml-syntax", message, "define the anchor first, or quote the value")
        self._grow(node, target.size + len(target.text) // 100)
        if depth + _depth(target) > MAX_DEPTH + 1:
            raise self._refuse(node.start, "too-large", f"values are nested more than {MAX_DEPTH} deep", "flatten them")
        node.size, node.keys, node.items = target.size + len(target.text) // 100, target.keys, target.items
        node.tag, node.text, node.style = target.tag, target.text, target.style
        # A copy, so that a change to one place can never reach another.
        node.value = deepcopy(target.value)
        return node

    def _scalar(self, event: Any) -> Node:
        node = Node("scalar", event)
        node.tag, node.style, text = event.tag, event.style or "", event.value
        if self._restore:
            text = self._restore(text)
            forbidden = _CONTROL if node.style in ("'", '"') else _UNPRINTABLE
            if re.compile(forbidden).search(self.text, node.start, node.end):
                raise self._refuse(node.start, "yaml-syntax", "this value holds a control character", "remove it")
        if node.style == '"' and not text.isascii() and "\\u" in self.text[node.start : node.end]:
            # JSON spells an emoji as two escapes.
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        if not node.style and event.end_mark.line > event.start_mark.line:
            self._check_continuation(node)
        if not node.style and not text.isascii() and re.match(r"(?:[\w-]+:|-)[\xa0\u3000]", text):
            line, _ = self.source.line_span(node.start)
            if problem := odd_space(self.source, line, node.end):
                raise problem
        node.text = text
        if node.tag is None:
            node.value = text if node.style else type_plain(text)
        else:
            node.value = self._tagged(node, node.tag)
        return node

    def _check_continuation(self, node: Node) -> None:
        """Inside brackets PyYAML lets a plain scalar go on at any indentation, and js-yaml does not."""
        for line in re.compile(r"[\r\n]( *)[^ \r\n]").finditer(self.text, node.start, node.end):
            if len(line[1]) <= self._block_column and node.tag is None and node.anchor is None:
                message = "this line continues the value above it"
                raise self._refuse(line.end(1), "yaml-syntax", message, "add the missing comma, or indent it")

    def _tagged(self, node: Node, tag: str) -> Any:
        name = tag.removeprefix(_CORE) if tag.startswith(_CORE) else ""
        if name == "js" and (node.text or node.style):
            return Js(node.text)
        if name == "str" or tag in self.extra_tags:
            return node.text
        if tag == "!":
            return node.text if node.text or node.style else None
        if name in ("map", "seq") and not (node.text or node.style):
            return {} if name == "map" else []
        if type(typed := type_plain(node.text)) in _TAG_TYPES.get(name, ()):
            return typed
        raise self._bad_tag(node, tag)

    def _bad_tag(self, node: Node, tag: str) -> Problem:
        shown = tag.replace(_CORE, "!!")
        if shown == "!!js":
            fix = "put the whole expression in quotes after `!!js`"
            return self._refuse(node.start, "misparsed-js", "`!!js` takes one non-empty scalar", fix)
        fix = "write `!!js`" if shown.lower() in ("!js", "!!js") else "remove the tag, or quote the value"
        return self._refuse(node.start, "unknown-tag", f"the tag `{shown}` cannot be used here", fix)

    def _collection(self, event: Any, depth: int) -> Node:
        is_map = type(event) is yaml.MappingStartEvent
        node = Node("map" if is_map else "list", event)
        node.tag, node.style = event.tag, "flow" if event.flow_style else ""
        if node.tag and node.tag not in ("!", _CORE + ("map" if is_map else "seq"), *self.extra_tags):
            raise self._bad_tag(node, node.tag)
        closing: Any = yaml.MappingEndEvent if is_map else yaml.SequenceEndEvent
        before, outer_column = self._count, self._block_column
        if not node.style:
            # For a list level with its parent's keys, the mark is past the dash.
            self._block_column = event.end_mark.column - (self.text[event.end_mark.index - 1] == "-")
        while type(event := self._next()) is not closing:
            if is_map:
                node.keys.append(self._node(event, depth + 1))
                event = self._next()
            node.items.append(self._node(event, depth + 1))
        node.size += self._count - before
        self._block_column = outer_column
        last = node.items[-1] if node.items and not (is_map or node.style) else None
        if last and last.start == last.end and re.compile(_NEXT_DASH).match(self.text, last.end):
            message = "after this empty `-`, the harness reads the next item into the wrong list"
            raise self._refuse(last.start - 1, "yaml-syntax", message, "remove it, or write `- null`")
        node.end = event.end_mark.index if node.style else node.items[-1].end
        node.value = self._mapping(node) if is_map else [item.value for item in node.items]
        return node

    def _mapping(self, node: Node) -> Any:
        mapping: dict[str, Any] = {}
        for key, item in zip(node.keys, node.items, strict=True):
            name = key_text(key.value)
            if name in mapping:
                fix = "keep one of the two; if this starts a new row, put `- ` before it"
                raise self._refuse(key.start, "duplicate-key", f"the key '{name}' appears twice", fix)
            mapping[name] = item.value
        return from_json_form(mapping)


def _depth(node: Node) -> int:
    return 1 + max(map(_depth, node.items), default=0)


def parse(name: str, content: bytes, private: bool = False) -> Document:
    return Document(Source(name, content, private))
