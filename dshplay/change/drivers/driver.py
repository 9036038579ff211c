"""What the executor asks of whoever owns the harness's process."""

from __future__ import annotations

from typing import Protocol

from dshplay.change.plan import Harness
from dshplay.change.reasons import Reason
from dshplay.protocol.service_spec import ServiceSpec


class Driver(Protocol):
    pid: int | None  # of the harness that `look` has found

    def look(self, after: ServiceSpec | None, *, is_affected: bool) -> Harness:
        """Find the harness. One that the change does not affect need not be disturbed for that."""

    def look_again(self, after: ServiceSpec | None, seen: Harness) -> Harness:
        """Find it once more, now that nobody else can start one."""

    def previous(self, after: ServiceSpec | None) -> ServiceSpec | None:
        """Say how to bring back what runs now."""

    def check_start(self, spec: ServiceSpec) -> None: ...

    def stop(self, spec: ServiceSpec | None) -> None: ...

    def start(self, spec: ServiceSpec | None) -> None:
        """Have a new boot, and return when it is ready."""

    def start_previous(self, previous: ServiceSpec | None, restored: ServiceSpec | None) -> bool:
        """Have a boot of the old files, and say whether there is one to resume work in."""

    def advise_restart(self, why: Reason, after: ServiceSpec | None, missions: dict[str, str]) -> str:
        """Prepare for a restart by a person, and return what to tell them."""
