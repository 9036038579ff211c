"""Which change, if any, has started a crash loop. Pure functions of the history and the times of the crashes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

# Any more, and a session that is cut off each time would be held back by the default `max_resumes`.
CRASHES = 3
# How soon after a change the first crash comes, and how close together they all are.
WINDOW = 600


class PastChange(NamedTuple):
    """An entry of the history that a harness has loaded."""

    number: int
    began: float
    ended: float
    is_revocable: bool = True  # to undo it leads back to a service that ran


def is_loop(crashes: Sequence[float]) -> bool:
    return len(crashes) >= CRASHES and crashes[-1] - crashes[-CRASHES] <= WINDOW


def change_to_blame(changes: Sequence[PastChange], crashes: Sequence[float]) -> int | None:
    """The number of the last change, if the loop began with it. Both lists have the oldest first."""
    if not changes or not changes[-1].is_revocable:
        return None
    last = changes[-1]
    after = [each for each in crashes if each > last.began]
    if not is_loop(after) or after[-CRASHES] - last.ended > WINDOW:
        return None
    # A change that is made during a loop is an attempt to end it. One crash alone is no loop.
    since = max([last.began - WINDOW, *(each.ended for each in changes[-2:-1])])
    was_crashing = sum(since < each <= last.began for each in crashes) > 1
    return None if was_crashing else last.number
