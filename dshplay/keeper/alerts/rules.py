"""Which alerts are due. Pure functions of what has been reported, and of what is so now."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from dshplay.keeper import blame
from dshplay.protocol.alerts import AlertEvent

# What is wrong: a sentence for each subject, such as a session. Empty if all is well, and None if that is not known.
Faults = Mapping[str, str] | None
# The subjects that have been reported, by event.
Reported = dict[str, list[str]]

_CALM = 60  # the least time without a crash that ends a loop
_SUBJECTS_NAMED = 5
_RECOVERIES = {
    AlertEvent.CRASH_LOOP: "the harness has stopped crashing",
    AlertEvent.DEGRADED: "agents can work again",
    AlertEvent.HELD_WORK: "no work is held any more",
    AlertEvent.POWER_FAILED: "the failed power action has been carried out or cancelled",
}


class News(NamedTuple):
    event: AlertEvent
    text: str
    recovered: AlertEvent | None = None


def _summary(texts: Sequence[str]) -> str:
    more = [f"and {len(texts) - _SUBJECTS_NAMED} more"] * (len(texts) > _SUBJECTS_NAMED)
    return "; ".join([*texts[:_SUBJECTS_NAMED], *more])


def compare(
    reported: Reported, now: Mapping[AlertEvent, Faults], wanted: Collection[str]
) -> tuple[list[News], Reported]:
    """Return the alerts that are due, and what has been reported once they are out."""
    news: list[News] = []
    after = {event: subjects for event, subjects in reported.items() if event in wanted}
    for event, faults in now.items():
        if faults is None or event not in wanted:
            continue
        known = after.pop(event, [])
        if new := [text for subject, text in faults.items() if subject not in known]:
            news.append(News(event, _summary(new)))
        if faults:
            after[str(event)] = sorted(faults)
        elif known and AlertEvent.RECOVERY in wanted:
            news.append(News(AlertEvent.RECOVERY, _RECOVERIES[event], recovered=event))
    return news, after


def is_crashing(crashes: Sequence[float], now: float) -> bool:
    """Whether a crash loop goes on. A slow one is not over just because its next crash has yet to come."""
    if not blame.is_loop(crashes):
        return False
    return now - crashes[-1] < max(_CALM, crashes[-1] - crashes[-blame.CRASHES])
