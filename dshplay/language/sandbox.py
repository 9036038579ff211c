"""The Jinja environment in which a playbook's expressions run.

Every filter, operator, slice and method passes through `_operate`, which keeps it within the limits and follows
secrets into its result.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from dshplay.errors import Problem
from dshplay.harness.syntax.values import Js
from dshplay.language import filters, limits
from dshplay.language.values import Omit
from dshplay.secrets import Secrets, derived
from dshplay.secrets.known import Fragment

# Filters that hand on a value as it is, or tell nothing of its content.
_TRANSPARENT = ("default", "d", "ternary", "length", "count")


class Evaluation:
    """What one expression or template has done so far."""

    def __init__(self, secrets: Secrets) -> None:
        self.secrets = secrets
        self.fragments: list[Fragment] = []  # of secrets, which it has printed
        self.printed = 0
        self._steps = 0

    def step(self, count: int = 1) -> None:
        self._steps += count
        limits.check_steps(self._steps)


# Jinja gives a filter no way to reach the evaluation that calls it.
_CURRENT: ContextVar[Evaluation] = ContextVar("evaluation")


@contextmanager
def evaluating(secrets: Secrets) -> Iterator[Evaluation]:
    token = _CURRENT.set(evaluation := Evaluation(secrets))
    try:
        yield evaluation
    finally:
        _CURRENT.reset(token)


def _operate(name: str, inputs: Sequence[Any], compute: Callable[[], Any]) -> Any:
    limits.check_before(name, inputs)
    result = compute()
    limits.check_result(result)
    # Jinja works out constants when it compiles, outside any evaluation.
    evaluation = _CURRENT.get(None)
    return derived.follow(evaluation.secrets, inputs, result) if evaluation else result


def _watched(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def watched(*args: Any, **options: Any) -> Any:
        inputs = [*args, *options.values()]
        limits.check_data(inputs)
        return _operate(name, inputs, lambda: function(*args, **options))

    return function if name in _TRANSPARENT else watched


def _loop_items(items: Any) -> Any:
    if isinstance(items, str):
        items = _operate("list", [items], lambda: list(items))
    elif not isinstance(items, Sized):
        items = list(items)
    _CURRENT.get().step(len(items))
    return items


class _Rewriter(NodeTransformer):
    """Turns `~`, slices and loops into filters, since the sandbox has no hook for them."""

    def _filter(self, name: str, first: nodes.Node, *others: nodes.Node) -> nodes.Filter:
        return nodes.Filter(first, name, list(others), [], None, None, lineno=first.lineno)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        return self._filter("_concat", *node.nodes)

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        self.generic_visit(node)
        if not isinstance(node.arg, nodes.Slice):
            return node
        bounds = (each or nodes.Const(None) for each in (node.arg.start, node.arg.stop, node.arg.step))
        return self._filter("_slice", node.node, *bounds)

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = self._filter("_loop_items", node.iter)
        return node


_REWRITTEN = {
    "_concat": lambda *parts: "".join(map(str, parts)),
    "_slice": lambda sequence, *bounds: sequence[slice(*bounds)],
}


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "-", "*", "/", "//", "%", "**"})

    def __init__(self) -> None:
        # Not optimized: that would work out constants, whatever they cost, on every compile.
        super().__init__(
            undefined=jinja2.StrictUndefined,
            keep_trailing_newline=True,
            trim_blocks=True,
            finalize=_printed,
            optimized=False,
        )
        known: dict[str, Any] = {**self.filters, **filters.FILTERS, **_REWRITTEN}
        self.filters = {name: _watched(name, function) for name, function in known.items()}
        self.filters["_loop_items"] = _loop_items
        self.tests.update(filters.TESTS)
        self.globals["range"] = limits.limited_range

    def _parse(self, source: str, name: str | None, filename: str | None) -> nodes.Template:
        """Both `parse` and an included template come through here."""
        tree = super()._parse(source, name, filename)
        if any(sign in source for sign in ("~", "[", "for")):  # most have nothing to rewrite
            _Rewriter().visit(tree).set_environment(self)
        return tree

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%":
            limits.check_data(right)
        return _operate(operator, [left, right], lambda: self.binop_table[operator](left, right))

    def getitem(self, obj: Any, argument: Any) -> Any:
        item = super().getitem(obj, argument)
        return _operate("item", [obj], lambda: item) if isinstance(obj, str) and isinstance(item, str) else item

    def call(self, context: Context, function: Any, /, *args: Any, **options: Any) -> Any:
        _CURRENT.get().step()
        # The sandbox wraps `str.format`.
        owner = getattr(getattr(function, "__wrapped__", function), "__self__", None)
        run = super().call
        if isinstance(function, Macro) or not isinstance(owner, str | bytes | int | float):
            return run(context, function, *args, **options)  # it hands values on, or is followed from inside
        # Jinja passes a loop's own variables along, under names such as `_loop_vars`.
        inputs = [owner, *args, *(value for name, value in options.items() if not name.startswith("_"))]
        limits.check_data(inputs)
        return _operate(function.__name__, inputs, lambda: run(context, function, *args, **options))


def plain_data(value: Any) -> Any:
    """An expression's result as plain data, with nothing undefined hidden inside."""
    limits.check_data(value)
    return _plain(value, {})


def _plain(value: Any, done: dict[int, Any]) -> Any:
    if isinstance(value, str):
        return value if isinstance(value, Fragment) else str(value)
    if value is None or value is Omit or isinstance(value, int | float | Js):
        return value
    if isinstance(value, jinja2.Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, list | dict):
        if id(value) not in done:
            done[id(value)] = _plain_container(value, done)
        return done[id(value)]
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return plain_data(dict(value) if isinstance(value, Mapping) else list(value))
    raise TypeError(f"the result is a {type(value).__name__}, not data; for a key such as `items`, write x['items']")


def _plain_container(container: Any, done: dict[int, Any]) -> Any:
    """One that is plain already is not copied, or variables that each hold the last one twice would fill memory."""
    is_mapping = isinstance(container, dict)
    before = [*container.values()] if is_mapping else container
    after = [_plain(item, done) for item in before]
    if type(container) in (list, dict) and all(new is old is not Omit for new, old in zip(after, before, strict=True)):
        return container
    if is_mapping:
        return {key: item for key, item in zip(container, after, strict=True) if item is not Omit}
    return [item for item in after if item is not Omit]


def _printed(value: Any) -> Any:
    """What a template prints for one `{{ }}`."""
    value = plain_data(value)
    if isinstance(value, Js) or value is Omit:
        message = "`!!js` and `omit` cannot be part of a longer text"
        raise Problem(message, "make it the whole value", rule="bad-template")
    if evaluation := _CURRENT.get(None):
        if isinstance(value, list | dict):
            value = _operate("string", [value], value.__str__)
        if isinstance(value, Fragment):
            evaluation.fragments.append(value)
        evaluation.printed += len(value) if isinstance(value, str) else 0
        limits.check_characters(evaluation.printed)
    return "" if value is None else value
