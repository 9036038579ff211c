"""A task's `loop`. The controller expands it if it can, and the host if it needs a fact or a registered result."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from dshplay.errors import Position, Problem
from dshplay.language.expressions import Scope
from dshplay.language.values import Expr


def is_ruled_out(scope: Scope, when: Iterable[Expr | bool], late: frozenset[str] = frozenset()) -> bool:
    """Whether a condition fails whatever the item is. The list is then not rendered, so it may be undefined."""
    unknown = late | {"item"}
    return any(not scope.names(each, unknown) & unknown and not scope.holds(each) for each in when)


def items(scope: Scope, loop: Any, position: Position) -> list[Any]:
    found = scope.render(loop)
    if not isinstance(found, list):
        fix = 'write a variable as "{{ name }}"; for a mapping, add `| dict2items`'
        raise Problem("`loop` needs a list", fix, position, "bad-playbook")
    return found
