"""What the keeper can see of the runs that change its home."""

from __future__ import annotations

from pathlib import Path

from dshplay.system import locks


class Changes:
    def __init__(self, state: Path) -> None:
        self._state = state

    @property
    def is_pending(self) -> bool:
        """A run has begun a change, and has neither finished nor undone it."""
        return (self._state / "pending").exists()

    @property
    def is_under_way(self) -> bool:
        return self.is_pending or locks.is_held(self._state / "lock")

    @property
    def is_abandoned(self) -> bool:
        """The run has died in the middle of its change."""
        return self.is_pending and not locks.is_held(self._state / "lock")

    @property
    def is_switching(self) -> bool:
        """A run is between stopping the harness and having checked the new one, or has died on the way."""
        return locks.is_held(self._state / "switching") or self.is_abandoned
