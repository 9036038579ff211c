"""How the last arm has ended."""

from __future__ import annotations

from typing import Literal, TypedDict

EndingKind = Literal["carried-out", "cancelled", "disarmed", "skipped", "void"]


class Ending(TypedDict, total=False):
    kind: EndingKind
    action: str
    time: float

    # Only if `only_on_success` has disarmed it.
    session: str
    turn_end: str
