"""What became of a session's interrupted work."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class Fate(str, Enum):
    RESUMED = "resumed"
    LEFT = "left"  # nothing was woken
    HELD = "held"  # kept for `dshplay resume`
    FAILED = "failed"


class Outcome(NamedTuple):
    fate: Fate
    why: str

    def to_wire(self) -> dict[str, str]:
        return {"outcome": self.fate.value, "why": self.why}
