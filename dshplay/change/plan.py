"""What a change has to do to the harness's process."""

from __future__ import annotations

from typing import NamedTuple

from dshplay.change.impact import Impact
from dshplay.harness.versions import order


class Releases(NamedTuple):
    old: str
    new: str

    @property
    def is_upgrade(self) -> bool:
        return order(self.new) > order(self.old)


class Course(NamedTuple):
    impact: Impact
    runs_now: bool
    should_run: bool | None  # None when that is not ours to say
    stop_for: str | None
    releases: Releases | None  # where the service goes from one to another

    @property
    def stops(self) -> bool:
        return bool(self.runs_now and self.should_run is not None and self.stop_for)

    @property
    def starts(self) -> bool:
        return bool(self.should_run and (self.stops or not self.runs_now))

    @property
    def reloads(self) -> bool:
        return bool(self.runs_now and not self.stops and self.impact)

    @property
    def upgrades(self) -> bool:
        return bool(self.should_run and self.releases and self.releases.is_upgrade)

    @property
    def needs_trial(self) -> bool:
        return self.should_run is not False and (self.stops or self.reloads or self.upgrades)
