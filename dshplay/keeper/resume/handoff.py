"""The record of one session's interrupted work. The companion writes most of them; see docs/companion.md."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, NamedTuple

HeldFor = Literal["crashes", "age", "goal-age", "subagent-queue", "failure"]


class Queued(NamedTuple):
    """A message that waited in a session's inbox."""

    target: str  # "next-turn" or "next-step"
    message: dict[str, Any]  # in the harness's own form, which is given back unchanged

    @property
    def id(self) -> str:
        return str(self.message["id"])

    @property
    def request_id(self) -> str:
        """The id that its sender chose. A subagent's message gets another id from the harness."""
        return str(self.message["source"].get("rpcId"))

    @property
    def text(self) -> str:
        return "\n".join(block["text"] for block in self.message.get("content", ()) if "text" in block)


@dataclass(frozen=True)
class Handoff:
    session: str
    down: float = 0  # when the work was last alive
    parent: str | None = None  # of a subagent
    cwd: str | None = None
    awaited: bool = False  # a subagent that a tool call was waiting for
    active: bool = False  # in a turn, or about to start one
    turn: int | None = None
    stopped: bool | None = None  # by a person; None in a record that does not say
    queue: tuple[Queued, ...] = ()
    goal: str | None = None  # the id of the goal that was armed
    jobs: tuple[str, ...] = ()  # the commands that still ran in the background
    approvals: tuple[str, ...] = ()  # the tools whose calls waited for approval
    strikes: int = 0  # crashes since a step was last completed
    drained: bool = True
    mission: str | None = None
    truncated: bool = False  # its answer reached the output limit
    failed_in: tuple[int, int] | None = None  # the first and last epoch of a step that ended in an error
    not_before: float = 0
    not_on: str | None = None  # the boot during which it must not be delivered
    why: str | None = None  # it is held
    held_for: HeldFor | None = None  # the same as a value; older records lack it

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Handoff:
        """Read a stored record. Raises KeyError, TypeError or ValueError if it is not one."""
        known = {field.name: stored[field.name] for field in fields(cls) if field.name in stored}
        known |= {name: tuple(known.get(name, ())) for name in ("jobs", "approvals")}
        known["queue"] = tuple(Queued(item["target"], item["message"]) for item in known.get("queue", ()))
        if known.get("failed_in"):
            first, last = known["failed_in"]
            known["failed_in"] = (int(first), int(last))
        handoff = cls(**known)
        if not isinstance(handoff.session, str) or not all(item.id and item.request_id for item in handoff.queue):
            raise TypeError("not a handoff")
        return handoff

    def to_json(self) -> dict[str, Any]:
        stored = {name: value for name, value in vars(self).items() if value is not None}
        return stored | {"queue": [item._asdict() for item in self.queue]}

    def followed_by(self, later: Handoff) -> Handoff:
        """Both records as one. What someone typed or must be told adds up; otherwise the later one counts."""
        both = replace(self, **{name: value for name, value in vars(later).items() if value})
        return replace(
            both,
            queue=tuple({item.id: item for item in (*self.queue, *later.queue)}.values()),
            jobs=(*self.jobs, *(label for label in later.jobs if label not in self.jobs)),
            mission=_joined(self.mission, later.mission),
            stopped=self.stopped if later.stopped is None else later.stopped,
            drained=self.drained and later.drained,
        )


def _joined(earlier: str | None, later: str | None) -> str | None:
    if not earlier or not later:
        return earlier or later
    return earlier if f"\n{later}\n" in f"\n{earlier}\n" else f"{earlier}\n{later}"


def merged(handoffs: Iterable[Handoff]) -> Handoff:
    """One session's records, oldest first, as one. It can be cut off again before it is resumed."""
    whole, *rest = handoffs
    for each in (whole, *rest):  # the first too, which may list a message twice
        whole = whole.followed_by(each)
    return whole
