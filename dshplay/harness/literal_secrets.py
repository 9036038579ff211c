"""Finds the secrets that are written into a YAML file."""

from __future__ import annotations

from collections.abc import Iterator

from dshplay.errors import Problem
from dshplay.harness.syntax.document import Document, Node
from dshplay.harness.syntax.values import Js, key_text
from dshplay.secrets import is_literal_secret, shapes
from dshplay.secrets.names import Secrecy, named_items


def holds_secret(code: Js) -> bool:
    """Whether a `!!js` expression spells out a secret. In code, `token = x` is no sign of one."""
    return bool(shapes.find(code.source, Secrecy.CERTAIN))


def literal_secrets(document: Document, fix: str) -> Iterator[Problem]:
    for node in _secret_nodes(document.root, "") if document.root else ():
        # Masked here, since it may take the line before to tell that this one holds a secret.
        place = document.position(node)
        start, end = place.column - 1, place.column - 1 + node.end - node.start
        line = place.text[:start] + "*" * len(place.text[start:end]) + place.text[end:]
        yield Problem("this looks like a secret", fix, place._replace(text=line), "literal-secret")


def _secret_nodes(node: Node, name: str) -> Iterator[Node]:
    if node.kind == "alias" or node.tag == "!vault":
        return
    if isinstance(node.value, Js):
        yield from [node] if holds_secret(node.value) else []
    elif node.kind == "scalar":
        yield from [node] if is_literal_secret(name, node.value) else []
    else:
        values = [item.value for item in node.items]
        keys = [key_text(key.value) for key in node.keys]
        under = named_items(dict(zip(keys, values, strict=True)) if keys else values)
        for item, (key, _) in zip(node.items, under, strict=False):
            is_credential = name == "dsh_credential" and item is node.get("value")
            yield from _secret_nodes(item, "secret" if is_credential else key or name)
