"""YAML that an expression reads."""

from __future__ import annotations

from typing import Any

from dshplay.harness.syntax.document import Node, parse
from dshplay.language.values import Word


def from_text(text: str) -> Any:
    def data(node: Node) -> Any:
        if isinstance(node.value, list):
            return [*map(data, node.items)]
        if isinstance(node.value, dict):
            own = {
                key.value if type(key.value) is int else name: data(item) for name, (key, item) in node.pairs().items()
            }
            merged = own.pop("<<", [])
            # The mapping's own keys win, and then those of the first that it merges.
            layers = [*reversed(merged if isinstance(merged, list) else [merged]), own]
            return {key: value for layer in layers for key, value in layer.items()}
        return Word(node.value) if node.text in Word.MEANINGS and not (node.style or node.tag) else node.value

    root = parse("from_yaml", text.encode(), private=True).root
    return root and data(root)
