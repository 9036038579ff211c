"""Rendering a playbook's values with a set of variables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from dshplay.errors import Problem, located
from dshplay.language.values import Condition, Expr, Expression, NotKnown, Omit, Templated, expressions_in

if TYPE_CHECKING:
    from dshplay.language.jinja import Compiled

__all__ = ["Condition", "Expression", "NotKnown", "Scope", "compiled", "lookup_key"]


def compiled(expr: Expr) -> Compiled:
    # Start-up cost: a playbook without an expression never imports Jinja.
    from dshplay.language import jinja

    return jinja.compiled(expr)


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
                return compiled(value).evaluate(value, self)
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
        for name in compiled(expr).includes - seen:
            seen.add(name)
            with located(expr.position):
                yield from self.reach(self.lookup("include", name), seen)

    def names(self, value: Any, opaque: frozenset[str] = frozenset()) -> set[str]:
        """Every name that rendering `value` may need. The definitions of `opaque` names are not followed."""
        found: set[str] = set()
        waiting = [value]
        while waiting:
            for expr in expressions_in(waiting.pop()):
                for name in {name for each in self.reach(expr) for name in compiled(each).names} - found:
                    found.add(name)
                    if name not in opaque:
                        waiting.append(self.variables.get(name))
        return found


def lookup_key(*args: Any, **options: Any) -> str:
    """Names one lookup in the table that the controller fills for the host."""
    return repr((args, sorted(options.items())))
