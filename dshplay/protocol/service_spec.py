"""A home's service, as `service.json` stores it for plays, the keeper and the companion."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.system import disk

BOOT_WAIT = 90
ReadState = Callable[[Path], dict[str, Any]]


class ServiceSpec(NamedTuple):
    manager: str = "process"
    profile: str = "web"
    declared: Mapping[str, Any] = {}  # the arguments of dsh_service that differ from their defaults
    running: bool = False
    enabled: bool = False  # it starts at boot or login
    adopted: bool = False  # its command line is not ours: a user's unit or the Desktop application decides it
    unit: str | None = None

    # How the harness is started.
    executable: str | None = None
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
        return self.manager in ("process", "launchd", "schtasks")

    @property
    def is_desktop(self) -> bool:
        return self.manager == "desktop"

    def starts_like(self, other: ServiceSpec) -> bool:
        launch = ("argv", "env", "inherited", "workdir", "manager", "unit")
        return all(getattr(self, name) == getattr(other, name) for name in launch)

    def stored(self) -> dict[str, Any]:
        """The form for the file. A harness that is adopted has no directory of ours to remember."""
        return {name: value for name, value in self._asdict().items() if value or name != "default_workdir"}


def read_service(layout: Layout, read: ReadState = disk.read_state) -> ServiceSpec | None:
    """Read the home's service from the disk, or through a stage's `read_state`. None if it has none."""
    for path in (layout.service, disk.spare(layout.service)):
        stored = read(path)
        if not stored and path == layout.service:
            return None
        if stored and stored.keys() <= set(ServiceSpec._fields):
            return ServiceSpec(**stored)
    raise Problem(f"{layout.service} is damaged", "restore it from a backup, or delete it", rule="damaged-state")


def boot_wait(service: ServiceSpec | None) -> float:
    """How many seconds a boot may take."""
    return float(service.declared.get("boot_timeout", BOOT_WAIT) if service else BOOT_WAIT)
