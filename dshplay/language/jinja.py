"""Compiles and evaluates expressions. Imported only by a playbook that has one."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any, Protocol

import jinja2
from jinja2 import meta, nodes

from dshplay.errors import Position, Problem, did_you_mean
from dshplay.language import limits, sandbox
from dshplay.language.sandbox import plain_data
from dshplay.language.values import Expr, NotKnown, Undefined
from dshplay.secrets import Secrets, derived

_GUARDS = {"default", "d", "defined", "undefined"}
_OWN_NAMES = frozenset({"lookup", "omit"})
_ENVIRONMENT = sandbox.Sandbox()


class Scope(Protocol):
    """What an expression needs of the variables around it."""

    variables: Mapping[str, Any]
    lookup: Callable[..., Any]
    secrets: Secrets
    stand_in: Callable[[], str] | None

    def value(self, name: str) -> Any: ...
    def reach(self, expr: Expr) -> Iterator[Expr]: ...


class Compiled:
    def __init__(self, source: str, kind: str) -> None:
        if kind == "condition" and not re.fullmatch(r"\s*\{\{.*\}\}\s*", source, re.DOTALL):
            source = "{{ " + source + " }}"
        self.environment: jinja2.Environment = _ENVIRONMENT
        if "\r\n" in source:
            self.environment = _ENVIRONMENT.overlay(newline_sequence="\r\n")
        self.tree = self.environment.parse(source.strip() if kind == "condition" else source)
        self.names = frozenset(node.name for node in self.tree.find_all(nodes.Name) if node.ctx == "load")
        self.includes = set(filter(None, meta.find_referenced_templates(self.tree)))
        body = self.tree.body
        outputs = body[0].nodes if len(body) == 1 and isinstance(body[0], nodes.Output) else []
        self.whole = outputs[0] if kind != "file" and len(outputs) == 1 else None
        # Most expressions are one name. Not compiling those saves 1% of a no-change run's instructions.
        self.code = None if isinstance(self.whole, nodes.Name) else self._code(self.whole)

    def _code(self, node: nodes.Expr | None) -> Any:
        tree = self.tree if node is None else nodes.Template([nodes.Assign(nodes.Name("result", "store"), node)])
        return self.environment.compile(tree.set_environment(self.environment))  # type: ignore[call-overload]

    def evaluate(self, expr: Expr, scope: Scope) -> Any:
        return self._run(expr, scope, self.code, self.whole is not None)

    def _run(self, expr: Expr, scope: Scope, code: Any, typed: bool) -> Any:
        context, hidden = _context(expr, scope)
        if scope.stand_in:
            context |= {name: scope.stand_in() for name in self._required() - context.keys()}
        environment = self.environment
        if self.includes:
            environment = environment.overlay(
                loader=jinja2.FunctionLoader(lambda name: scope.lookup("include", name).source)
            )
        try:
            if code is None:
                (name,) = self.names
                return plain_data(context.get(name, jinja2.StrictUndefined(name=name)))
            template = environment.template_class.from_code(environment, code, environment.globals)
            with sandbox.evaluating(scope.secrets) as evaluation:
                if typed:
                    return plain_data(vars(template.make_module(context))["result"])
                text = _joined(template.generate(context))
            if evaluation.fragments:
                return derived.follow_into_text(scope.secrets, evaluation.fragments, expr.source, text)
            return text
        except jinja2.UndefinedError as error:
            raise hidden.get(str(error)) or _undefined(str(error), expr, scope, _line(error)) from None
        except NotKnown:
            raise
        except Problem as problem:
            problem.position = problem.position or _place(expr, _line(problem))
            raise
        except RecursionError:
            raise limits.too_deep() from None
        except Exception as error:
            message = f"this expression fails: {type(error).__name__}: {error}"
            raise Problem(
                message, "check the values that it uses", _place(expr, _line(error)), "bad-template"
            ) from None

    def _guarded(self) -> set[str]:
        guards = (node for node in self.tree.find_all((nodes.Filter, nodes.Test)) if node.name in _GUARDS)
        return {name.name for guard in guards for name in guard.find_all(nodes.Name)}

    def _required(self) -> set[str]:
        """The variables that must be defined."""
        return meta.find_undeclared_variables(self.tree) - _OWN_NAMES - self._guarded()

    def check_names(self, expr: Expr, scope: Scope, late: frozenset[str]) -> None:
        """For an expression that only the host can finish: refuse now what it could never find."""
        for name in sorted(self._required() - scope.variables.keys() - late):
            raise _undefined(f"'{name}' is undefined", expr, scope, 1, late)

    def lookup_calls(self) -> Iterable[tuple[nodes.Call, set[str]]]:
        for call in self.tree.find_all(nodes.Call):
            if isinstance(call.node, nodes.Name) and call.node.name == "lookup":
                yield call, {name.name for name in call.find_all(nodes.Name)}

    def evaluate_part(self, part: nodes.Expr, expr: Expr, scope: Scope) -> Any:
        try:
            return self._run(expr, scope, self._code(part), True)
        except Undefined:
            if "lookup" not in self._guarded():
                raise
            return None


def _joined(pieces: Iterable[str]) -> str:
    kept, length = [], 0
    for piece in pieces:
        kept.append(piece)
        length += len(piece)
        limits.check_characters(length)
    return "".join(kept)


def _context(expr: Expr, scope: Scope) -> tuple[dict[str, Any], dict[str, Problem]]:
    """What is missing fails only when it is used, so that `default` can still step in."""
    hidden: dict[str, Problem] = {}

    def attempt(get: Any, *args: Any, **options: Any) -> Any:
        try:
            return get(*args, **options)
        except Undefined as problem:
            hidden[problem.message] = problem
            return jinja2.StrictUndefined(hint=problem.message)

    def lookup(*args: Any, **options: Any) -> Any:
        answer = attempt(scope.lookup, *map(plain_data, args), **plain_data(options))
        # A command may print what it made of a secret. A file or a variable is only named by one.
        return derived.follow(scope.secrets, args, answer) if args and str(args[0]).endswith("pipe") else answer

    names = {name for each in scope.reach(expr) for name in compiled(each).names}
    context = {name: attempt(scope.value, name) for name in names if name in scope.variables or name == "omit"}
    return context | {"lookup": lookup}, hidden


def _line(error: Exception) -> int:
    import traceback

    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<template>"]
    return (lines[-1] if lines else 1) or 1


def _place(expr: Expr, line: int) -> Position:
    if expr.kind != "file":
        return expr.position
    return Position(expr.position.file, line, 1, "".join(expr.source.splitlines()[line - 1 : line]))


def _undefined(message: str, expr: Expr, scope: Scope, line: int, late: Iterable[str] = ()) -> Undefined:
    fix = "define it under `vars`, or pass it with -e; if the braces are meant for the harness, tag the value !unsafe"
    name = re.fullmatch(r"'(\w+)' is undefined", message)
    fix = did_you_mean(name[1], [*scope.variables, *late], fix) if name else "check the key, or add `| default(...)`"
    return Undefined(message, fix, _place(expr, line), "undefined-variable")


_compile = cache(Compiled)


def compiled(expr: Expr) -> Compiled:
    try:
        return _compile(expr.source, expr.kind)
    except jinja2.TemplateSyntaxError as error:
        unknown = re.match(r"No (filter|test) named '(.*)'", error.message or "")
        known = _ENVIRONMENT.filters if unknown and unknown[1] == "filter" else _ENVIRONMENT.tests
        fix = did_you_mean(unknown[2], known) if unknown else "if this text is not a template, tag it !unsafe"
        raise Problem(f"bad template: {error.message}", fix, _place(expr, error.lineno), "bad-template") from None
    except (RecursionError, SyntaxError, MemoryError):  # Python's own compiler gives up in all three ways
        raise Problem("this expression is nested too deeply", "simplify it", expr.position, "too-large") from None
    except ValueError:
        message = f"this number has more than {limits.MAX_DIGITS:,} digits"
        raise Problem(message, "write it as text", expr.position, "too-large") from None
