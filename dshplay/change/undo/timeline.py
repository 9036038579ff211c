"""Which entries of a history a rollback has to undo. Pure, so that it can be tested as a table.

A home's state is named after the entry that first brought it about. A rollback brings about no new state, but returns
to an earlier one.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from dshplay.errors import Problem

_SEE = "see `dshplay history`"


class Event(NamedTuple):
    """An entry of the history, as far as it matters here."""

    undid: tuple[int, ...] = ()
    to: int | None = None  # the state that a rollback returned to
    holds_originals: bool = False  # undoing it moves them out, so it can be undone only once


class Route(NamedTuple):
    undo: tuple[int, ...]  # in this order
    to: int | None  # None where the state that results is a new one


class Timeline:
    def __init__(self, events: Mapping[int, Event]) -> None:
        self._events = events
        self._last = max(events, default=0)
        self._undone_by = {undone: number for number, event in sorted(events.items()) for undone in event.undid}

    def _state_after(self, number: int) -> int:
        to = self._events[number].to if number in self._events else None
        return number if to is None else to

    def undone_by(self, number: int) -> int | None:
        """The rollback that took an entry's change away, unless another has brought it back."""
        by = self._undone_by.get(number)
        return None if by is None or self.undone_by(by) else by

    def back_to(self, to: int | None) -> Route:
        """The way to the state after entry `to`, or by default to the state before the last change that stands."""
        if not self._events:
            raise Problem("this home has no history", "only a run that changed something leaves one")
        first, now = min(self._events), self._state_after(self._last)
        if to is None and now < first:
            raise Problem("every change in this home's history has been undone", _SEE)
        to = now - 1 if to is None else to
        if not first - 1 <= to < self._last:
            raise Problem(f"it can return to the state after {first - 1} to {self._last - 1}, but not {to}", _SEE)
        goal = self._state_after(to)
        ways: dict[int, tuple[int, ...]] = {now: ()}
        for state in (reached := [now]):  # breadth first, for the fewest entries
            for number in sorted(self._events, reverse=True):
                earlier = self._state_after(number - 1)
                if self._state_after(number) == state and earlier not in ways and self._can_undo(number):
                    ways[earlier] = (*ways[state], number)
                    reached.append(earlier)
        if goal not in ways:
            raise Problem(f"a rollback has passed over the state after {to}", "apply the playbook of that time")
        return Route(ways[goal], goal)

    def _can_undo(self, number: int) -> bool:
        return not (self._events[number].holds_originals and number in self._undone_by)

    def without(self, number: int) -> Route:
        """The way to undo one entry and leave the later ones."""
        if number not in self._events:
            raise Problem(f"the history has no entry {number}", _SEE)
        if self._state_after(number) == self._state_after(self._last):
            return self.back_to(number - 1)
        if by := self.undone_by(number):
            raise Problem(f"entry {number} has been undone already, by {by}", _SEE)
        return Route((number,), None)
