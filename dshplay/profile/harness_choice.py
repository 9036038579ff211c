"""Which installed harness a home uses."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.protocol.service_spec import read_service
from dshplay.stage.context import RunContext
from dshplay.stage.files import Files
from dshplay.store import scripts
from dshplay.store.release import Release
from dshplay.system import programs


class HarnessChoice:
    """Finds the harness: `dsh_bin`, else what dsh_runtime has pinned, the service's, or `dsh` on the PATH."""

    def __init__(self, files: Files, layout: Layout, context: RunContext) -> None:
        self._files, self._layout, self._progress = files, layout, context.progress
        self.dsh_bin = context.dsh_bin
        self._releases: dict[Path, Release] = {}

    def pinned(self) -> dict[str, Any]:
        """Return the `version` and `executable` that dsh_runtime has recorded, if any."""
        path = self._layout.state / "runtime.json"
        pinned = self._files.read_state(path)
        if pinned and not all(isinstance(pinned.get(key), str) for key in ("version", "executable")):
            raise Problem(f"{path} is damaged", "delete it, and apply the playbook again", rule="damaged-state")
        return pinned

    def pin(self, version: str, executable: Path) -> bool:
        pinned = {"version": version, "executable": str(executable)}
        return self._files.write_state(self._layout.state / "runtime.json", pinned)

    def unpin(self) -> bool:
        path = self._layout.state / "runtime.json"
        return self._files.write_state(path, {})

    def find(self) -> Release | None:
        executable = self.dsh_bin or self._recorded() or self._on_path
        if executable and executable not in self._releases:
            self._releases[executable] = Release.of(executable, self._progress)
        return self._releases[executable] if executable else None

    @property
    def release(self) -> Release:
        release = self.find()
        if release is None:
            fix = "add a dsh_runtime task above, or set the variable `dsh_bin`"
            raise Problem("this host has no harness", fix, rule="no-harness")
        return release

    def _recorded(self) -> Path | None:
        if pinned := self.pinned():
            return Path(pinned["executable"])
        service = read_service(self._layout, self._files.read_state)
        if not (service and service.executable):
            return None
        executable = Path(service.executable)
        return scripts.keep(executable.name, service.executable_script) if service.executable_script else executable

    @cached_property
    def _on_path(self) -> Path | None:
        """`dsh`, or else the harness that is running, as for someone who starts it through npx or from a checkout."""
        if found := programs.which("dsh"):
            return found
        from dshplay.profile.hand_started import running_launcher  # start-up cost

        return running_launcher(self._layout.home) if self._files.exists(self._layout.home) else None
