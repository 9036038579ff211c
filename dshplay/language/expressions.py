"""Renders a playbook's values with a set of variables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from dshplay.errors import Position, Problem, located
from dshplay.language import limits
from dshplay.language.values import Condition, Expr, Expression, Omit, Templated, Undefined, expressions_in
from dshplay.secrets import Secrets

if TYPE_CHECKING:
    from dshplay.language.jinja import Compiled

__all__ = ["Condition", "Expression", "Scope", "compiled", "lookup_key"]


def compiled(expr: Expr) -> Compiled:
    # Start-up cost: a playbook without an expression never imports Jinja.
    from dshplay.language import jinja

    return jinja.compiled(expr)


class Scope:
    """Renders values. Each variable is rendered once, when it is first needed.

    `lookup(kind, term, default=...)` also serves a template's includes, under the kind `include`. `secrets` learns
    those that the variables hold, and those that expressions make of them. `stand_in` gives the value of any
    variable that is not defined and has no `default`.
    """

    def __init__(
        self,
        variables: Mapping[str, Any],
        lookup: Callable[..., Any],
        secrets: Secrets | None = None,
        stand_in: Callable[[], str] | None = None,
    ) -> None:
        self.variables = variables
        self.lookup = lookup
        self.secrets = secrets or Secrets()
        self.stand_in = stand_in
        self._values: dict[str, Any] = {"omit": Omit}

    def value(self, name: str) -> Any:
        if name not in self._values:
            self._resolve(name)
        if isinstance(value := self._values[name], Undefined):
            raise value
        return value

    def _resolve(self, name: str) -> None:
        """Render a variable after those that define it. This does not recurse, since the chain may be long."""
        chain = {name: self._uses(name)}
        while chain:
            last = next(reversed(chain))
            needed, place = next(chain[last], (None, None))
            if needed is None:
                self._values[last] = self._rendered_variable(last)
                del chain[last]
            elif needed in chain:
                circle = " -> ".join([*list(chain)[list(chain).index(needed) :], needed])
                message = f"a variable is defined by itself: {circle}"
                raise Problem(message, "rename one of them", place, "bad-template")
            elif needed not in self._values and needed in self.variables:
                with located(place):
                    limits.check_chain(len(chain))
                chain[needed] = self._uses(needed)

    def _uses(self, name: str) -> Iterator[tuple[str, Position]]:
        """The names in a variable's definition, each with its place."""
        for expr in expressions_in(self.variables[name]):
            for each in self.reach(expr):
                yield from ((used, expr.position) for used in sorted(compiled(each).names))

    def _rendered_variable(self, name: str) -> Any:
        """A variable's value, or why it has none, which matters only if no `default` steps in."""
        try:
            value = self.render(self.variables[name])
        except Undefined as problem:
            return problem
        self.secrets.add_variable(name, value)
        return value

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
        definitions, depth = [value], 0
        while expressions := [expr for each in definitions for expr in expressions_in(each)]:
            with located(expressions[0].position):
                limits.check_chain(depth)
            new = {name for expr in expressions for each in self.reach(expr) for name in compiled(each).names} - found
            found |= new
            definitions, depth = [self.variables.get(name) for name in new - opaque], depth + 1
        return found


def lookup_key(*args: Any, **options: Any) -> str:
    """Names one lookup in the table that the controller fills for the host."""
    return repr((args, sorted(options.items())))
