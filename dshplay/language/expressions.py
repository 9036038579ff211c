"""Jinja expressions in a playbook. Only text that the playbook wrote is ever one, so no result is rendered again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from dshplay.errors import Position, Problem, located

if TYPE_CHECKING:
    from dshplay.language.jinja import Compiled


class Omit:
    """`default(omit)`: leave this key out."""


class Undefined(Problem):
    """A `default` further out may still make up for it."""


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
    """A `value` that is one `{{ }}` keeps its type, a `file` is always text, and a `condition` has no braces."""

    source: str
    position: Position
    kind: Literal["value", "file", "condition"] = "value"
    wrap: type[Expression] | None = None

    def compiled(self) -> Compiled:
        from dshplay.language import jinja

        return jinja.compiled(self)


class Templated(NamedTuple):
    """A list or mapping with expressions in it. Any other value is data, and needs no walk."""

    tree: list[Any] | dict[Any, Any]


def expressions_in(value: Any) -> Iterator[Expr]:
    if isinstance(value, Expr):
        yield value
    elif isinstance(value, Templated):
        for item in (*value.tree, *value.tree.values()) if isinstance(value.tree, dict) else value.tree:
            yield from expressions_in(item)


class Scope:
    """`lookup(kind, term, default=...)` also serves a template's includes, under the kind `include`."""

    def __init__(self, variables: Mapping[str, Any], lookup: Callable[..., Any]) -> None:
        self.variables = variables
        self.lookup = lookup
        self._values: dict[str, Any] = {"omit": Omit}
        self._resolving: list[str] = []

    def value(self, name: str) -> Any:
        if name not in self._values:
            if name in self._resolving:
                circle = " -> ".join([*self._resolving[self._resolving.index(name) :], name])
                raise Problem(f"a variable is defined by itself: {circle}", "rename one of them", rule="bad-template")
            self._resolving.append(name)
            try:
                self._values[name] = self.render(self.variables[name])
            finally:
                self._resolving.pop()
        return self._values[name]

    def render(self, value: Any) -> Any:
        if isinstance(value, Expr):
            if value.wrap:
                bare = value._replace(wrap=None)
                return value.wrap(value.source, self.holds(bare) if value.wrap is Condition else self.render(bare))
            with located(value.position):
                return value.compiled().evaluate(value, self)
        if not isinstance(value, Templated):
            return value
        if isinstance(value.tree, list):
            return [item for item in map(self.render, value.tree) if item is not Omit]
        pairs = ((str(self.render(key)), self.render(item)) for key, item in value.tree.items())
        return {key: item for key, item in pairs if item is not Omit}

    def render_all(self, values: dict[str, Any]) -> dict[str, Any]:
        rendered: dict[str, Any] = self.render(Templated(values))
        return rendered

    def holds(self, condition: Expr | bool) -> bool:
        if isinstance(condition, bool):
            return condition
        result = self.render(condition)
        if isinstance(result, str):
            # `-e flag=false` is the text "false", which would count as true.
            message = "this condition gives text, not true or false"
            raise Problem(message, "add `| bool`, or compare it", condition.position, "bad-template")
        return bool(result)

    def reach(self, expr: Expr, seen: set[str] | None = None) -> Iterator[Expr]:
        """`expr` and the templates that it includes."""
        seen = set() if seen is None else seen
        yield expr
        for name in expr.compiled().includes - seen:
            seen.add(name)
            with located(expr.position):
                yield from self.reach(self.lookup("include", name), seen)

    def names(self, value: Any, opaque: frozenset[str] = frozenset()) -> set[str]:
        """Every name that rendering `value` may need. The definitions of `opaque` names are not followed."""
        found: set[str] = set()
        waiting = [value]
        while waiting:
            for expr in expressions_in(waiting.pop()):
                for name in {name for each in self.reach(expr) for name in each.compiled().names} - found:
                    found.add(name)
                    if name not in opaque:
                        waiting.append(self.variables.get(name))
        return found


def lookup_key(*args: Any, **options: Any) -> str:
    """Names one lookup in the table that the controller fills for the host."""
    return repr((args, sorted(options.items())))
