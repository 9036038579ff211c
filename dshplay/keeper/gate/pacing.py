"""When a drain shuts the gate. A pure policy, of the work that is running and the clock.

Long work is waited for with the gate open, so that the other agents go on. The gate shuts when that work has ended,
and opens again if more turns out to be long. From the third round on, what counts as long grows to twice the longest
work of its kind that has ended, so a drain also finishes when agents keep starting long work in turn.
"""

from __future__ import annotations

from typing import NamedTuple

from dshplay.protocol.waits import Awaited, Wait

SHORT = 1.0  # seconds: nobody notices a pause like that
_PATIENT_ROUNDS = 2
# These end soon or lead to other work, so they are given their chance with the gate shut.
_PRESUMED_SHORT = (Awaited.STREAM, Awaited.STEP)
# After these an agent goes straight on to its next step.
_IN_A_TURN = (Awaited.TOOL, Awaited.STREAM, Awaited.COMPACTION)
# The agents stand still or cannot be reached anyway, and must not run ahead when that ends.
_NEVER_LONG = (Awaited.SILENT, Awaited.ROOM, Awaited.STEP)


class Position(NamedTuple):
    is_shut: bool
    parking: frozenset[str] = frozenset()  # the sessions that stop at their next step although the gate is open


class Pacing:
    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self._first_seen: dict[Wait, float] = {}
        self._longest: dict[Awaited, float] = {}  # of the work that has ended
        self.long_work: set[Wait] = set()  # what this round waits for with the gate open
        self._awaited_at: dict[str, float] = {}  # when each session last had some of that
        self._has_looked = False
        self._rounds = 0

    def position(self, running: list[Wait], now: float) -> Position:
        self._follow(running, now)
        was_open = bool(self.long_work)
        self._note_awaited(now)  # also what has ended since the last look, however long ago that was
        self.long_work &= set(running)
        if not self.long_work:
            if was_open:
                self._first_seen |= {each: now for each in running if each.kind in _PRESUMED_SHORT}
            self.long_work = {each for each in running if self._is_long(each, now)}
            self._rounds += bool(self.long_work)
        self._has_looked = True
        if not self.long_work:
            return Position(is_shut=True)
        return Position(is_shut=False, parking=self._parking(now))

    def _parking(self, now: float) -> frozenset[str]:
        """Each agent waits a moment after its long work, in case that was the last, or the rest is about to end too.

        It would otherwise be into its next step before we have heard that it is done.
        """
        if any(each.kind not in _IN_A_TURN for each in self.long_work):
            return frozenset()
        self._note_awaited(now)
        return frozenset(session for session, moment in self._awaited_at.items() if now - moment < SHORT)

    def _note_awaited(self, now: float) -> None:
        self._awaited_at |= {each.session: now for each in self.long_work if each.session and each.kind in _IN_A_TURN}

    def _follow(self, running: list[Wait], now: float) -> None:
        for work in self._first_seen.keys() - set(running):
            took = now - self._first_seen.pop(work)
            self._longest[work.kind] = max(took, self._longest.get(work.kind, 0))
        for work in running:
            self._first_seen.setdefault(work, now)

    def _is_long(self, work: Wait, now: float) -> bool:
        if work.kind in _NEVER_LONG:
            return False
        if not self._has_looked:
            return work.kind not in _PRESUMED_SHORT  # it may have run for any time
        longest = self._longest.get(work.kind, 0)
        # Another open round, and a shut one after it, must fit before the deadline.
        is_patient = self._rounds < _PATIENT_ROUNDS and now + 3 * longest < self._deadline
        limit = SHORT if is_patient else max(SHORT, 2 * longest)
        return now - self._first_seen[work] > limit
