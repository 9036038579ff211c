"""Moving an arm from waiting, through counting, to its action. A pure function of the arm, the work and the clock."""

from __future__ import annotations

from typing import Literal, NamedTuple

# A subagent's hand-back leaves parent and child both idle for an instant, so no grace is shorter than this.
SHORTEST_COUNT = 0.5

Verdict = Literal["act", "force", "skip", "void"] | None


class Arm(NamedTuple):
    """A power action that waits to happen. Its times are monotonic, and mean nothing in another `epoch`."""

    action: str
    grace: float
    epoch: tuple[str, float]  # the machine's boot, and how long it had slept by then
    session: str | None = None
    seen_work: bool = False
    deadline: float | None = None
    skips: bool = False  # at the deadline, rather than acting
    scheduled: bool = False
    ends_at: float | None = None
    asked: str = ""  # tells an identical arm from a new one

    @property
    def state(self) -> Literal["waiting", "counting"]:
        return "waiting" if self.ends_at is None else "counting"

    @property
    def heeds_deadline(self) -> bool:
        """A schedule that has begun its grace gets to finish it."""
        return not (self.scheduled and self.ends_at is not None)

    def is_past_deadline(self, now: float) -> bool:
        return self.deadline is not None and now >= self.deadline and self.heeds_deadline


class Sight(NamedTuple):
    """`busy` is any unfinished work, or a harness that cannot be seen. `working` is the watched work itself."""

    busy: bool
    working: bool
    epoch: tuple[str, float]


def step(arm: Arm, sight: Sight, now: float) -> tuple[Arm | None, Verdict]:
    """Return the next arm, or the verdict that spends it. `act` needs all work to stay finished; `force` drains."""
    if sight.epoch[0] != arm.epoch[0] or sight.epoch[1] - arm.epoch[1] > 1:
        return None, "void"
    arm = arm._replace(seen_work=arm.seen_work or sight.working)
    if sight.busy or sight.working or not arm.seen_work:
        arm = arm._replace(ends_at=None)
    elif arm.ends_at is None:
        arm = arm._replace(ends_at=now + max(arm.grace, SHORTEST_COUNT))
    if arm.ends_at is not None and now >= arm.ends_at:
        return None, "act"
    if arm.is_past_deadline(now):
        return None, "skip" if arm.skips else "force"
    return arm, None
