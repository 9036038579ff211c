"""Carrying out what `resume` decides."""

from __future__ import annotations

import asyncio
import logging
import time
from typing import TYPE_CHECKING, Any

from dshplay.errors import Problem
from dshplay.keeper.resume import decisions
from dshplay.keeper.resume.decisions import Decision, Handoff
from dshplay.keeper.resume.handoffs import HandoffStore

if TYPE_CHECKING:
    from dshplay.keeper.daemon import Keeper

log = logging.getLogger("keeper")
Records = dict[str, Handoff]
_HELD_KEPT = 30 * 86400


class Resumer:
    def __init__(self, keeper: Keeper) -> None:
        self.keeper = keeper
        self.waiting = HandoffStore(keeper.layout.state / "work" / "handoffs")
        self.held = HandoffStore(keeper.layout.state / "work" / "held")
        self.outcomes: dict[str, dict[str, str]] = {}
        self._lock = asyncio.Lock()
        self._failures: dict[str, tuple[int, float]] = {}

    def pending(self) -> list[str]:
        return list(self.waiting.by_session())

    def held_reasons(self) -> dict[str, str]:
        return {name: decisions.merged([*records.values()])["why"] for name, records in self.held.by_session().items()}

    def take_outcomes(self) -> dict[str, dict[str, str]]:
        outcomes, self.outcomes = self.outcomes, {}
        return outcomes

    def keep_mission(self, session: str, mission: str, not_on: str | None = None) -> None:
        record = {"session": session, "mission": decisions.after_restart(mission)}
        self.waiting.put("mission", record | ({"not_on": not_on} if not_on else {}))

    def cancel_missions(self, not_on: str, why: str) -> None:
        for session, records in self.waiting.by_session().items():
            if any(record.get("not_on") == not_on for record in records.values()):
                told = f"The restart that was asked for did not happen: {why}"
                self.waiting.put("mission", {"session": session, "mission": told})

    def _is_due(self, session: str, records: Records) -> bool:
        # A mission is for the next boot.
        later = any(
            each.get("not_before", 0) > time.time() or each.get("not_on", "") == self.keeper.boot_id
            for each in records.values()
        )
        return not later and self._failures.get(session, (0, 0))[1] <= time.monotonic()

    def is_busy(self) -> bool:
        """Something can be delivered now, or is about to be tried again."""
        return bool(self.due() or self._failures.keys() & self.waiting.by_session().keys())

    def due(self) -> dict[str, Records]:
        return {
            session: records for session, records in self.waiting.by_session().items() if self._is_due(session, records)
        }

    async def run(self) -> None:
        async with self._lock:
            if self.keeper.may_resume():
                await self._deliver_all(self.due(), by_hand=False)

    async def by_hand(self, session: str | None, mission: str | None) -> dict[str, dict[str, str]]:
        async with self._lock:
            held = {name: records for name, records in self.held.by_session().items() if session in (None, name)}
            for name, records in held.items():
                for file, record in records.items():
                    self.waiting.put(file.partition("-")[0], record)
                self.held.remove(*records)
                self._failures.pop(name, None)
            if session and mission:
                self.waiting.put("mission", {"session": session, "mission": mission})
            chosen = {name: records for name, records in self.waiting.by_session().items() if session in (None, name)}
            if session and not chosen:
                # Nothing was recorded, so its log decides.
                facts = await self._inspect({"session": session, "parent": None, "queue": []})
                goal = (facts.get("goal") or {}).get("id")
                record = {"session": session, "active": True, "goal": goal, "down": 0}
                chosen = {session: {self.waiting.put("manual", record): record}}
            await self._deliver_all(chosen, by_hand=True)
            return {name: self.outcomes[name] for name in chosen}

    async def _deliver_all(self, sessions: dict[str, Records], by_hand: bool) -> None:
        """A subagent needs its parent loaded, and goes first so that the parent's goal waits for it."""
        parents = {session: decisions.merged([*records.values()])["parent"] for session, records in sessions.items()}

        def lineage(session: str) -> list[str]:
            parent = parents.get(session)
            return [*lineage(parent), session] if parent else [session]

        families: dict[str, list[str]] = {}
        for session in sorted(sessions, key=lambda each: (not parents[each], len(lineage(each)))):
            families.setdefault(lineage(session)[0], []).append(session)

        async def deliver(family: list[str]) -> None:
            for session in family:
                await self._attempt(session, sessions[session], by_hand, session in parents.values())

        await asyncio.gather(*map(deliver, families.values()))

    async def _attempt(self, session: str, records: Records, by_hand: bool, has_children: bool) -> None:
        work, rules = decisions.merged([*records.values()]), self.keeper.rules
        try:
            self._settle(session, *await self._deliver(work, [*records], by_hand, has_children))
            self._failures.pop(session, None)
        except Problem as problem:
            if not self.keeper.is_online and not by_hand:
                return  # not this session's fault; the next boot tries again
            tries = self._failures.get(session, (0, 0))[0] + 1
            self._failures[session] = tries, time.monotonic() + rules.retry_interval
            if by_hand or tries > rules.retries:
                why = f"it could not be resumed in {tries} tries: {problem.message}"
                self._hold(work | {"why": why})
                self.waiting.remove(*records)
                del self._failures[session]
                self._settle(session, "failed", why)
            else:
                log.warning("%s: try %d failed, and will be repeated: %s", session, tries, problem.message)
                self.keeper.wake_in(rules.retry_interval)

    def _settle(self, session: str, outcome: str, why: str) -> None:
        log.log(logging.ERROR if outcome == "failed" else logging.INFO, "%s: %s: %s", session, outcome, why)
        self.outcomes[session] = {"outcome": outcome, "why": why}
        self.keeper.changed()

    def _hold(self, work: Handoff) -> None:
        everything = self.held.by_session()
        for records in everything.values():
            self.held.remove(*(name for name, each in records.items() if time.time() - each["down"] > _HELD_KEPT))
        earlier = everything.get(work["session"], {}).values()
        self.held.put("held", decisions.merged([*earlier, work]) | {"not_on": "", "not_before": 0})

    async def _inspect(self, work: Handoff) -> Any:
        ids = [item["message"]["id"] for item in work["queue"]]
        return await self.keeper.ask("inspect", session=work["session"], parent=work["parent"], ids=ids)

    async def _deliver(self, work: Handoff, names: list[str], by_hand: bool, has_children: bool) -> tuple[str, str]:
        if work["awaited"]:
            self.waiting.remove(*names)
            return "left", "the call that waited for this subagent has ended, and its parent is told so"
        facts = await self._inspect(work)
        if facts.get("gone"):
            self.waiting.remove(*names)
            return "failed" if by_hand else "left", "there is no such session, or it has been archived"
        decision = decisions.decide(
            work, facts, self.keeper.rules, time.time(), by_hand=by_hand, has_children=has_children
        )
        if decision.held:
            self._hold(decision.held)
        if work["parent"] and not decision.note and not facts["running"]:
            self.waiting.remove(*names)  # a subagent cannot be loaded without waking it
        else:
            await self._send(work, decision, names)
        return "held" if decision.held else "resumed" if decision.wake or decision.rearm else "left", decision.why

    async def _send(self, work: Handoff, decision: Decision, names: list[str]) -> None:
        note_id = decisions.note_id([*names, str(work["down"])], bool(work["mission"]))
        await self.keeper.ask(
            "deliver",
            session=work["session"],
            parent=work["parent"],
            note=decision.note and {"id": note_id, "text": decision.note},
            queue=decision.queue,
            withdraw=decision.withdraw,
            wake=decision.wake,
            rearm=decision.rearm,
            strikes=decision.strikes,
            consume=names,
        )

    async def on_loaded(self, session: str) -> None:
        if self.keeper.rules.goals != "active":
            return
        async with self._lock:
            if session in self.waiting.by_session() or session in self.held.by_session():
                return
            work = decisions.merged([{"session": session, "down": 0}])
            facts = await self._inspect(work)
            if not facts.get("gone") and decisions.rearms_on_load(session, facts, self.keeper.rules, time.time()):
                await self._send(work, Decision("", rearm=decisions.rearmable(facts)), [])
                self._settle(session, "resumed", "its active goal was re-armed when it was loaded")

    async def on_truncated(self, session: str, turn: int, goal: str | None) -> None:
        continuation = self.keeper.rules.continuation
        if continuation is None:
            return
        record = {
            "session": session,
            "turn": turn,
            "goal": goal,
            "truncated": True,
            "not_before": time.time() + continuation.cooldown,
        }
        async with self._lock:
            name = self.waiting.put("truncated", record)
            facts = await self._inspect(decisions.merged([record]))
            if facts.get("gone") or decisions.truncations_in_a_row(facts) > continuation.limit:
                self.waiting.remove(name)
                self._settle(session, "left", f"it has been continued {continuation.limit} times in a row")
                return
        log.info("%s: its answer reached the output limit, and will be continued", session)
        self.keeper.wake_in(continuation.cooldown)
