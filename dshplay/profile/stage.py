"""One home on the stage. Tasks read and write this view; only the transaction touches the real home."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from dshplay import store
from dshplay.harness.layout import Layout
from dshplay.profile.harness_choice import HarnessChoice
from dshplay.profile.profile import Profile, UserLayer
from dshplay.profile.row_edits import RowEditor
from dshplay.protocol.service_spec import ServiceSpec, read_service
from dshplay.stage.context import RunContext, RunFindings
from dshplay.stage.files import Files
from dshplay.stage.service_request import NO_REQUEST
from dshplay.system import disk

_SCRATCH = ".dshplay-scratch-"


class Stage(Files):
    def __init__(self, layout: Layout, context: RunContext | None = None, findings: RunFindings | None = None) -> None:
        self.layout = layout
        self.context = context or RunContext()
        self.findings = findings or RunFindings()
        self.secrets = self.findings.secrets
        self.harness = HarnessChoice(self, layout, self.context)
        self.profile = Profile(self, layout, self.harness)
        self.notes: list[str] = []
        super().__init__()

    def view(self, layout: Layout, dsh_bin: Path | None) -> Stage:
        """Another view within the same run, with nothing staged."""
        return Stage(layout, self.context._replace(dsh_bin=dsh_bin), self.findings)

    def forget(self) -> None:
        super().forget()
        self.profile.forget()
        self.request = NO_REQUEST

    def rewind(self, length: int) -> None:
        super().rewind(length)
        self.profile.forget()

    def note(self, change: str) -> None:
        """Count the task as changed, and say how, where a diff of files would not."""
        self.notes.append(change)

    def warn(self, message: str) -> None:
        self.findings.warnings.append(message)

    def scratch_beside(self, path: Path) -> Path:
        """Make a private directory on the same file system, which is gone at the end of the play."""
        self.sweep_scratch(path.parent)
        scratch = path.with_name(f"{_SCRATCH}{os.getpid()}-{os.urandom(4).hex()}")
        self.findings.cleanup.callback(disk.remove_if_empty, disk.make_private_directory(scratch))
        self.findings.cleanup.callback(disk.remove_tree, scratch)
        return scratch

    def sweep_scratch(self, directory: Path) -> None:
        store.sweep(directory, _SCRATCH)

    def write_state(self, path: Path, state: dict[str, Any]) -> bool:
        changed = super().write_state(path, state)
        if changed and path.parent == self.layout.state:
            super().write_state(disk.spare(path), state)
        return changed

    def service(self) -> ServiceSpec | None:
        return read_service(self.layout, self.read_state)

    def rows(self, layer: UserLayer = "profile") -> RowEditor:
        return RowEditor(self.profile, layer, self.context.accepted)

    def profiles(self) -> list[Profile]:
        """Every profile of the home."""
        found = []
        for name in self.listdir(self.layout.profile.parent):
            if name == self.layout.profile_name:
                found.append(self.profile)
            elif name != "node_modules" and name[0] not in ".-":
                found.append(Profile(self, Layout(self.layout.home, name), self.harness))
        return [profile for profile in found if profile.exists()]
