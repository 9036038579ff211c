"""The Jinja environment in which a playbook's expressions run.

Every filter, operator, slice and method passes through `_operate`, which keeps it within the limits and follows
secrets into its result.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, reduce, wraps
from itertools import islice
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.lexer import TokenStream
from jinja2.runtime import Context, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from dshplay.errors import Problem
from dshplay.harness.syntax.values import Js
from dshplay.language import limits
from dshplay.language.values import LazyList, LazyMapping, Omit, Undefined, Word, as_tested
from dshplay.secrets import Secrets, derived
from dshplay.secrets.known import Fragment

# Filters that hand on a value as it is, or tell nothing of its content.
_TRANSPARENT = ("default", "d", "ternary", "length", "count", "mandatory", "extract")
_CHANGEABLE = ("random", "shuffle", "strftime")
_FOR_MISSING = ("default", "d", "mandatory")
# Filters that only move values about, and so leave an unquoted `off` as it is.
_KEEP_WORDS = frozenset(
    """_slice combine dict2items difference first flatten intersect items2dict last list map reject rejectattr
    select selectattr subelements union unique zip""".split()  # noqa: SIM905
)


class Evaluation:
    """What one expression or template has done so far."""

    def __init__(self, secrets: Secrets) -> None:
        self.secrets = secrets
        self.fragments: list[Fragment] = []  # of secrets, which it has printed
        self.printed = 0
        self.last_printed: Any = None
        self.own: dict[int, Any] = {}  # the lists and mappings that it has made with `set`, and so may change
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


class Missing(jinja2.StrictUndefined, jinja2.ChainableUndefined):
    """Fails when it is used, but its parts are missing too, so that `a.b.c | default(...)` works."""

    __slots__ = ()
    __getitem__ = jinja2.ChainableUndefined.__getitem__


def _operand(name: str, value: Any) -> Any:
    if isinstance(value, LazyMapping | LazyList) and name != "map":
        value = plain_data(value)
    return value if name in _KEEP_WORDS else as_tested(value)


def _watched(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    first = int(hasattr(function, "jinja_pass_arg"))  # Jinja's own argument comes before the value

    @wraps(function)
    def watched(*args: Any, **options: Any) -> Any:
        if isinstance(args[first], Missing) and name not in _FOR_MISSING:
            return args[first]  # a `default` may still follow
        if name in _TRANSPARENT:
            return function(*args, **options)
        inputs = [*args, *options.values()]
        limits.check_data(inputs)
        args = tuple(_operand(name, each) for each in args)
        result = _operate(name, [*args, *options.values()], lambda: function(*args, **options))
        return _collected(result) if isinstance(result, Iterator) else result

    return watched


def _collected(values: Iterator[Any]) -> list[Any]:
    kept = list(islice(values, limits.MAX_VALUES + 1))
    limits.check_values(len(kept))
    return kept


def _tested(function: Callable[..., Any], takes_missing: bool) -> Callable[..., Any]:
    @wraps(function)
    def tested(*args: Any, **options: Any) -> Any:
        if isinstance(args[0], Missing) and not takes_missing:
            args[0]._fail_with_undefined_error()
        return function(*(bool(each) if isinstance(each, Word) else each for each in args), **options)

    return tested


def _mandatory(value: Any, msg: str = "") -> Any:
    if isinstance(value, Missing):
        raise Undefined(msg or value._undefined_message, "define it", rule="undefined-variable")
    return value


@jinja2.pass_environment
def _extract(environment: jinja2.Environment, key: Any, container: Any, morekeys: Any = None) -> Any:
    more = morekeys if isinstance(morekeys, list) else [] if morekeys is None else [morekeys]
    return reduce(environment.getitem, [key, *more], container)


class _OnDemand(dict[str, Any]):
    """Jinja's filters or tests. Ansible's are added when one is first asked for, which saves start-up cost."""

    def __init__(self, own: dict[str, Any], more: Callable[[], dict[str, Any]]) -> None:
        super().__init__(own)
        self._more = more

    def complete(self) -> _OnDemand:
        self.update(self._more())
        return self

    def get(self, name: str, default: Any = None) -> Any:
        name = name.removeprefix("ansible.builtin.")
        return super().get(name) or dict.get(self.complete(), name, default)

    __missing__ = get

    def __contains__(self, name: object) -> bool:
        return self.get(str(name)) is not None


@cache
def _ansible_filters() -> dict[str, Any]:
    from dshplay.language.filters import FILTERS

    def anew(function: Callable[..., Any]) -> Callable[..., Any]:
        """Jinja works out a filter of constants only once, unless it takes the context."""
        return jinja2.pass_context(lambda _context, *args, **options: function(*args, **options))

    return {name: _watched(name, anew(each) if name in _CHANGEABLE else each) for name, each in FILTERS.items()}


@cache
def _ansible_tests() -> dict[str, Any]:
    from dshplay.language.jinja_tests import TESTS

    return {name: _tested(function, False) for name, function in TESTS.items()}


def _with_literal_backslashes(tokens: Iterable[tuple[int, str, str]]) -> Iterator[tuple[int, str, str]]:
    is_inside = False
    for line, kind, text in tokens:
        is_inside = kind == "variable_begin" or (is_inside and kind != "variable_end")
        if is_inside and kind == "string" and "\\" in text:
            quote = text[0]
            text = quote + text[1:-1].replace("\\", "\\\\").replace(quote, "\\" + quote) + quote
        yield line, kind, text


def _loop_items(items: Any) -> Any:
    if isinstance(items, str):
        items = _operate("list", [items], lambda: list(items))
    elif not isinstance(items, Sized):
        items = list(items)
    _CURRENT.get().step(len(items))
    return items


def _own(container: Any) -> Any:
    _CURRENT.get().own[id(container)] = container
    return container


class _Rewriter(NodeTransformer):
    """Turns `~`, slices, loops and `set` into filters, since the sandbox has no hook for them."""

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

    def visit_Assign(self, node: nodes.Assign) -> nodes.Node:
        self.generic_visit(node)
        if isinstance(node.node, nodes.List | nodes.Dict):
            node.node = self._filter("_own", node.node)
        return node

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = self._filter("_loop_items", node.iter)
        return node


_OWN_FILTERS = {
    "extract": _extract,
    "mandatory": _mandatory,
    "_concat": lambda *parts: "".join(map(str, parts)),
    "_slice": lambda sequence, *bounds: sequence[slice(*bounds)],
}


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "-", "*", "/", "//", "%", "**"})
    has_literal_backslashes = False  # in the strings of a `{{ }}`, as Ansible has it outside of files and conditions

    def __init__(self) -> None:
        # Not optimized: that would work out constants, whatever they cost, on every compile.
        super().__init__(
            undefined=Missing,
            trim_blocks=True,
            finalize=_printed,
            optimized=False,
        )
        known: dict[str, Any] = {**self.filters, **_OWN_FILTERS}
        for name in ("pprint", "random", "unique"):  # Ansible has its own
            del known[name]
        self.filters = _OnDemand({name: _watched(name, each) for name, each in known.items()}, _ansible_filters)
        self.filters.update(_loop_items=_loop_items, _own=_own)
        tests: dict[str, Any] = self.tests
        own = {name: _tested(each, name in ("defined", "undefined")) for name, each in tests.items()}
        self.tests = _OnDemand(own, _ansible_tests)
        self.globals["range"] = limits.limited_range
        self.globals["undef"] = lambda hint="a mandatory variable is not set": Missing(hint=hint)

    def _tokenize(
        self, source: str, name: str | None, filename: str | None = None, state: str | None = None
    ) -> TokenStream:
        tokens = self.lexer.tokeniter(source, name, filename, state)
        if self.has_literal_backslashes:
            tokens = _with_literal_backslashes(tokens)
        return TokenStream(self.lexer.wrap(tokens, name, filename), name, filename)

    def _parse(self, source: str, name: str | None, filename: str | None) -> nodes.Template:
        """Both `parse` and an included template come through here."""
        tree = super()._parse(source, name, filename)
        if any(sign in source for sign in ("~", "[", "for", "set")):  # most have nothing to rewrite
            _Rewriter().visit(tree).set_environment(self)
        return tree

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%":
            limits.check_data(right)
            right = as_tested(right)
        left, right = (plain_data(each) if isinstance(each, LazyList) else each for each in (left, right))
        return _operate(operator, [left, right], lambda: self.binop_table[operator](left, right))

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        """A variable's list or mapping is shared with other tasks, so only a template's own may be changed."""
        is_own = id(obj) in _CURRENT.get().own and not attr.startswith("_")
        return is_own or super().is_safe_attribute(obj, attr, value)

    def getattr(self, obj: Any, attribute: str) -> Any:
        try:
            return super().getattr(obj, attribute)
        except Undefined as problem:  # a part of a lazy value
            return Missing(hint=problem.message)

    def getitem(self, obj: Any, argument: Any) -> Any:
        try:
            item = super().getitem(obj, argument)
        except Undefined as problem:
            return Missing(hint=problem.message)
        return _operate("item", [obj], lambda: item) if isinstance(obj, str) and isinstance(item, str) else item

    def call(self, context: Context, function: Any, /, *args: Any, **options: Any) -> Any:
        _CURRENT.get().step()
        # The sandbox wraps `str.format`.
        owner = getattr(getattr(function, "__wrapped__", function), "__self__", None)
        run = super().call
        if id(owner) in _CURRENT.get().own:
            limits.check_result(owner)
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
        return value if isinstance(value, Fragment | Word) else str(value)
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
    if evaluation := _CURRENT.get(None):
        evaluation.last_printed = value
    value = as_tested(value)
    if isinstance(value, Js) or value is Omit:
        message = "`!!js` and `omit` cannot be part of a longer text"
        raise Problem(message, "make it the whole value", rule="bad-template")
    if evaluation:
        if isinstance(value, list | dict):
            value = _operate("string", [value], value.__str__)
        if isinstance(value, Fragment):
            evaluation.fragments.append(value)
        evaluation.printed += len(value) if isinstance(value, str) else 0
        limits.check_characters(evaluation.printed)
    return "" if value is None else value
