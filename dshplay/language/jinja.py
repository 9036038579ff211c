"""Compiles and evaluates expressions. Imported only by a playbook that has one."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from typing import Any, Protocol

from dshplay.lazy import lazy_imports, lazy_patterns

# Only Jinja's bytecode cache and a few of its filters need these.
with lazy_imports("tempfile"), lazy_patterns("jinja2.utils", "jinja2.filters"):
    import jinja2
    from jinja2 import meta, nodes

from dshplay.errors import Position, Problem, did_you_mean, located
from dshplay.language import limits, plain_paths, sandbox
from dshplay.language.sandbox import plain_data
from dshplay.language.values import Expr, NeedsHost, NotKnown, Undefined, Word, as_tested, beside
from dshplay.secrets import Secrets, derived

_GUARDS = {"default", "d", "defined", "undefined"}
_LOOKUPS = ("lookup", "query", "q")
_OWN_NAMES = frozenset({*_LOOKUPS, "omit"})
HEADER = "#jinja2:"
_HEADER_OPTIONS = r"(?:trim|lstrip)_blocks|(?:block|variable|comment)_(?:start|end)_string"
# These look at the machine that they run on, which has to be the controller.
_LOCAL = {"directory", "exists", "expanduser", "expandvars", "file", "link", "realpath", "relpath"}
_ENVIRONMENT = sandbox.Sandbox()


class Scope(Protocol):
    """What an expression needs of the variables around it."""

    variables: Mapping[str, Any]
    lookup: Callable[..., Any]
    secrets: Secrets
    late: frozenset[str]
    stand_in: Callable[[], str] | None

    def operand(self, name: str) -> Any: ...
    def query(self, kind: str, *terms: Any, **options: Any) -> list[Any]: ...
    def reach(self, expr: Expr) -> Iterator[Expr]: ...


def _environment(source: str, kind: str) -> sandbox.Sandbox:
    options: dict[str, Any] = {"newline_sequence": "\r\n"} if "\r\n" in source else {}
    if kind == "file" and source.startswith(HEADER):
        for setting in source.partition("\n")[0].removeprefix(HEADER).split(","):
            name, _, value = (part.strip() for part in setting.partition(":"))
            if not re.fullmatch(_HEADER_OPTIONS, name):
                raise jinja2.TemplateSyntaxError(f"'{name}' is not an option of {HEADER}", 1)
            options[name] = value.lower() == "true" if name.endswith("_blocks") else value.strip("'\"")
    has_backslashes = kind == "value" and "\\" in source
    if not (options or has_backslashes):
        return _ENVIRONMENT
    environment = _ENVIRONMENT.overlay(**options)
    environment.has_literal_backslashes = has_backslashes
    return environment


class Compiled:
    def __init__(self, source: str, kind: str) -> None:
        if kind == "condition" and not re.fullmatch(r"\s*\{\{.*\}\}\s*", source, re.DOTALL):
            source = "{{ " + source + " }}"
        self.environment = _environment(source, kind)
        if kind == "file" and source.startswith(HEADER):
            source = source.partition("\n")[2]
        source = source.strip() if kind == "condition" else source
        self.ending = source[len(source.rstrip("\r\n")) :]
        self.tree = self.environment.parse(source)
        self.names = frozenset(node.name for node in self.tree.find_all(nodes.Name) if node.ctx == "load")
        may_include = kind == "file" or "{%" in source
        self.includes = set(filter(None, meta.find_referenced_templates(self.tree))) if may_include else set()
        body = self.tree.body
        # A file is always text, and always compiled, since only compiled code can say in which line it has failed.
        self._outputs = body[0].nodes if kind != "file" and len(body) == 1 and isinstance(body[0], nodes.Output) else []
        self.whole = self._outputs[0] if len(self._outputs) == 1 else None
        self.code = None if plain_paths.are_plain(self._outputs, self.environment) else self._code(self.whole)

    def _code(self, node: nodes.Expr | None) -> Any:
        tree = self.tree if node is None else nodes.Template([nodes.Assign(nodes.Name("result", "store"), node)])
        return self.environment.compile(tree.set_environment(self.environment))  # type: ignore[call-overload]

    def evaluate(self, expr: Expr, scope: Scope) -> Any:
        result = self._run(expr, scope, self.code, self.whole is not None)
        if self.ending and isinstance(result, str) and not isinstance(result, Word):
            # Jinja drops a last newline. The result ends with at least as many as the source.
            return derived.follow(scope.secrets, [result], result + self._lost_ending(result))
        return result

    def _lost_ending(self, text: str) -> str:
        kept = text[len(text.rstrip("\r\n")) :].count("\n")
        return self.environment.newline_sequence * (self.ending.count("\n") - kept)

    def needs_controller(self) -> bool:
        return any(node.name.rpartition(".")[2] in _LOCAL for node in self.tree.find_all((nodes.Filter, nodes.Test)))

    def _run(self, expr: Expr, scope: Scope, code: Any, typed: bool, only: set[str] | None = None) -> Any:
        self._refuse_lacking(expr, scope)
        context, hidden = _context(expr, scope, only)
        if scope.stand_in:
            context |= {name: scope.stand_in() for name in self._required() - context.keys()}
        environment = self.environment
        if self.includes:
            environment = environment.overlay(
                loader=jinja2.FunctionLoader(lambda name: scope.lookup("include", name, **beside(expr)).source)
            )
        try:
            with sandbox.evaluating(scope.secrets) as evaluation:
                if typed:
                    return plain_data(self._value(environment, code, context))
                text = _joined(self._pieces(environment, code, context))
            last = evaluation.last_printed
            if expr.kind == "value" and isinstance(last, list | dict | int | float) and text == str(as_tested(last)):
                return last  # the one thing that its `{% %}` let it print
            if evaluation.fragments:
                return derived.follow_into_text(scope.secrets, evaluation.fragments, expr.source, text)
            return text
        except jinja2.UndefinedError as error:
            raise hidden.get(str(error)) or _undefined(str(error), expr, scope, _line(error)) from None
        except (NotKnown, NeedsHost):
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

    def _value(self, environment: sandbox.Sandbox, code: Any, context: dict[str, Any]) -> Any:
        if code is None:
            return plain_paths.value_of(self.whole, environment, context)
        return vars(_template(environment, code).make_module(context))["result"]

    def _pieces(self, environment: sandbox.Sandbox, code: Any, context: dict[str, Any]) -> Iterable[str]:
        if code is None:
            return plain_paths.pieces_of(self._outputs, environment, context)
        return _template(environment, code).generate(context)

    def _refuse_lacking(self, expr: Expr, scope: Scope) -> None:
        keys = self._keys_of("ansible_facts") if "ansible_facts" in self.names else ()
        facts = {f"ansible_{key}" for key in keys}
        if unknown := [
            name for name in (*self.names, *facts) if name not in scope.variables and name not in scope.late
        ]:
            from dshplay.language import lacking  # start-up cost

            for name in sorted(lacking.INSTEAD.keys() & unknown):
                if name in facts or name in meta.find_undeclared_variables(self.tree):
                    with located(expr.position):
                        raise lacking.refusal(name)

    def _keys_of(self, name: str) -> Iterator[Any]:
        """The keys that are taken from a variable, as in `name.key` and `name['key']`."""
        node: Any
        for node in self.tree.find_all((nodes.Getattr, nodes.Getitem)):
            if isinstance(node.node, nodes.Name) and node.node.name == name:
                yield node.attr if isinstance(node, nodes.Getattr) else getattr(node.arg, "value", None)

    def _guarded(self) -> set[str]:
        guards = (node for node in self.tree.find_all((nodes.Filter, nodes.Test)) if node.name in _GUARDS)
        return {name.name for guard in guards for name in guard.find_all(nodes.Name)}

    def _required(self) -> set[str]:
        """The variables that must be defined."""
        return meta.find_undeclared_variables(self.tree) - _OWN_NAMES - self._guarded()

    def check_names(self, expr: Expr, scope: Scope, late: frozenset[str]) -> None:
        """For an expression that only the host can finish: refuse now what it could never find."""
        self._refuse_lacking(expr, scope)
        for name in sorted(self._required() - scope.variables.keys() - late):
            raise _undefined(f"'{name}' is undefined", expr, scope, 1, late)

    def lookup_calls(self) -> Iterable[tuple[nodes.Call, set[str]]]:
        """Each call of a lookup, with the names in it."""
        for call in self.tree.find_all(nodes.Call):
            if isinstance(call.node, nodes.Name) and call.node.name in _LOOKUPS:
                yield call, {name.name for name in call.find_all(nodes.Name)} - _OWN_NAMES

    def evaluate_part(self, part: nodes.Expr, expr: Expr, scope: Scope) -> Any:
        try:
            return self._run(expr, scope, self._code(part), True, {name.name for name in part.find_all(nodes.Name)})
        except Undefined:
            if not self._guarded().intersection(_LOOKUPS):
                raise
            return None


def _template(environment: sandbox.Sandbox, code: Any) -> jinja2.Template:
    return environment.template_class.from_code(environment, code, environment.globals)


def _joined(pieces: Iterable[str]) -> str:
    kept, length = [], 0
    for piece in pieces:
        kept.append(piece)
        length += len(piece)
        limits.check_characters(length)
    return "".join(kept)


def _context(expr: Expr, scope: Scope, only: set[str] | None) -> tuple[dict[str, Any], dict[str, Problem]]:
    """What is missing fails only when it is used, so that `default` can still step in."""
    hidden: dict[str, Problem] = {}

    def attempt(get: Any, *args: Any, **options: Any) -> Any:
        try:
            return get(*args, **options)
        except Undefined as problem:
            hidden[problem.message] = problem
            return sandbox.Missing(hint=problem.message)

    def query(kind: str, *terms: Any, errors: str = "strict", **options: Any) -> Any:
        try:
            answers = attempt(scope.query, kind, *map(plain_data, terms), **plain_data(options))
        except Problem:
            if errors not in ("ignore", "warn"):
                raise
            return None
        if isinstance(answers, list) and str(kind).endswith(("pipe", "lines")):
            # A command may print what it made of a secret. A file or a variable is only named by one.
            return [derived.follow(scope.secrets, terms, answer) for answer in answers]
        return answers

    def lookup(*args: Any, wantlist: bool = False, **options: Any) -> Any:
        answers = query(*args, **options)
        if wantlist or not isinstance(answers, list) or not answers:
            return answers
        if len(answers) == 1:
            return answers[0]
        return ",".join(answers) if all(isinstance(each, str) for each in answers) else answers

    names = only or {name for each in scope.reach(expr) for name in compiled(each).names}
    if needed := names & scope.late:
        raise NeedsHost(needed)
    context = {name: attempt(scope.operand, name) for name in names if name in scope.variables or name == "omit"}
    listing = partial(lookup, wantlist=True)
    return {"query": listing, "q": listing} | context | {"lookup": lookup}, hidden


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
    message = re.sub(r"[\w.]+\.LazyMapping object", "dict object", message)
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
        fix = "if this text is not a template, tag it !unsafe"
        fix = did_you_mean(unknown[2], known, "docs/from-ansible.md lists those that dshplay has") if unknown else fix
        raise Problem(f"bad template: {error.message}", fix, _place(expr, error.lineno), "bad-template") from None
    except (RecursionError, SyntaxError, MemoryError):  # Python's own compiler gives up in all three ways
        raise Problem("this expression is nested too deeply", "simplify it", expr.position, "too-large") from None
    except ValueError:
        message = f"this number has more than {limits.MAX_DIGITS:,} digits"
        raise Problem(message, "write it as text", expr.position, "too-large") from None
