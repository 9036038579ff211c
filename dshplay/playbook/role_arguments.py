"""Turns a role's `meta/argument_specs.yml` into the conditions that its variables must meet."""

from collections.abc import Iterator
from typing import Any

from dshplay.errors import Position
from dshplay.harness.syntax.document import Node
from dshplay.language import arguments
from dshplay.language.values import Condition, Expr, as_tested
from dshplay.playbook.reading import File, nodes_of

# What a value of each type can be made from. Any value will do for the others, such as `str` and `path`.
_TESTS = {
    "int": "{0} | string is match('\\s*[-+]?\\d+(\\.0*)?\\s*$')",
    "float": "{0} | float(none) is not none",
    "bool": "{0} | string | trim | lower in 'y yes on 1 true t n no off 0 false f'.split()",
    "list": "{0} is not mapping",
    "dict": "{0} is mapping or {0} is string",
}


def _conditions(name: str, spec: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each condition, and what it means."""
    if arguments.convert(bool, spec.get("required", False)):
        yield f"{name} is defined", "is required"
    unset = f"{name} is undefined or {name} is none or "
    if test := _TESTS.get(str(spec.get("type"))):
        yield unset + test.replace("\\", "\\\\").format(name), f"must be of the type {spec['type']}"
    if isinstance(choices := as_tested(spec.get("choices")), list):
        allowed = [*map(str, choices)]
        values = f"([{name}] | flatten | map('string'))"
        yield f"{unset}{values} is subset({allowed!r})", f"must be one of {', '.join(allowed)}"


def checks(file: File, specs: Node | None, entry_point: str) -> Iterator[tuple[dict[str, Any], Position]]:
    """The arguments of an `assert` task for each condition. Only an option's own value is checked, not its parts."""
    node = specs
    for key in (entry_point, "options"):
        node = nodes_of(file.pairs(node, "`argument_specs`")).get(key)
    for name, (key_node, spec) in file.pairs(node, "`options`").items():
        place = file.position(key_node)
        file.variable_name(key_node, "an option's name")
        given = {key: file.data(item, unsafe=True) for key, (_, item) in file.pairs(spec, "an option").items()}
        for source, meaning in _conditions(name, given):
            that = Expr(source, place, "condition", Condition)
            yield {"that": that, "fail_msg": f"the role's argument {name} {meaning}", "quiet": True}, place
