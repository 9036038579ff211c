"""Evaluates `{{ item.name }}` and `{{ home }}/notes` without compiling them.

Most of a playbook's expressions are of that form, and to compile one takes ten times as long as to evaluate it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jinja2 import Environment, nodes


def _is_path(node: nodes.Node, environment: Environment) -> bool:
    if isinstance(node, nodes.Getattr):
        return _is_path(node.node, environment)
    return isinstance(node, nodes.Name) and node.name != "self" and node.name not in environment.globals


def are_plain(outputs: Sequence[nodes.Expr], environment: Environment) -> bool:
    """Whether these are only text and paths into variables, and hold at least one path."""
    paths = [each for each in outputs if not isinstance(each, nodes.TemplateData)]
    return bool(paths) and all(_is_path(each, environment) for each in paths)


def value_of(path: Any, environment: Environment, variables: Mapping[str, Any]) -> Any:
    if isinstance(path, nodes.Getattr):
        return environment.getattr(value_of(path.node, environment, variables), path.attr)
    return variables[path.name] if path.name in variables else environment.undefined(name=path.name)


def pieces_of(outputs: Sequence[nodes.Expr], environment: Environment, variables: Mapping[str, Any]) -> Iterator[str]:
    assert environment.finalize
    for each in outputs:
        if isinstance(each, nodes.TemplateData):
            yield each.data
        else:
            yield str(environment.finalize(value_of(each, environment, variables)))
