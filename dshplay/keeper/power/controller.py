"""Keeping the arm, moving it on as the work goes, and acting when it is due."""

from __future__ import annotations

import asyncio
import logging
import time
from contextlib import ExitStack, suppress

from dshplay.errors import Problem
from dshplay.keeper.events import Events
from dshplay.keeper.failures import Failure, failure_of, masked
from dshplay.keeper.gate.gatekeeper import Gatekeeper
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.memory import Memory
from dshplay.keeper.power import actions, countdown, neighbours
from dshplay.keeper.power.backends import backend
from dshplay.keeper.power.countdown import Arm
from dshplay.keeper.power.endings import Ending, EndingKind
from dshplay.keeper.power.lookout import Lookout
from dshplay.keeper.power.refusals import PowerProblem, Refusal
from dshplay.keeper.power.scheduler import Scheduler
from dshplay.keeper.power.sleep_inhibitor import SleepInhibitor
from dshplay.keeper.settings import Settings
from dshplay.protocol.messages import ArmRequest
from dshplay.protocol.power_policy import PowerPolicy, Schedule, check_grace
from dshplay.protocol.status import PowerState, PowerStatus, missed_text
from dshplay.protocol.waits import Awaited, Wait

log = logging.getLogger("keeper")
_POLL = 0.1
_DONE = "done"
_FAILURES = {
    "error": "ended in an error",
    "aborted": "was cancelled",
    "blocked": "was blocked",
    "max-tokens": "was cut short",
}


def _without_count(arm: Arm | None) -> Arm | None:
    return arm._replace(ends_at=None) if arm else None


class PowerController:
    def __init__(
        self,
        settings: Settings,
        link: CompanionLink,
        events: Events,
        memory: Memory,
        gate: Gatekeeper,
        lookout: Lookout,
    ) -> None:
        self._settings, self._link, self._events, self._memory = settings, link, events, memory
        self._gate, self._lookout = gate, lookout
        self._scheduler = Scheduler(memory)
        self._inhibitor = SleepInhibitor()
        stored = memory.get("power", {})
        # Its grace starts again, since nobody was watching meanwhile.
        self.arm = _without_count(Arm(**stored["arm"])) if stored.get("arm") else None
        self._failure: str | None = stored.get("failure")
        self._failure_value: Failure | None = stored.get("failure_value")
        self.ending: Ending | None = stored.get("ending")
        self._detail: str | Wait = ""  # what has last happened, or what the arm waits for
        self._acting: str | None = None
        self.is_draining = False  # for the arm, which can still be cancelled
        self._arms_made = 0

    def follow_policy(self) -> None:
        policy = self._settings.power
        self._scheduler.load(policy.schedules if policy else [])
        if policy is None and (self.arm or self._failure):
            self.cancel("the policy was removed")

    # The state

    @property
    def _state(self) -> PowerState:
        return "failed" if self._failure else self.arm.state if self.arm else "off"

    @property
    def _text(self) -> str:
        if self.arm and self.awaited:
            return f"{self.arm.action} waits for {self._detail}"
        return self._failure or str(self._detail)

    @property
    def awaited(self) -> Wait | None:
        return self._detail if self.arm and isinstance(self._detail, Wait) else None

    @property
    def failure(self) -> Failure | None:
        if not self._failure:
            return None
        return self._failure_value or Failure(message=self._failure)  # an older keeper stored only the text

    def _set(self, arm: Arm | None, detail: str | Wait, failure: str | None = None) -> None:
        before, state_before = self.arm, self._state
        # What it waits for changes with every step of every agent.
        still_waits = isinstance(detail, Wait) and isinstance(self._detail, Wait)
        is_news = detail != self._detail and not still_waits
        must_store = (_without_count(arm), failure) != (_without_count(before), self._failure)
        self.arm, self._detail, self._failure = arm, detail, failure
        if is_news or self._state != state_before:
            log.info("power: %s: %s", self._state, self._text)
        if must_store:
            for_page = {"failure_value": self.failure, "ending": self.ending}
            self._memory.remember(power={"arm": arm._asdict() if arm else None, "failure": failure, **for_page})
        if must_store or arm != before:
            self._events.changed()

    def _end(self, kind: EndingKind, detail: str, cause: Ending | None = None) -> None:
        if self.arm:
            self.ending = Ending(kind=kind, action=self.arm.action, time=time.time()) | (cause or {})
        self._set(None, detail)

    def _fail(self, action: str, problem: Problem, text: str) -> None:
        self._failure_value = masked(failure_of(problem), self._link.mask) | Failure(action=action)
        self.ending = None
        self._set(None, "", failure=self._link.mask(text))

    def status(self) -> PowerStatus:
        status = PowerStatus(
            state=self._state,
            detail=self._text,
            acting=self._acting,
            keeping_awake=self._inhibitor.is_on,
            next=self._scheduler.upcoming(),
        )
        if arm := self.arm:
            status |= PowerStatus(
                action=arm.action,
                grace=arm.grace,
                session=arm.session,
                seconds_left=None if arm.ends_at is None else max(0, arm.ends_at - time.monotonic()),
                asked=arm.asked,
                misses=self._lookout.missed_by(arm.action),
            )
        return status

    @property
    def is_about_to_act(self) -> bool:
        # An arm that has changed while we looked at the work is acted on only at the next look.
        is_due = self.arm is not None and self.arm.is_past_deadline(time.monotonic())
        return is_due or self._acting not in (None, _DONE)

    # Requests

    def require_policy(self) -> PowerPolicy:
        if self._settings.power is None:
            fix = "add dsh_power_policy to a playbook, and apply it"
            raise PowerProblem(Refusal.NO_POLICY, "this home has no power policy", fix)
        return self._settings.power

    async def checked_arm(self, request: ArmRequest) -> Arm:
        """Make the arm for a request without setting it, or raise why there can be none."""
        policy = self.require_policy()
        action = {None: policy.default_action, "restart": "reboot"}.get(request.action, str(request.action))
        check_grace(request.grace)
        await actions.check_permission(policy, action)
        if request.session and not await self._link.ask("exists", session=request.session):
            raise Problem(f"there is no session {request.session}", "`dshplay status` lists the sessions at work")
        return Arm(
            action=action,
            grace=policy.grace if request.grace is None else request.grace,
            epoch=backend.epoch(),
            session=request.session,
            seen_work=request.even_if_idle,
            deadline=None if request.deadline is None else time.monotonic() + request.deadline,
            asked=repr(tuple(request)),
        )

    def _start(self, arm: Arm, who: str) -> None:
        self.ending = None
        self._set(arm, f"{arm.action} is armed by {who}")
        for task in self._lookout.missed_by(arm.action):
            log.warning("power: %s", missed_text(task))

    async def arm_for(self, who: str, request: ArmRequest) -> None:
        await self._replace_arm(await self.checked_arm(request), who)

    def _require_arm(self) -> Arm:
        if self.arm is None:
            raise PowerProblem(Refusal.NOT_ARMED, "nothing is armed any more", "arm it again")
        return self.arm

    async def amend(self, who: str, action: str | None, grace: float | None) -> None:
        """Change the arm's action or grace. Its deadline and its other terms stay."""
        old = self._require_arm()
        new = await self.checked_arm(ArmRequest(action or old.action, old.grace if grace is None else grace))
        amended = self._require_arm()._replace(action=new.action, grace=new.grace, ends_at=None, asked="")
        await self._replace_arm(amended, who)

    async def _replace_arm(self, arm: Arm, who: str) -> None:
        self._stop_draining()
        self._arms_made += 1
        self._start(arm, who)
        await self._advance()

    def cancel(self, why: str) -> None:
        self._stop_draining()
        self._end("cancelled", why)

    def _stop_draining(self) -> None:
        """Let the agents go at once, if they are being drained for the arm that is about to go."""
        if self.is_draining:
            self.is_draining = False
            self._events.spawn(self._gate.release(self))

    def on_turn_end(self, session: str, kind: str, error: str) -> None:
        arm, policy = self.arm, self._settings.power
        if not (arm and policy and arm.session in (None, session)):
            return
        goes_on = kind == "max-tokens" and self._settings.rules.continuation
        if policy.only_on_success and not arm.scheduled and kind in _FAILURES and not goes_on:
            why = f"disarmed, because the task in {session} {_FAILURES[kind]}"
            self._stop_draining()
            self._end(
                "disarmed", f"{why}: {self._link.mask(error)}" if error else why, Ending(session=session, turn_end=kind)
            )
        else:
            self._set(arm._replace(seen_work=True, ends_at=None), self._detail)

    # Watching

    async def watch(self) -> None:
        with suppress(OSError):
            neighbours.register(self._settings.layout)
        while True:
            try:
                if schedule := self._scheduler.take_due():
                    await self._arm_scheduled(schedule)
                await self._advance()
                await self._inhibitor.follow(self._must_stay_awake())
            except Exception:
                log.exception("power: the work could not be watched")
            await self._events.next_change(_POLL if self.arm else 1)
            await asyncio.sleep(0.01)

    def _must_stay_awake(self) -> bool:
        # A lock would stand in the way of the sleep for which this home, or another, has drained us.
        is_drained = self._gate.is_held and not self._gate.waiting_for and not self._lookout.sees_change
        policy = self._settings.power
        return bool(policy and policy.keep_awake and not is_drained and self._lookout.own_home().working)

    async def _arm_scheduled(self, schedule: Schedule) -> None:
        if self.arm:
            log.info("power: the scheduled %s is skipped, because an arm is already set", schedule.action)
            return
        try:
            arm = await self.checked_arm(ArmRequest(schedule.action, even_if_idle=True, deadline=schedule.wait_up_to))
        except Problem as problem:
            self._fail(schedule.action, problem, problem.message)
        else:
            arm = arm._replace(skips=schedule.when_busy == "skip", scheduled=True, asked="")
            self._start(arm, "its schedule")

    async def _advance(self) -> None:
        before = self.arm
        if before is None or self._acting:
            return
        sight, unfinished = await self._lookout.everywhere(before)
        if self.arm is not before or self._acting:
            return  # cancelled or armed again while we looked
        arm, verdict = countdown.step(before, sight, time.monotonic())
        if arm and arm.ends_at is not None:
            self._set(arm, f"{arm.action} follows the grace")
        elif arm:
            self._set(arm, unfinished or Wait(Awaited.LAST_INSTANT if arm.seen_work else Awaited.FIRST_WORK))
        elif verdict == "void":
            self._end("void", "the machine has rebooted or slept")
        elif verdict == "skip":
            self._end("skipped", f"skipped, because of {unfinished or Wait(Awaited.LAST_INSTANT)}")
        else:
            self._acting = before.action
            self._events.spawn(self._act(before, force=verdict == "force"))

    # Acting

    async def _hold_all_work(self, arm: Arm, other_homes: ExitStack, force: bool) -> bool:
        """Drain every home, and say whether the action may go ahead."""
        why, self.is_draining = f"a {arm.action}", True
        try:
            await self._gate.drain(self, why, lambda _: None, timeout=None if force else 0, force=force)
            if not self.is_draining:
                return False
            await asyncio.to_thread(neighbours.drain, self._settings.layout, other_homes, why, force)
            return force or not (await self._lookout.everywhere(arm))[0].busy
        except Problem:
            return force
        finally:
            self.is_draining = False

    async def _act(self, arm: Arm, force: bool) -> None:
        other_homes, arms_made = ExitStack(), self._arms_made
        try:
            may_act = await self._hold_all_work(arm, other_homes, force)
            if self.arm is None or self._arms_made != arms_made:
                return  # cancelled or armed again during the drain
            if not may_act:
                self._set(_without_count(self.arm), Wait(Awaited.LAST_INSTANT))
                return
            # Spent before the command, so that it can never fire twice.
            self._end("carried-out", f"{arm.action} was carried out")
            policy, slept = self.require_policy(), backend.epoch()[1]
            await actions.carry_out(policy, arm.action)
            self._acting = _DONE
            self._events.changed()
            await actions.await_effect(policy, arm.action, slept)
        except Problem as problem:
            self._fail(arm.action, problem, f"{arm.action} failed: {problem.message}")
        finally:
            other_homes.close()
            await self._gate.release(self)
            self._acting = None
            self._events.changed()
