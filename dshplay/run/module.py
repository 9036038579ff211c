"""What a module is, and how one is found."""

from __future__ import annotations

import importlib.machinery
import sys
import types
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from dshplay import resources
from dshplay.errors import Position, Problem
from dshplay.language.arguments import Arguments
from dshplay.language.plan import Claim, Controller, ModuleRef, Upload

if TYPE_CHECKING:  # start-up cost: `status` plans, and loads no module
    from dshplay.profile.installer import Requirement
    from dshplay.run.host import Host, Result


class Lock(Protocol):
    """Answers from `dshplay.lock`, and looks up what that does not have yet."""

    def skill(self, name: str, source: str, path: str) -> Upload: ...

    def bundle(
        self, name: str, version: str | None, source: str | Upload | None, npmrc: tuple[tuple[str, str], ...]
    ) -> dict[str, Any]:
        """Its `version` or `commit`, `checksum` and `dependencies`, as far as they apply and could be found."""


class Module(Arguments):
    """Declares state. `run` reads and writes the stage and does nothing else, so it may be run again at any time."""

    # The argument that a bare string stands for, as in `command: uptime`.
    free_form: ClassVar[str | None] = None
    # The arguments that say what a task is about, which are all that `claims` gets.
    identity: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def claims(cls, task: dict[str, Any]) -> list[Claim]:
        """Say what a task manages. This is asked before the play starts, also of a task that a tag leaves out."""
        return []

    def requirement(self, host: Host) -> Requirement | None:
        """The package that this task will ask for, so that an earlier task's pnpm call can install it too."""
        return None

    def pinned(self, lock: Lock) -> dict[str, Any]:
        """Runs on the controller. Returns arguments to change, so that every host gets the same bytes."""
        return {}

    def without_network(self, controller: Controller) -> dict[str, Any]:
        """Runs on the controller for a host with `dsh_offline`. Returns arguments to change; None drops one."""
        return {}

    def run(self, host: Host) -> Result | None:
        """The task has changed if it wrote to the stage. The result is what `register` keeps."""
        raise NotImplementedError

    def more_to_register(self, host: Host, result: Result) -> Result:
        """More keys for the result. This is asked only if the task has `register`, so it may take time."""
        return {}


class Action(Module):
    """Does something. What came before it is committed first, and `--check` does not run it."""

    def needed(self, host: Host) -> bool:
        return True

    def skipped_result(self) -> Result:
        """What `register` keeps when the action is not needed."""
        return {}

    def after_success(self, host: Host) -> Result | None:
        """Do the part that must wait until the whole play has succeeded. Of a module's tasks, only the last does."""
        return None


def names_in(directory: Path) -> list[str]:
    return sorted(path.stem for path in directory.glob("[!_.]*.py"))


@cache
def built_in_names() -> tuple[str, ...]:
    return tuple(names_in(resources.MODULES))


@cache
def load(ref: ModuleRef) -> type[Module]:
    path = ref.path or str(resources.MODULES / f"{ref.name}.py")
    code = sys.modules[f"dshplay_module_{ref.name}"] = types.ModuleType(f"dshplay_module_{ref.name}")
    code.__file__ = path
    try:
        if ref.source is None:
            importlib.machinery.SourceFileLoader(code.__name__, path).exec_module(code)
        else:
            exec(compile(ref.source, path, "exec", dont_inherit=True), vars(code))
    except Exception as error:
        raise crash(error, path, f"the module {ref.name} does not load") from None
    found = [
        value
        for value in vars(code).values()
        if isinstance(value, type) and issubclass(value, Module) and value.__module__ == code.__name__
    ]
    if len(found) != 1:
        fix = "define exactly one subclass of dshplay.api.Module"
        raise Problem(f"the module {ref.name} defines {len(found)} module classes", fix, Position(path), "bad-module")
    return found[0]


def claims_of(ref: ModuleRef, task: dict[str, Any]) -> list[Claim]:
    """Ask a module what a task manages, given the arguments of its `identity`."""
    try:
        return list(load(ref).claims(task))
    except Problem:
        raise
    except Exception as error:
        raise crash(error, ref.path, f"the module {ref.name} cannot say what it claims") from None


def crash(error: Exception, path: str, what: str) -> Problem:
    """An exception from a module's code, at the last line of its own file that ran."""
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename == path] or frames
    line = error.lineno if isinstance(error, SyntaxError) else own[-1].lineno
    place = Position(path if isinstance(error, SyntaxError) else own[-1].filename, line or 1)
    return Problem(f"{what}: {type(error).__name__}: {error}", "", place, "bad-module")
