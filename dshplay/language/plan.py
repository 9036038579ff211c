"""The plan: one play for one host, as plain data that the controller has checked and rendered as far as it can."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from dshplay.errors import Position
from dshplay.language.values import Expr

Event = dict[str, Any]
Emit = Callable[[Event], None]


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


class Claim(NamedTuple):
    """Something that a task manages, such as a `row` or a `bundle`. `exclusive` removes what nothing claims."""

    kind: str
    name: str | None  # None when only the host can work it out
    details: Mapping[str, Any] = {}


class Controller(Protocol):
    """What an argument's `fetch` may ask for. Relative paths start at the playbook."""

    def has(self, path: str, folder: str = "files") -> bool: ...
    def upload(self, path: str, leave_out: tuple[str, ...] = ()) -> Upload: ...
    def package(self, spec: str, npmrc: tuple[tuple[str, str], ...], builds: bool) -> tuple[bytes, Upload]: ...
    def template(self, path: str) -> Any: ...


class Call(NamedTuple):
    """One run of a task's module. What is still an expression needs the host, and `variables` to finish it."""

    args: dict[str, Any]
    when: list[Expr]
    variables: dict[str, Any]
    skipped: bool = False


class Task(NamedTuple):
    name: str
    module: ModuleRef
    position: Position
    argument_positions: dict[str, Position]
    calls: list[Call]
    looped: bool
    host_loop: Any  # a loop over something that only the host knows; `calls` then holds its pattern
    register: str | None
    notify: list[str]
    changed_when: list[Expr | bool]
    failed_when: list[Expr | bool]
    ignore_errors: bool
    no_log: bool
    become_user: str | None


class Plan(NamedTuple):
    name: str
    playbook: str
    directory: str | None  # where relative paths start; None is the user's home
    home: str | None
    profile: str
    dsh_bin: str | None
    accepted: frozenset[str]
    tasks: list[Task]
    handlers: list[Task]
    claims: tuple[Claim, ...]
    lookups: dict[str, Any]
    secrets: frozenset[str]  # to mask
    check: bool
    diff: bool
    registered: dict[str, Any]
    python: str | None
    become_user: str | None
    certain_secrets: frozenset[str] = frozenset()  # to refuse on a command line
