"""Plans one run of a module: renders what the controller can, and gathers what the host needs for the rest."""

from contextlib import suppress
from typing import Any

from dshplay.errors import Problem, located
from dshplay.language import arguments
from dshplay.language.expressions import Scope, compiled
from dshplay.language.plan import Call
from dshplay.language.values import Expr, NeedsHost, Omit, Undefined, expressions_in, is_pending
from dshplay.playbook.controller import LocalController


def is_late(scope: Scope, value: Any) -> bool:
    return is_pending(value) and bool(scope.names(value, scope.late) & scope.late)


def _is_remote(scope: Scope, given: dict[str, Any]) -> bool:
    """With `remote_src`, a path is the host's, and there is nothing to fetch."""
    value = scope.render(given.get("remote_src", Omit))
    return value is not Omit and arguments.convert(bool, value)


def rendered_arguments(
    scope: Scope, cls: Any, given: Any, positions: Any, controller: LocalController
) -> dict[str, Any]:
    given = scope.render(given) if isinstance(given, Expr) else given
    if not isinstance(given, dict):
        raise Problem("the arguments must be a mapping", "check what the expression gives", rule="bad-argument")
    args: dict[str, Any] = {}
    is_remote = _is_remote(scope, given)
    for written, value in given.items():
        parameter = arguments.parameter_for(cls, written)
        name, fetch = parameter.name, None if is_remote else parameter.fetch
        with located(positions.get(written)):
            if not fetch and is_late(scope, value):
                args[name] = value
                continue
            args |= scope.render_all({name: value})
            if fetch and isinstance(args.get(name), str):
                fetched = fetch(args[name], controller)
                if hasattr(cls, "with_source"):
                    options = {key: scope.render(item) for key, item in given.items() if key in cls.source_options}
                    fetched, more = cls.with_source(fetched, args[name], options, controller)
                    args |= more
                args[name] = fetched if is_late(scope, fetched) else scope.render(fetched)
    return args


def with_variables(call: Call, scope: Scope, values: list[Any], controller: LocalController) -> Call:
    """Add the variables and the lookups' answers that the host needs to finish `values`."""
    late, sent = scope.late, dict[str, Any]()
    waiting = [*filter(is_pending, values)]
    if not waiting:
        return call
    controller.for_host = {}
    while waiting:
        for top in expressions_in(waiting.pop()):
            if not compiled(top).includes and not top.wrap:
                compiled(top).check_names(top, scope, late)
            recording = Scope(scope.variables, controller.lookup_for_host, scope.secrets, late=late)
            for expr in recording.reach(top):
                _answer_lookups(expr, recording)
                for name in compiled(expr).names - sent.keys():
                    if name not in scope.variables:
                        continue
                    # What a finished value was made from stays here: it may hold other hosts' secrets.
                    definition = scope.variables[name]
                    with suppress(Undefined):
                        if not is_late(scope, definition):
                            sent[name] = scope.render(definition) if name in late else scope.value(name)
                            continue
                    sent[name] = definition
                    if is_late(scope, definition):
                        waiting.append(definition)
                    elif isinstance(definition, Expr):
                        del sent[name]
                    else:
                        raise NeedsHost(late)  # only some of its parts are defined
    return call._replace(
        variables=call.variables | {name: value for name, value in sent.items() if name not in late},
        fallbacks={**call.fallbacks, **{name: value for name, value in sent.items() if name in late}},
        lookups={**call.lookups, **controller.for_host},
    )


def _answer_lookups(expr: Expr, scope: Scope) -> None:
    code = compiled(expr)
    if "hostvars" in code.names or code.needs_controller():
        raise NeedsHost(scope.names(expr) & scope.late or scope.late)
    for call, names in code.lookup_calls():
        kind = str(getattr(call.args[0], "value", "vars") if call.args else "").removeprefix("ansible.builtin.")
        if kind in ("template", "vars") or names - scope.variables.keys() - scope.late:
            raise NeedsHost(scope.late)
        with located(expr.position):
            code.evaluate_part(call, expr, scope)
