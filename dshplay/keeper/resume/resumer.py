"""Delivering interrupted work through the companion, with retries, and keeping what cannot be delivered."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from dshplay.errors import Problem
from dshplay.keeper.events import Events
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.resume import decisions
from dshplay.keeper.resume.decisions import Decision
from dshplay.keeper.resume.failed_turns import FailedTurns
from dshplay.keeper.resume.handoff import Handoff, merged
from dshplay.keeper.resume.handoff_store import HandoffStore, Records
from dshplay.keeper.resume.outcome import Fate, Outcome
from dshplay.keeper.resume.session_facts import SessionFacts
from dshplay.keeper.settings import Settings
from dshplay.protocol.messages import Resumed

log = logging.getLogger("keeper")


class _Retry(NamedTuple):
    failures: int = 0
    not_before: float = 0


def _on_wire(outcomes: dict[str, Outcome]) -> Resumed:
    return {session: outcome.to_wire() for session, outcome in outcomes.items()}


def _families(parents: dict[str, str | None]) -> list[list[str]]:
    """Group sessions by their root. Subagents come first, top down, so that the root's goal waits for them."""

    def lineage(session: str) -> list[str]:
        parent = parents.get(session)
        return [*lineage(parent), session] if parent else [session]

    families: dict[str, list[str]] = {}
    for session in sorted(parents, key=lambda each: (not parents[each], len(lineage(each)))):
        families.setdefault(lineage(session)[0], []).append(session)
    return list(families.values())


class Resumer:
    def __init__(self, settings: Settings, link: CompanionLink, events: Events, may_resume: Callable[[], bool]) -> None:
        self._settings, self._link, self._events, self._may_resume = settings, link, events, may_resume
        work = settings.layout.state / "work"
        self._waiting = HandoffStore(work / "handoffs")
        self._held = HandoffStore(work / "held")
        # The work of sessions that could not be found. An archived one may come back.
        self._orphaned = HandoffStore(work / "orphaned")
        self._failed = FailedTurns(settings.layout)
        self._outcomes: dict[str, Outcome] = {}
        self._retries: dict[str, _Retry] = {}
        self._lock = asyncio.Lock()

    # What there is

    def pending(self) -> list[str]:
        """The sessions whose work is waiting to be delivered."""
        return list(self._waiting.by_session())

    def held(self) -> list[Handoff]:
        """The work that waits for a person to resume it."""
        return [merged(records.values()) for records in self._held.by_session().values()]

    def held_reasons(self) -> dict[str, str]:
        return {work.session: work.why or "" for work in self.held()}

    def take_outcomes(self) -> Resumed:
        """What has become of each session since the last call."""
        outcomes, self._outcomes = self._outcomes, {}
        return _on_wire(outcomes)

    def due(self) -> dict[str, Records]:
        """The work that can be delivered now."""
        self._failed.move_undone_to(self._waiting)
        waiting = self._waiting.by_session()
        return {session: records for session, records in waiting.items() if self._is_due(session, records)}

    def _is_due(self, session: str, records: Records) -> bool:
        if any(each.not_before > time.time() for each in records.values()):
            return False
        if any(each.not_on and each.not_on == self._link.boot_id for each in records.values()):
            return False
        return self._retries.get(session, _Retry()).not_before <= time.monotonic()

    def is_busy(self) -> bool:
        """Whether something can be delivered now, or is about to be tried again."""
        return bool(self.due() or self._retries.keys() & self._waiting.by_session().keys())

    # Missions

    def keep_mission(self, session: str, mission: str, not_on: str | None = None) -> None:
        """Keep a text for a session to get after the restart, which is once the boot `not_on` has ended."""
        self._add_mission(session, f"The harness has been restarted. Your mission: {mission}", not_on)

    def cancel_missions(self, not_on: str, why: str) -> None:
        """Tell those who wait for that boot to end that it has not. A mission must not follow some later restart."""
        for session, records in self._waiting.by_session().items():
            if cancelled := [name for name, each in records.items() if each.not_on and each.not_on == not_on]:
                self._add_mission(session, f"The restart that was asked for did not happen: {why}")
                self._waiting.remove(*cancelled)

    def _add_mission(self, session: str, text: str, not_on: str | None = None) -> None:
        self._waiting.add("mission", Handoff(session, time.time(), mission=text, not_on=not_on))

    # Delivering

    async def run(self) -> None:
        """Deliver what is due."""
        async with self._lock:
            if self._may_resume():
                await self._deliver_all(self.due(), by_hand=False)

    async def by_hand(self, session: str | None, mission: str | None) -> Resumed:
        """Deliver one session's work, or everyone's, whatever the rules say. This is `dshplay resume`."""
        async with self._lock:
            self._release(self._held, session)
            if session:
                self._release(self._orphaned, session)
            if session and mission:
                self._add_mission(session, mission)
            if session and session not in self.pending():
                # Nothing was recorded, so its log decides.
                facts = await self._inspect(Handoff(session))
                goal = facts.goal.id if facts and facts.goal else None
                self._waiting.add("manual", Handoff(session, active=True, goal=goal))
            chosen = {name: records for name, records in self._waiting.by_session().items() if session in (None, name)}
            return _on_wire(await self._deliver_all(chosen, by_hand=True))

    def _release(self, store: HandoffStore, session: str | None) -> None:
        for name, records in store.by_session().items():
            if session in (None, name):
                self._waiting.add("held", merged(records.values()))
                store.remove(*records)
                self._retries.pop(name, None)

    async def _deliver_all(self, sessions: dict[str, Records], by_hand: bool) -> dict[str, Outcome]:
        parents = {session: merged(records.values()).parent for session, records in sessions.items()}
        outcomes: dict[str, Outcome] = {}

        async def deliver(family: list[str]) -> None:
            for session in family:
                if outcome := await self._attempt(sessions[session], by_hand, session in parents.values()):
                    outcomes[session] = outcome
                    self._settle(session, outcome)

        await asyncio.gather(*map(deliver, _families(parents)))
        return outcomes

    async def _attempt(self, records: Records, by_hand: bool, has_children: bool) -> Outcome | None:
        """Try once to deliver a session's work. None if it is to be tried again."""
        work, rules = merged(records.values()), self._settings.rules
        try:
            outcome = await self._deliver(work, [*records], by_hand, has_children)
        except Problem as problem:
            if not self._link.is_online and not by_hand:
                return None  # not this session's fault; the next boot tries again
            tries = self._retries.get(work.session, _Retry()).failures + 1
            if not by_hand and tries <= rules.retries:
                log.warning("%s: try %d failed, and will be repeated: %s", work.session, tries, problem.message)
                self._retries[work.session] = _Retry(tries, time.monotonic() + rules.retry_interval)
                self._events.wake_in(rules.retry_interval)
                return None
            outcome = Outcome(Fate.FAILED, f"it could not be resumed in {tries} tries: {problem.message}")
            self._keep(self._held, replace(work, why=outcome.why, held_for="failure"))
            self._waiting.remove(*records)
        self._retries.pop(work.session, None)
        return outcome

    def _settle(self, session: str, outcome: Outcome) -> None:
        level = logging.ERROR if outcome.fate is Fate.FAILED else logging.INFO
        log.log(level, "%s: %s: %s", session, outcome.fate.value, outcome.why)
        self._outcomes[session] = outcome
        self._events.changed()

    def _keep(self, store: HandoffStore, work: Handoff) -> None:
        """Keep work until a person asks for it, however long that takes."""
        store.add("held", replace(work, not_on=None, not_before=0))

    async def _inspect(self, work: Handoff) -> SessionFacts | None:
        ids = [item.id for item in work.queue]
        return SessionFacts.from_wire(
            await self._link.ask("inspect", session=work.session, parent=work.parent, ids=ids)
        )

    async def _deliver(self, work: Handoff, files: list[str], by_hand: bool, has_children: bool) -> Outcome:
        if work.awaited:
            self._waiting.remove(*files)
            return Outcome(Fate.LEFT, "the call that waited for this subagent has ended, and its parent is told so")
        facts = await self._inspect(work)
        if facts is None:
            return Outcome(Fate.FAILED if by_hand else Fate.LEFT, self._orphan(work, files))
        rules = self._settings.rules
        decision = decisions.decide(work, facts, rules, time.time(), by_hand=by_hand, has_children=has_children)
        if decision.held:
            self._keep(self._held, decision.held)
        if work.parent and not decision.note and not facts.is_running:
            self._waiting.remove(*files)  # a subagent cannot be loaded without waking it
        else:
            await self._send(work, decision, files)
        return decision.outcome

    def _orphan(self, work: Handoff, files: list[str]) -> str:
        """Put away the work of a session that cannot be found, and say so."""
        why = "there is no such session, or it has been archived"
        if work.queue or work.goal or work.why:
            self._keep(self._orphaned, work)
            why += f"; its work is kept for `dshplay resume --session {work.session}`"
        self._waiting.remove(*files)
        return why

    async def _send(self, work: Handoff, decision: Decision, files: list[str]) -> None:
        await self._link.ask(
            "deliver",
            session=work.session,
            parent=work.parent,
            note=decision.note and {"id": decisions.note_id(work, files), "text": decision.note},
            queue=[item._asdict() for item in decision.queue],
            withdraw=list(decision.withdraw),
            wake=decision.wake,
            rearm=decision.rearm and {"id": decision.rearm.id, "revision": decision.rearm.revision},
            strikes=decision.strikes,
            consume=files,
        )

    # What the companion tells of

    async def on_loaded(self, session: str) -> None:
        """Arm the goal of a session that someone has opened, if the rules say so."""
        if self._settings.rules.goals != "active":
            return
        async with self._lock:
            if session in self._waiting.by_session() or session in self._held.by_session():
                return
            facts = await self._inspect(Handoff(session))
            if facts and decisions.rearms_on_load(session, facts, self._settings.rules, time.time()):
                decision = Decision("its active goal was re-armed when it was loaded", rearm=facts.goal)
                await self._send(Handoff(session), decision, [])
                self._settle(session, decision.outcome)

    async def on_truncated(self, session: str, turn: int, goal: str | None) -> None:
        """Have an answer that reached the output limit continued, if the rules say so."""
        continuation = self._settings.rules.continuation
        if continuation is None:
            return
        now = time.time()
        work = Handoff(session, now, turn=turn, goal=goal, truncated=True, not_before=now + continuation.cooldown)
        async with self._lock:
            file = self._waiting.add("truncated", work)
            facts = await self._inspect(work)
            if facts is None or facts.truncations_in_a_row > continuation.limit:
                self._waiting.remove(file)
                self._settle(session, Outcome(Fate.LEFT, f"it has been continued {continuation.limit} times in a row"))
                return
        log.info("%s: its answer reached the output limit, and will be continued", session)
        self._events.wake_in(continuation.cooldown)
