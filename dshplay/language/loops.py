"""A task's loop. The controller expands it if it can, and the host if it needs a fact or a registered result."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from dshplay.errors import Problem, located
from dshplay.language.expressions import Scope
from dshplay.language.plan import Loop
from dshplay.language.values import Expr


def is_ruled_out(scope: Scope, when: Iterable[Expr | bool], unknown: frozenset[str]) -> bool:
    """Whether a condition fails whatever the item is. The list may then be undefined."""
    return any(not scope.names(each, unknown) & unknown and not scope.holds(each) for each in when)


def turns(scope: Scope, loop: Loop) -> list[dict[str, Any]]:
    """The loop's variables, for each of its turns."""
    items = scope.render(loop.items)
    if loop.lookup:
        with located(loop.position):
            options = {"folder": loop.folder} if loop.lookup == "first_found" else {}
            items = scope.query(loop.lookup, *(items if isinstance(items, list) else [items]), **options)
    if not isinstance(items, list):
        fix = 'write a variable as "{{ name }}"; for a mapping, add `| dict2items`'
        raise Problem("`loop` needs a list", fix, loop.position, "bad-playbook")
    return [_turn(loop, items, index) for index in range(len(items))]


def _turn(loop: Loop, items: list[Any], index: int) -> dict[str, Any]:
    variables = {loop.variable: items[index], **({loop.index_variable: index} if loop.index_variable else {})}
    if loop.is_extended:
        left = len(items) - index
        about = {"index": index + 1, "index0": index, "revindex": left, "revindex0": left - 1, "length": len(items)}
        variables["ansible_loop"] = {
            **about,
            "first": index == 0,
            "last": left == 1,
            "allitems": items,
            **({"previtem": items[index - 1]} if index else {}),
            **({"nextitem": items[index + 1]} if left > 1 else {}),
        }
    return variables
