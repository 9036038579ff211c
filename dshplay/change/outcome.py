"""What a change has done to a harness and its agents, or would do."""

from __future__ import annotations

from typing import Any, NamedTuple

from dshplay.change.steps import Way
from dshplay.protocol.messages import Resumed


class Outcome(NamedTuple):
    way: Way | None = None  # None where no harness has noticed
    why: str = ""
    paused: float = 0  # the seconds that the agent who waited longest stood still
    resumed: Resumed = {}

    def then(self, later: Outcome) -> Outcome:
        """Add up two commits of one play. The greater disturbance gives the way."""
        greater = max(self, later, key=lambda each: list(Way).index(each.way) if each.way else -1)
        return greater._replace(paused=self.paused + later.paused, resumed=self.resumed | later.resumed)

    def shown(self) -> dict[str, Any] | None:
        return {"way": self.way.value, "why": self.why, "paused": round(self.paused, 1)} if self.way else None


class Forecast(NamedTuple):
    """What `--check` says of a change."""

    way: Way
    why: str
    waits_for: list[str]

    def shown(self) -> dict[str, Any]:
        return {"way": self.way.value, "why": self.why, "waits_for": self.waits_for}
