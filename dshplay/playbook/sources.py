"""A playbook as it was read: plays and their steps, with nothing rendered yet."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from dshplay.errors import Position
from dshplay.language.plan import SET_FACT, Loop, ModuleRef
from dshplay.language.values import Expr


class Setting(NamedTuple):
    value: Any
    position: Position


class Inherited(NamedTuple):
    """What a task takes from its play, and from the blocks, roles and imports around it."""

    when: tuple[Expr | bool, ...] = ()
    tags: tuple[Any, ...] = ()
    variables: dict[str, Any] = {}
    settings: dict[str, Setting] = {}
    environment: tuple[Any, ...] = ()
    defaults: dict[str, Any] = {}  # of its role
    role_variables: dict[str, Any] = {}
    parameters: dict[str, Any] = {}  # of its role or include, and the loop's variables
    search: tuple[Path, ...] = ()  # where its files are, before the playbook's directory

    @property
    def role(self) -> str | None:
        return self.role_variables.get("role_name")


class TaskSource(NamedTuple):
    name: Any
    module: ModuleRef
    position: Position
    args: dict[str, Any] | Expr
    argument_positions: dict[str, Position]
    context: Inherited
    loop: Loop | None = None
    register: str | None = None
    changed_when: list[Expr | bool] = []
    failed_when: list[Expr | bool] = []
    until: list[Expr | bool] = []

    def facts(self) -> list[Any]:
        """The names that a `set_fact` sets, as they are written."""
        args: Any = self.args
        return [*args["facts"].tree] if self.module == SET_FACT else []


class BlockSource(NamedTuple):
    steps: list[Source]
    rescue: list[Source]
    always: list[Source]


class RoleSource(NamedTuple):
    identity: str | None  # roles with the same one run once
    steps: list[Source]
    # With those of its dependencies. A role that depends on it has them too.
    defaults: dict[str, Any]
    variables: dict[str, Any]


class Directive(NamedTuple):
    """An include or a `meta`, which the planner carries out. `load` takes the rendered arguments and the parameters."""

    name: Any
    word: str
    position: Position
    args: dict[str, Any]
    context: Inherited
    loop: Loop | None
    load: Callable[[dict[str, Any], dict[str, Any]], Included]


Source = TaskSource | BlockSource | RoleSource | Directive


class HandlerSource(NamedTuple):
    name: Any
    listen: list[Any]
    context: Inherited
    steps: list[Source]
    origin: object  # the same for the handlers that were read as one list


class Included(NamedTuple):
    steps: list[Source]
    handlers: list[HandlerSource]


class PlaySource(NamedTuple):
    name: Any
    playbook: Path
    position: Position
    settings: dict[str, Setting] = {}
    variables: dict[str, Any] = {}
    vars_files: list[Setting] = []
    sections: list[list[Source]] = []  # the handlers run after each
    handlers: list[HandlerSource] = []
    role_defaults: dict[str, Any] = {}
    role_variables: dict[str, Any] = {}
