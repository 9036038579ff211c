"""A home before and after a staged change, seen through the profile that runs, which need not be the play's."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Any

from dshplay.change.impact import Impact, assess, expected
from dshplay.change.plan import Releases
from dshplay.harness.layout import Layout
from dshplay.profile.stage import Stage
from dshplay.protocol.service_spec import ServiceSpec


class HomeViews:
    def __init__(self, stage: Stage, layout: Layout, before: ServiceSpec | None) -> None:
        self.stage, self.layout, self._before = stage, layout, before

    def as_on_disk(self, service: ServiceSpec | None) -> Stage:
        """The home as it is at this moment, with the harness that this service boots."""
        if service:
            return self.stage.view(self.layout, Path(service.executable) if service.executable else None)
        release = self.stage.harness.find()
        return self.stage.view(self.layout, release.executable if release else None)

    @cached_property
    def untouched(self) -> Stage:
        return self.as_on_disk(self._before)

    @cached_property
    def staged(self) -> Stage:
        view = self.as_on_disk(self.stage.service())
        view.continue_from(self.stage)
        return view

    def impact(self) -> Impact:
        return assess(self.staged, self.untouched)

    def rows_on_disk(self, row_ids: list[Any]) -> Impact:
        return expected(self.as_on_disk(self._before), row_ids)

    def releases(self) -> Releases | None:
        """The two releases, if the service goes from one to another."""
        before, after = self._before, self.stage.service()
        if not (before and before.executable and after) or after.adopted or after.executable == before.executable:
            return None
        if not Path(before.executable).exists():
            return None
        releases = Releases(self.untouched.harness.release.version, self.staged.harness.release.version)
        return releases if releases.old != releases.new else None

    def touches_service(self) -> bool:
        """Whether a file of the keeper or of the service manager is staged."""
        folders = (
            self.stage.resolve(self.layout.state),
            Path.home() / ".config/systemd",
            Path.home() / "Library/LaunchAgents",
        )
        return any(write.path.is_relative_to(folder) for write in self.stage.writes for folder in folders)
