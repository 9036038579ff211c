"""The host as a module sees it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from dshplay.errors import Problem
from dshplay.language.plan import Claim
from dshplay.profile import creation, repairs, stored_secrets
from dshplay.profile.installer import Installer, Requirement
from dshplay.profile.stage import Stage
from dshplay.store import homes

if TYPE_CHECKING:
    from dshplay.profile.presets import Presets
    from dshplay.profile.private_values import PrivateValues
    from dshplay.run.service_control import ServiceControl

Result = dict[str, Any]


class Tasks(Protocol):
    """What a host needs of the play that runs on it."""

    def use(self, module: str, arguments: dict[str, Any]) -> Result: ...
    def claims(self) -> Iterable[Claim]: ...
    def upcoming_requirements(self) -> Iterable[Requirement]: ...


class Host:
    """Reads see what earlier tasks have staged, and writes reach the disk only when the play commits."""

    def __init__(self, stage: Stage, directory: Path, tasks: Tasks) -> None:
        self._stage, self._directory, self._tasks = stage, directory, tasks
        self.layout = stage.layout
        self.environment: dict[str, str] = {}  # the running task's own variables
        self.is_check, self.verbosity = stage.context.check, 0
        self.location, self.move_in, self.scratch_beside = stage.location, stage.move_in, stage.scratch_beside
        if not stage.context.check:
            homes.remember(self.layout.home)

        # Files. Each write returns whether it changes anything.
        self.read, self.source, self.load = stage.read, stage.source, stage.load
        self.exists, self.stat, self.listdir, self.resolve = stage.exists, stage.stat, stage.listdir, stage.resolve
        self.write, self.save, self.mkdir, self.symlink = stage.write, stage.save, stage.mkdir, stage.symlink
        self.remove, self.set_attributes = stage.remove, stage.set_attributes

        # Reporting.
        self.note, self.warn, self.secrets = stage.note, stage.warn, stage.secrets
        self.progress: Callable[[str], None] = stage.context.progress

        # The harness's side.
        self.harness, self.profile, self.rows = stage.harness, stage.profile, stage.rows
        self.packages = Installer(stage, tasks.upcoming_requirements)
        self.accepted = stage.context.accepted
        # As in `validate`: nothing has been fetched, and this is not the host that the play is for.
        self.is_rehearsal = stage.context.rehearsal

    def expand(self, text: str) -> str:
        """Replace `$NAME` and `${NAME}` by the environment's values. One that is not set stays as written."""
        if "$" not in text:
            return text
        known = {**os.environ, **self.environment}
        return re.sub(r"\$(\w+)|\$\{(\w+)\}", lambda found: known.get(found[1] or found[2], found[0]), text)

    def path(self, name: str) -> Path:
        """Turn a path as a task gave it into an absolute one. `~` is the user's home."""
        try:
            return self._directory / Path(self.expand(name)).expanduser()
        except RuntimeError:
            raise Problem(f"there is no home directory for '{name}'", "check the user's name") from None

    def use(self, module: str, /, **arguments: Any) -> Result:
        """Run one of dshplay's modules as part of this task, and return its result."""
        return self._tasks.use(module, arguments)

    def claims(self, kind: str) -> list[Claim]:
        """What the play's tasks manage of one kind, such as `row`."""
        return [claim for claim in self._tasks.claims() if claim.kind == kind]

    def ensure_profile(self, template: str | None = None) -> None:
        creation.ensure_profile(self._stage, template)

    def repair_profiles(self) -> None:
        """Make up for the defects of an official wheel, in every profile of the home."""
        for profile in self._stage.profiles():
            repairs.repair(self._stage, profile)

    def remove_repairs(self) -> None:
        """Take a wheel's repairs out of every profile, where they would displace another harness's packages."""
        for profile in self._stage.profiles():
            repairs.remove_all_but(self._stage, profile, None, ())

    def free_release(self, version: str) -> str | None:
        """Remove a release from the store, which can fetch it again. Returns what still needs it, if anything."""
        from dshplay.store import cleaning  # start-up cost

        for item in () if self.is_rehearsal else cleaning.releases(self.layout.home, version):
            if item.user or item.unrecorded:
                return item.user or "any home that is older than the store's records"
            self.note(f"remove the harness {version} from the store")
            if not self._stage.context.check:
                cleaning.remove(item)
        return None

    def follow_release(self) -> None:
        """Rewrite what the home's release has renamed or removed, in every profile."""
        from dshplay.profile import renaming  # start-up cost: only an upgrade needs it

        renaming.follow_release(self._stage)

    def refuse_secrets(self, argv: list[str], instead: str) -> None:
        stored_secrets.refuse_secrets(self._stage, argv, instead)

    # Start-up cost: only a play that uses one of these pays for its imports.

    @cached_property
    def presets(self) -> Presets:
        from dshplay.profile.presets import Presets

        return Presets(self._stage)

    @cached_property
    def private_values(self) -> PrivateValues:
        from dshplay.profile.private_values import PrivateValues

        return PrivateValues(self._stage)

    @cached_property
    def service(self) -> ServiceControl:
        from dshplay.run.service_control import ServiceControl

        return ServiceControl(self._stage)
