"""A home's service, as `service.json` stores it for plays, the keeper and the companion."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.protocol.words import Word
from dshplay.system import disk

BOOT_WAIT = 90
DEFAULT_PORT = 3080
_OPTIONAL = ("default_workdir", "executable_script")
ReadState = Callable[[Path], dict[str, Any]]


class Manager(Word):
    """What starts the harness and its keeper. Each value is the name that playbooks and files use."""

    PROCESS = "process"
    SYSTEMD = "systemd"
    LAUNCHD = "launchd"
    SCHTASKS = "schtasks"
    DESKTOP = "desktop"


class ServiceSpec(NamedTuple):
    manager: Manager = Manager.PROCESS
    profile: str = "web"
    declared: Mapping[str, Any] = {}  # the arguments of dsh_service that differ from their defaults
    running: bool = False
    enabled: bool = False  # it starts at boot or login
    adopted: bool = False  # its command line is not ours: a user's unit or the Desktop application decides it
    unit: str | None = None

    # How the harness is started.
    executable: str | None = None
    executable_script: str | None = None  # its text, if we wrote it: the store that holds it can be deleted
    argv: Sequence[str] = []
    env: Mapping[str, str] = {}
    inherited: Mapping[str, str] = {}
    workdir: str = ""
    default_workdir: str | None = None

    # How the keeper is started, and how the companion brings it back where no manager does.
    keeper: Sequence[str] = []
    keeper_env: Mapping[str, str] = {}
    revive: Sequence[str] | None = None

    @property
    def keeper_supervises(self) -> bool:
        """Whether it is the keeper, and not a service manager, that starts the harness again when it ends."""
        return self.manager in (Manager.PROCESS, Manager.LAUNCHD, Manager.SCHTASKS)

    @property
    def is_desktop(self) -> bool:
        return self.manager == Manager.DESKTOP

    def starts_like(self, other: "ServiceSpec") -> bool:
        launch = ("argv", "env", "inherited", "workdir", "manager", "unit")
        return all(getattr(self, name) == getattr(other, name) for name in launch)

    def stored(self) -> dict[str, Any]:
        """Return the form for the file, which leaves out the keys that few services have."""
        fields = self._asdict() | {"manager": str(self.manager)}
        return {name: value for name, value in fields.items() if value or name not in _OPTIONAL}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "ServiceSpec":
        """Read what `stored` returned, passing over the keys that a later release has added."""
        spec = cls(**{name: stored[name] for name in cls._fields if name in stored})
        return spec._replace(manager=Manager(spec.manager))


def _is_whole(stored: Mapping[str, Any]) -> bool:
    """Whether each key that has a default other than None is there, with a value of that type."""
    needed = {name: default for name, default in ServiceSpec().stored().items() if default is not None}
    has_types = all(isinstance(stored.get(name), type(default)) for name, default in needed.items())
    return has_types and stored["manager"] in list(Manager)


def read_service(layout: Layout, read: ReadState = disk.read_state) -> ServiceSpec | None:
    """Read the home's service from the disk, or through a stage's `read_state`. None if it has none."""
    stored = read(layout.service)
    if stored and not _is_whole(stored):
        raise Problem(f"{layout.service} is damaged", "restore it from a backup, or delete it", rule="damaged-state")
    return ServiceSpec.from_stored(stored) if stored else None


def boot_wait(service: ServiceSpec | None) -> float:
    """How many seconds a boot may take."""
    return float(service.declared.get("boot_timeout", BOOT_WAIT) if service else BOOT_WAIT)
