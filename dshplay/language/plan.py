"""The plan: one play for one host, as plain data that the controller has checked and rendered as far as it can."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from dshplay.errors import Position
from dshplay.language.values import Expr

Event = dict[str, Any]
Emit = Callable[[Event], Any]  # an `ask` event gets the controller's answer


class Upload(NamedTuple):
    """A file or directory from the controller. A single file has the key ''."""

    name: str
    files: dict[str, bytes]
    executable: frozenset[str] = frozenset()
    directories: tuple[str, ...] = ()
    modes: Mapping[str, int] = {}  # of the files

    @property
    def content(self) -> bytes | None:
        return self.files.get("")


class ModuleRef(NamedTuple):
    """One of ours has no `source`. A user's travels with the plan."""

    name: str
    path: str = ""
    source: bytes | None = None


# Among the registered results: what the `run_once` tasks came to on the batch's first host.
SHARED = "run once"
FAILURE_NAMES = ("ansible_failed_task", "ansible_failed_result")
SET_FACT = ModuleRef("set_fact")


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
    def mode(self, path: str, folder: str) -> int: ...


class Call(NamedTuple):
    """One run of a task's module. What is still an expression needs the host, and `variables` to finish it."""

    args: dict[str, Any]
    when: list[Expr]
    variables: dict[str, Any]
    skipped: bool = False
    fallbacks: Mapping[str, Any] = {}  # variables that count unless a task has set the name
    lookups: Mapping[str, Any] = {}  # the controller's answers
    environment: tuple[Any, ...] = ()  # mappings, the outermost first
    notify: tuple[str, ...] = ()
    delegation: int | None = None  # the question that has the controller run this on another host


class Loop(NamedTuple):
    """A task's `loop` or `with_*`, and its `loop_control`."""

    items: Any
    position: Position
    lookup: str = ""  # as in `with_items`
    variable: str = "item"
    index_variable: str = ""
    is_extended: bool = False
    label: Any = None
    pause: float = 0
    folder: str = "files"  # where `with_first_found` looks

    @property
    def names(self) -> frozenset[str]:
        return frozenset(filter(None, [self.variable, self.index_variable, "ansible_loop" if self.is_extended else ""]))


class Retry(NamedTuple):
    until: list[Expr | bool]
    retries: int
    delay: float


class Task(NamedTuple):
    name: str
    module: ModuleRef
    position: Position
    argument_positions: dict[str, Position]
    calls: list[Call]
    loop: Loop | None = None  # if it still has `items`, only the host knows them, and `calls` holds their pattern
    register: str | None = None
    changed_when: list[Expr | bool] = []
    failed_when: list[Expr | bool] = []
    ignore_errors: bool = False
    no_log: bool = False
    become_user: str | None = None
    retry: Retry | None = None
    check_mode: bool | None = None
    run_once: bool = False

    def alone(self, call: Call) -> "Task":
        """One call of this task, for another process to run. It registers `result`, and leaves judging that to us."""
        return Task(*self[:4], [call], register="result", no_log=self.no_log, check_mode=self.check_mode)


class Block(NamedTuple):
    steps: list["Step"]
    rescue: list["Step"]
    always: list["Step"]


class Flush(NamedTuple):
    """Run the handlers that have been notified."""

    # By a handler's number, its steps as they are here, if a later `include_vars` changes them.
    earlier_steps: dict[int, list["Step"]]


class Later(NamedTuple):
    """Steps that the controller can plan only with the host's values. The host asks for them when it gets here."""

    question: int
    position: Position


class Home(NamedTuple):
    """What `dsh_home`, `dsh_profile`, `dsh_bin` and `dsh_accept` say."""

    home: str | None
    profile: str
    dsh_bin: str | None
    accepted: frozenset[str]


class InOtherHome(NamedTuple):
    """Tasks for a home that is not the play's. They are committed together, and undone with the play."""

    home: Home
    user: str | None
    tasks: list[Task]
    claims: list[Claim]


Step = Task | Block | Flush | Later | InOtherHome


class Handler(NamedTuple):
    names: tuple[str, ...]  # all that notify it
    steps: list[Step]


class Planned(NamedTuple):
    """The controller's answer to a `Later`."""

    steps: list[Step]
    handlers: list[Handler]
    secrets: frozenset[str]
    certain_secrets: frozenset[str]


def walk(steps: list[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        if isinstance(step, Block):
            yield from walk([*step.steps, *step.rescue, *step.always])
        elif isinstance(step, InOtherHome):
            yield from step.tasks
        elif isinstance(step, Flush):
            yield from walk([each for steps in step.earlier_steps.values() for each in steps])


class Plan(NamedTuple):
    name: str
    playbook: str
    directory: str | None  # where relative paths start; None is the user's home
    home: str | None
    profile: str
    dsh_bin: str | None
    accepted: frozenset[str]
    tasks: list[Step]
    handlers: list[Handler]
    claims: tuple[Claim, ...]
    secrets: frozenset[str]  # to mask
    check: bool
    diff: bool
    registered: dict[str, Any]
    python: str | None
    become_user: str | None
    certain_secrets: frozenset[str] = frozenset()  # to refuse on a command line
    later: Later | None = None  # the whole plan needs the host's values, and this one is empty
    verbosity: int = 0
    is_errand: bool = False  # one task for another play, which may hold this very home's lock

    def all_steps(self) -> Iterator[Step]:
        return walk([*self.tasks, *(step for handler in self.handlers for step in handler.steps)])

    def all_tasks(self) -> list[Task]:
        return [step for step in self.all_steps() if isinstance(step, Task)]

    def has_late_steps(self) -> bool:
        """Whether the host will ask the controller to plan some of it."""
        return bool(self.later) or any(isinstance(step, Later) for step in self.all_steps())
