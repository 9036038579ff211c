"""Keeping the arm, watching the work, and acting."""

from __future__ import annotations

import asyncio
import logging
import os
import time
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

from dshplay.errors import Problem
from dshplay.keeper.gate import drain
from dshplay.keeper.power import countdown, neighbours
from dshplay.keeper.power.backends import backend
from dshplay.keeper.power.countdown import Arm, Sight
from dshplay.keeper.power.scheduler import Scheduler
from dshplay.keeper.power.sleep_inhibitor import SleepInhibitor
from dshplay.language import arguments
from dshplay.protocol.power_policy import ACTIONS, PowerPolicy, check_grace
from dshplay.system import programs

if TYPE_CHECKING:
    from dshplay.keeper.daemon import Keeper

log = logging.getLogger("keeper")
_POLL = 0.1
# How long agents stay held after the command, in case the machine does not go down after all.
_HOLD, _HOLD_AFTER_OWN_COMMAND = 60, 2
_FAILURES = {
    "error": "ended in an error",
    "aborted": "was cancelled",
    "blocked": "was blocked",
    "max-tokens": "was cut short",
}


class PowerController:
    def __init__(self, keeper: Keeper) -> None:
        self.keeper = keeper
        self.policy: PowerPolicy | None = None
        stored = keeper.memory.get("power", {})
        # Its grace starts again, since nobody was watching meanwhile.
        self.arm = Arm(**stored["arm"])._replace(ends_at=None) if stored.get("arm") else None
        self.failure: str | None = stored.get("failure")
        self.detail = ""
        self.acting: str | None = None
        self.activity = 0  # counts the reports of work, so that no short burst of it is missed
        self._counted: list[Any] = []
        self._requests = 0
        self._timetable = Scheduler(keeper)
        self._wakefulness = SleepInhibitor()

    def reload(self) -> None:
        settings = self.keeper.policy.get("power")
        self.policy = None if settings is None else arguments.build(PowerPolicy, settings)
        self._timetable.load(self.policy.schedules if self.policy else [])
        if self.policy is None and (self.arm or self.failure):
            self.cancel("the policy was removed")

    def _set(self, arm: Arm | None, detail: str, failure: str | None = None) -> None:
        # What it waits for changes with every step of every agent.
        still_waiting = " waits for " in detail and " waits for " in self.detail
        if (detail != self.detail and not still_waiting) or (arm and arm.state) != (self.arm and self.arm.state):
            log.info("power: %s: %s", "failed" if failure else arm.state if arm else "off", detail)
        is_news = (arm and arm._replace(ends_at=None), failure) != (
            self.arm and self.arm._replace(ends_at=None),
            self.failure,
        )
        moved = arm != self.arm
        self.arm, self.detail, self.failure = arm, detail, failure
        if is_news:
            self.keeper.remember(power={"arm": arm and arm._asdict(), "failure": failure})
        elif moved:
            self.keeper.changed()

    def status(self) -> dict[str, Any]:
        arm = self.arm
        state = {
            "state": "failed" if self.failure else arm.state if arm else "off",
            "detail": self.failure or self.detail,
        }
        known = state | {
            "acting": self.acting,
            "keeping_awake": self._wakefulness.is_on,
            "next": self._timetable.upcoming(),
        }
        if arm is None:
            return known
        left = None if arm.ends_at is None else max(0, arm.ends_at - time.monotonic())
        return known | {
            "action": arm.action,
            "grace": arm.grace,
            "session": arm.session,
            "seconds_left": left,
            "asked": arm.asked,
        }

    # Requests

    def require_policy(self) -> PowerPolicy:
        if self.policy is None:
            raise Problem("this home has no power policy", "add dsh_power_policy to a playbook, and apply it")
        return self.policy

    async def check_permission(self, action: str) -> None:
        policy = self.require_policy()
        if action not in ACTIONS:
            raise Problem(f"'{action}' is not a power action", f"use one of {', '.join(ACTIONS)}")
        if action not in policy.commands:
            await asyncio.to_thread(backend.check_permission, action)
        elif not programs.which(policy.commands[action][0]):
            raise Problem(f"the command for {action}, {policy.commands[action][0]}, is not there", "check `commands`")

    async def request(
        self,
        by: str,
        action: str | None = None,
        grace: float | None = None,
        session: str | None = None,
        even_if_idle: bool = False,
        deadline: float | None = None,
    ) -> None:
        policy, asked = self.require_policy(), repr((action, grace, session, even_if_idle, deadline))
        action = {None: policy.default_action, "restart": "reboot"}.get(action, str(action))
        check_grace(grace)
        await self.check_permission(action)
        if session and not await self.keeper.ask("exists", session=session):
            raise Problem(f"there is no session {session}", "`dshplay status` lists the sessions at work")
        ends = None if deadline is None else time.monotonic() + deadline
        arm = Arm(
            action, policy.grace if grace is None else grace, backend.epoch(), session, even_if_idle, ends, asked=asked
        )
        self._requests += 1
        self._set(arm, f"{action} is armed by {by}")
        await self._advance()

    def cancel(self, why: str) -> None:
        self._set(None, why)

    def on_turn_end(self, session: str, kind: str, error: str) -> None:
        arm = self.arm
        if not (arm and self.policy and arm.session in (None, session)):
            return
        goes_on = kind == "max-tokens" and self.keeper.rules.continuation
        if self.policy.only_on_success and not arm.scheduled and kind in _FAILURES and not goes_on:
            self._set(
                None, f"disarmed, because the task in {session} {_FAILURES[kind]}" + (f": {error}" if error else "")
            )
        else:
            self._set(arm._replace(seen_work=True, ends_at=None), self.detail)

    # Watching

    def sighting(self, session: str | None = None) -> dict[str, Any]:
        keeper = self.keeper
        at_work = {each["session"]: drain.unfinished(each, keeper.rules.ignore_jobs) for each in keeper.sessions}
        unfinished = [f"{reasons[0]} in {name}" for name, reasons in at_work.items() if reasons]
        unfinished += [f"work in {name} that is about to go on" for name in keeper.resumer.pending()]
        working = bool(at_work.get(session) if session else unfinished)
        is_closed = keeper.spec and keeper.spec.is_desktop and not keeper.companion
        if keeper.spec and keeper.spec.running and not keeper.is_online and not is_closed:
            unfinished.append("the harness, which cannot be seen")
        elif keeper.is_changing():
            unfinished.append("a change to the harness")
        return {"unfinished": unfinished, "working": working, "activity": self.activity}

    async def _look(self, arm: Arm) -> tuple[Sight, str]:
        others = await asyncio.to_thread(neighbours.sightings, self.keeper.layout)
        ended = False
        if arm.session and not arm.seen_work:
            with suppress(Problem):
                ended = not await self.keeper.ask("exists", session=arm.session)
        own = self.sighting(arm.session)
        counted, self._counted = self._counted, [each["activity"] for each in (own, *others)]
        unfinished = [what for each in (own, *others) for what in each["unfinished"]]
        working = own["working"] or ended or (not arm.session and any(each["working"] for each in others))
        waits_for = unfinished[0] if unfinished else "work to begin"
        return Sight(
            bool(unfinished) or (arm.ends_at is not None and counted != self._counted), working, backend.epoch()
        ), waits_for

    async def _advance(self) -> None:
        before = self.arm
        if before is None or self.acting:
            self._counted = []
            return
        sight, waits_for = await self._look(before)
        if self.arm is not before or self.acting:
            return  # cancelled or armed again while we looked
        arm, verdict = countdown.step(before, sight, time.monotonic())
        if arm:
            detail = f"{arm.action} follows the grace" if arm.ends_at else f"{arm.action} waits for {waits_for}"
            self._set(arm, self.detail if sight.busy and arm.seen_work and waits_for == "work to begin" else detail)
        elif verdict in ("act", "force"):
            self.acting = before.action
            self.keeper.spawn(self._act(before, verdict == "force"))
        else:
            self._set(
                None, "the machine has rebooted or slept" if verdict == "void" else f"skipped, because of {waits_for}"
            )

    async def watch(self) -> None:
        while True:
            try:
                if schedule := self._timetable.take_due():
                    await self._arm_scheduled(schedule)
                await self._advance()
                await self._wakefulness.follow(
                    bool(self.policy and self.policy.keep_awake and self.sighting()["working"])
                )
            except Exception:
                log.exception("power: the work could not be watched")
            await self.keeper.next_change(_POLL if self.arm else 1)
            await asyncio.sleep(0.01)

    async def _arm_scheduled(self, schedule: Any) -> None:
        if self.arm:
            log.info("power: the scheduled %s is skipped, because an arm is already set", schedule.action)
            return None
        try:
            await self.check_permission(schedule.action)
        except Problem as problem:
            return self._set(None, problem.message, problem.message)
        deadline = time.monotonic() + schedule.wait_up_to
        arm = Arm(
            schedule.action,
            self.require_policy().grace,
            backend.epoch(),
            None,
            True,
            deadline,
            schedule.when_busy == "skip",
            True,
        )
        return self._set(arm, f"{schedule.action} is armed by its schedule")

    # Acting

    async def _act(self, arm: Arm, force: bool) -> None:
        keeper, why = self.keeper, f"a {arm.action}"
        held, requests = ExitStack(), self._requests
        try:
            try:
                await keeper.gate.drain(self, why, lambda _: None, timeout=None if force else 0, force=force)
                await asyncio.to_thread(neighbours.drain, keeper.layout, held, why, force)
                started_late = not force and (await self._look(arm))[0].busy
            except Problem:
                started_late = not force
            if self.arm is None or self._requests != requests:
                return None  # cancelled or armed again during the drain
            if started_late:
                return self._set(
                    self.arm._replace(ends_at=None), f"{arm.action} waits for work that began in the last instant"
                )
            # Spent before the command, so that it can never fire twice.
            self._set(None, f"{arm.action} was carried out")
            await self._run(arm.action)
        except Problem as problem:
            self._set(None, problem.message, f"{arm.action} failed: {problem.message}")
        finally:
            held.close()
            await keeper.gate.release(self)
            self.acting = None
            keeper.changed()
        return None

    async def _run(self, action: str) -> None:
        command, slept = self.require_policy().commands.get(action), backend.epoch()[1]
        if command:
            finished = await asyncio.to_thread(programs.run, command, timeout=300)
            if finished.rc:
                raise Problem(f"{os.path.basename(command[0])} exited with {finished.rc}: {finished.tail(3)}")
        else:
            await asyncio.to_thread(backend.act, action)
        self.acting = "done"
        self.keeper.changed()
        until = time.monotonic() + (_HOLD_AFTER_OWN_COMMAND if command else _HOLD)
        while time.monotonic() < until and backend.epoch()[1] - slept < 1:
            await asyncio.sleep(0.2)
