"""A playbook's values before they are rendered. Only text that the playbook wrote is an expression, never a result."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from dshplay.errors import Position, Problem


class Omit:
    """`default(omit)`: leave this key out."""


class Undefined(Problem):
    """A name or a lookup has no value. A `default` further out may still make up for it."""


class NotKnown(Exception):
    """An expression needs the result of an action that `--check` did not run."""


class Expression:
    """The type of an argument that is written without braces. The module gets its text and its value."""

    def __init__(self, source: str, value: Any) -> None:
        self.source, self.value = source, value

    def __repr__(self) -> str:
        return f"{self.source}={self.value!r}"


class Condition(Expression):
    """An expression that must give true or false."""


class Expr(NamedTuple):
    """Text with Jinja in it.

    A `value` that is one `{{ }}` keeps its type, a `file` is always text, and a `condition` has no braces.
    """

    source: str
    position: Position
    kind: Literal["value", "file", "condition"] = "value"
    wrap: type[Expression] | None = None


class Templated(NamedTuple):
    """A list or mapping with expressions in it. Any other value is data, and needs no walk."""

    tree: list[Any] | dict[Any, Any]


def is_pending(value: Any) -> bool:
    """Whether a value still has to be rendered."""
    return isinstance(value, Expr | Templated)


def expressions_in(value: Any) -> Iterator[Expr]:
    if isinstance(value, Expr):
        yield value
    elif isinstance(value, Templated):
        for item in (*value.tree, *value.tree.values()) if isinstance(value.tree, dict) else value.tree:
            yield from expressions_in(item)
