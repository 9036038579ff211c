"""Renders a playbook's values with a set of variables."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from dshplay.errors import Position, Problem, located
from dshplay.language import limits
from dshplay.language.values import (
    Condition,
    Expr,
    Expression,
    LazyList,
    LazyMapping,
    NeedsHost,
    Omit,
    Templated,
    Undefined,
    Word,
    beside,
    expressions_in,
)
from dshplay.secrets import Secrets

if TYPE_CHECKING:
    from dshplay.language.jinja import Compiled

__all__ = ["Condition", "Expression", "Scope", "compiled", "lookup_key"]
_GIVE_LISTS = ("fileglob", "first_found", "lines")


def compiled(expr: Expr) -> Compiled:
    # Start-up cost: a playbook without an expression never imports Jinja.
    from dshplay.language import jinja

    return jinja.compiled(expr)


class Scope:
    """Renders values. Each variable is rendered once, when it is first needed.

    `lookup(kind, term, default=...)` also serves a template's includes, under the kind `include`. `secrets` learns
    those that the variables hold, and those that expressions make of them. `stand_in` gives the value of any
    variable that is not defined and has no `default`. Using one of the `late` names raises NeedsHost.
    """

    def __init__(
        self,
        variables: Mapping[str, Any],
        lookup: Callable[..., Any],
        secrets: Secrets | None = None,
        stand_in: Callable[[], str] | None = None,
        late: frozenset[str] = frozenset(),
    ) -> None:
        self.late = late
        self._rendering: set[str] = set()
        self.variables = variables
        self.lookup = lookup
        self.secrets = secrets or Secrets()
        self.stand_in = stand_in
        self._values: dict[str, Any] = {"omit": Omit}

    def operand(self, name: str) -> Any:
        """A variable as an expression sees it. A list or mapping is usable even if a part of it is not."""
        if not isinstance(self.variables.get(name), Templated):
            return self.value(name)
        if name not in self._rendering:
            with suppress(Undefined):
                return self.value(name)
        return self._lazy(name, self.variables[name])

    def _lazy(self, name: str, value: Any) -> Any:
        if not isinstance(value, Templated):
            return self.render(value)
        tree: Any = value.tree

        def part(key: Any) -> Any:
            found = self._lazy(name, tree[key])
            self.secrets.add_named({name: {key: found} if isinstance(tree, dict) else [found]})
            return found

        if isinstance(tree, list):
            return LazyList(len(tree), part)
        tree = {self.render(key): item for key, item in tree.items()}
        return LazyMapping(tree, part)

    def value(self, name: str) -> Any:
        if name in self.late:
            raise NeedsHost([name])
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
            elif needed in self.late:
                raise NeedsHost([needed])
            elif needed in self._rendering or (needed in chain and isinstance(self.variables[needed], Templated)):
                continue  # one part of a mapping may use another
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
        self._rendering.add(name)
        try:
            value = self.render(self.variables[name])
        except Undefined as problem:
            return problem
        finally:
            self._rendering.discard(name)
        self.secrets.add_variable(name, value)
        return value

    def render(self, value: Any) -> Any:
        if isinstance(value, Expr):
            if value.wrap:
                bare = value._replace(wrap=None)
                return value.wrap(value.source, self.holds(bare) if value.wrap is Condition else self._shown(bare))
            with located(value.position):
                return compiled(value).evaluate(value, self)
        if not isinstance(value, Templated):
            return value
        if isinstance(value.tree, list):
            return [item for item in map(self.render, value.tree) if item is not Omit]
        pairs = ((self.render(key), self.render(item)) for key, item in value.tree.items())
        return {key: item for key, item in pairs if item is not Omit}

    def _shown(self, expr: Expr) -> Any:
        try:
            return self.render(expr)
        except Undefined as problem:
            return f"<< error 1 - {problem.message} >>"

    def query(self, kind: str, *terms: Any, **options: Any) -> list[Any]:
        """Run a lookup, which gives a list."""
        from dshplay.language.lookups import PURE  # start-up cost

        kind = kind.removeprefix("ansible.builtin.")
        try:
            if kind in PURE:
                return PURE[kind](*terms, **options)
            if kind == "vars":
                return [self._named(term, **options) for term in terms]
            if kind == "template":
                return [self._template(term, **options) for term in terms]
            if kind == "first_found":
                terms = ([*terms],)
            answers = [self.lookup(kind, term, **options) for term in terms]
        except (TypeError, ValueError, KeyError, AttributeError) as error:
            raise Problem(f"the `{kind}` lookup fails: {error}", "check its arguments", rule="bad-template") from None
        return [each for answer in answers for each in answer] if kind in _GIVE_LISTS else answers

    def _named(self, name: str, default: Any = Omit) -> Any:
        if name in self.variables or name in self.late:
            return self.value(name)
        if default is Omit:
            raise Undefined(f"'{name}' is undefined", "define it, or add `default=`", rule="undefined-variable")
        return default

    def _template(self, path: str, template_vars: dict[str, Any] | None = None) -> Any:
        variables = ChainMap(template_vars or {}, self.variables)  # type: ignore[arg-type]
        inner = Scope(variables, self.lookup, self.secrets, self.stand_in, self.late - {*(template_vars or ())})
        template: Expr = self.lookup("include", path)
        as_value = template._replace(kind="value")
        return inner.render(as_value if "\\" not in template.source and compiled(as_value).whole else template)

    def render_all(self, values: dict[str, Any]) -> dict[str, Any]:
        rendered: dict[str, Any] = self.render(Templated(values))
        return rendered

    def holds(self, condition: Expr | bool) -> bool:
        if isinstance(condition, bool):
            return condition
        result = self.render(condition)
        if isinstance(result, str) and not isinstance(result, Word):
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
                yield from self.reach(self.lookup("include", name, **beside(expr)), seen)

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
