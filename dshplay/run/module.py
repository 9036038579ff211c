"""What a module is, and how one is found."""

from __future__ import annotations

import importlib.machinery
import sys
import types
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from dshplay import resources
from dshplay.errors import Position, Problem
from dshplay.language.arguments import Arguments

if TYPE_CHECKING:
    from dshplay.language.plan import Controller
    from dshplay.profile.stage import Stage

Result = dict[str, Any]


class Module(Arguments):
    """Declares state. `run` reads and writes the stage and does nothing else, so it may be run again at any time."""

    # The argument that a bare string stands for, as in `command: uptime`.
    free_form: ClassVar[str | None] = None
    # The arguments that say what a task is about. `Stage.declared` lists them for the whole play.
    identity: ClassVar[tuple[str, ...]] = ()

    def without_network(self, controller: Controller) -> dict[str, Any]:
        """Runs on the controller for a host with `dsh_offline`. Returns arguments to change; None drops one."""
        return {}

    def run(self, host: Stage) -> Result | None:
        """The task has changed if it wrote to the stage. The result is what `register` keeps."""
        raise NotImplementedError


class Action(Module):
    """Does something. What came before it is committed first, and `--check` does not run it."""

    def needed(self, host: Stage) -> bool:
        return True

    def skipped_result(self) -> Result:
        """What `register` keeps when the action is not needed."""
        return {}


class Upload(NamedTuple):
    """A file or directory from the controller. A single file has the key ''."""

    name: str
    files: dict[str, bytes]
    executable: frozenset[str] = frozenset()

    @property
    def content(self) -> bytes | None:
        return self.files.get("")


class ModuleRef(NamedTuple):
    """One of ours has no `source`. A user's travels with the plan."""

    name: str
    path: str = ""
    source: bytes | None = None


def names_in(directory: Path) -> list[str]:
    return sorted(path.stem for path in directory.glob("[!_.]*.py"))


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


def crash(error: Exception, path: str, what: str) -> Problem:
    """An exception from a module's code, at the last line of its own file that ran."""
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename == path] or frames
    line = error.lineno if isinstance(error, SyntaxError) else own[-1].lineno
    place = Position(path if isinstance(error, SyntaxError) else own[-1].filename, line or 1)
    return Problem(f"{what}: {type(error).__name__}: {error}", "", place, "bad-module")
