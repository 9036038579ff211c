"""What to do with interrupted work. Pure functions of the handoff, the session's log, the rules and the time."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from dshplay.keeper.resume.handoff import Handoff, Queued
from dshplay.keeper.resume.outcome import Fate, Outcome
from dshplay.keeper.resume.session_facts import Goal, SessionFacts
from dshplay.language.arguments import duration_text
from dshplay.protocol.resume_rules import ResumeRules

_SAME_INSTANT = 1  # seconds
_CONTINUE_ID = "dshplay-continue-"
_MISSION_ID = "dshplay-mission-"
_AFTER_UNDO = (
    "Your turn failed on a change to the harness, which has been undone. "
    "Go on from where you were, and do not redo what is done."
)


@dataclass(frozen=True)
class Decision:
    why: str  # for the log
    note: str | None = None  # what the model is told first
    queue: tuple[Queued, ...] = ()  # to put back
    withdraw: tuple[str, ...] = ()  # the ids of messages to take out of the inbox
    wake: bool = False
    rearm: Goal | None = None
    strikes: int = 0
    held: Handoff | None = None  # what stays for `dshplay resume`

    @property
    def outcome(self) -> Outcome:
        fate = Fate.HELD if self.held else Fate.RESUMED if self.wake or self.rearm else Fate.LEFT
        return Outcome(fate, self.why)


def note_id(work: Handoff, files: list[str]) -> str:
    """The same for every try at delivering these files, so that the note arrives once."""
    digest = hashlib.sha256(" ".join([*files, str(work.down)]).encode()).hexdigest()[:20]
    return (_MISSION_ID if work.mission else _CONTINUE_ID) + digest


def _is_excluded(rules: ResumeRules, session: str, cwd: str | None) -> bool:
    return any(fnmatchcase(name, pattern) for name in (session, cwd) if name for pattern in rules.exclude)


def _can_be_rearmed(goal: Goal, cut_at: float | None = None) -> bool:
    if goal.is_armed or goal.is_inherited or not goal.has_rounds_left:
        return False
    # When a teardown aborts a round, the harness itself pauses the goal, in that same instant.
    paused_by_cut = goal.phase == "paused" and cut_at is not None and abs(goal.changed_at - cut_at) < _SAME_INSTANT
    return goal.phase == "active" or paused_by_cut


def _has_moved_on(work: Handoff, facts: SessionFacts) -> bool:
    """Whether the session has had a turn since the one that was cut off."""
    last = facts.last_turn
    return last is not None and work.turn is not None and last.number > work.turn


def _is_stopped(work: Handoff, facts: SessionFacts) -> bool:
    last = facts.last_turn
    stopped_since = last is not None and last.stopped_by_person and work.turn is not None and last.number >= work.turn
    return bool(work.stopped) or stopped_since


def _was_cut_mid_turn(work: Handoff, facts: SessionFacts) -> bool:
    last = facts.last_turn
    if last is None or not work.active or facts.is_running or _has_moved_on(work, facts):
        return False
    if last.end == "error":
        return work.failed_in is not None and last.number == work.turn
    return last.end in (None, "interrupted", "aborted") and not last.stopped_by_person


def _is_note(item: Queued) -> bool:
    return item.request_id.startswith(_CONTINUE_ID)


def _still_unsaid(work: Handoff, facts: SessionFacts, said: list[str]) -> list[str]:
    """The lines of an earlier note that was cut off before the model had it. Only that note knows of what they tell."""
    unread = (item for item in work.queue if _is_note(item) and item.id not in facts.logged)
    known = "\n".join(said).splitlines()
    return [line for item in unread for line in item.text.splitlines() if line not in known]


def _note(work: Handoff, facts: SessionFacts, rules: ResumeRules, must_wake: bool) -> str | None:
    was_cut = _was_cut_mid_turn(work, facts)
    go_on = _AFTER_UNDO if work.failed_in else rules.message
    lines = [go_on] if was_cut or must_wake else []
    lines += [
        f"Your {tool} call was waiting for approval and never ran. Make it again if you still need it."
        for tool in (work.approvals if was_cut else ())
    ]
    lines += [f"Your background job `{label}` was cut off by a restart of the harness." for label in work.jobs]
    lines += _still_unsaid(work, facts, lines)
    lines += [work.mission] if work.mission else []
    if not lines and work.truncated and rules.continuation and facts.turns and not _has_moved_on(work, facts):
        return rules.continuation.message
    return "\n".join(lines) or None


def decide(
    work: Handoff,
    facts: SessionFacts,
    rules: ResumeRules,
    now: float,
    *,
    by_hand: bool = False,
    has_children: bool = False,
) -> Decision:
    """Decide what goes back into a session, what is held, and whether it is woken."""
    stale_notes = tuple(item.id for item in work.queue if _is_note(item))
    queue = tuple(item for item in work.queue if item.id not in facts.logged and item.id not in stale_notes)
    quietly = Decision("", queue=queue, withdraw=stale_notes)
    # A subagent is loaded only by prompting it, which its queue and its own subagents need.
    must_wake = bool(work.parent and (queue or has_children))
    stopped = _is_stopped(work, facts)
    note = _note(work, facts, rules, must_wake)
    goal = facts.goal
    is_same_goal = goal is not None and goal.id == work.goal
    rearm = goal if goal and is_same_goal and not stopped and _can_be_rearmed(goal, work.down) else None
    in_full = replace(quietly, note=note, wake=bool(note or (queue and work.active)), rearm=rearm)

    if stopped and not work.mission and not (by_hand and must_wake):
        decision = replace(quietly, why="a person stopped it, so its queue is kept and nothing is woken")
    elif by_hand:
        decision = replace(in_full, why="resumed by hand")
    elif _is_excluded(rules, work.session, work.cwd):
        decision = replace(quietly, why="it is excluded, so its queue is kept and nothing is woken")
    else:
        decision = _within_limits(in_full, work, rules, now)

    if work.parent and decision.queue and not (decision.note or facts.is_running):
        why = "a subagent's queue cannot be put back without waking it"
        return Decision(why, held=replace(work, why=why, held_for="subagent-queue"))
    return decision


def _within_limits(in_full: Decision, work: Handoff, rules: ResumeRules, now: float) -> Decision:
    """Cut a decision down to what the rules allow without a person asking."""
    strikes = work.strikes + (not work.drained)
    # After a crash the harness has kept its own queue, which would run with the next prompt.
    whole_queue = (*in_full.withdraw, *(item.id for item in in_full.queue))
    if strikes > rules.max_resumes and (in_full.wake or in_full.rearm):
        why = f"it has been through {work.strikes} crashes without progress"
        return Decision(why, withdraw=whole_queue, held=replace(work, why=why, held_for="crashes"))

    age = now - work.down
    is_goal_old = bool(in_full.rearm) and rules.goal_max_age is not None and age > rules.goal_max_age
    rearm = None if is_goal_old or (rules.goals == "none" and not work.truncated) else in_full.rearm
    if in_full.wake and age > rules.max_age:
        why = f"its work is older than max_age ({duration_text(rules.max_age)})"
        held = replace(work, why=why, held_for="age", goal=work.goal if is_goal_old else None)
        return Decision(why, withdraw=whole_queue, rearm=rearm, strikes=strikes, held=held)

    allowed = replace(in_full, rearm=rearm, strikes=strikes)
    if rules.sessions == "none" and not (work.mission or work.truncated):
        allowed = replace(allowed, note=None, wake=False)
    if is_goal_old:
        why = "its goal is older than goal_max_age"
        held = Handoff(work.session, work.down, goal=work.goal, why=why, held_for="goal-age")
        allowed = replace(allowed, held=held)
    done = {
        "continued": allowed.note,
        f"{len(allowed.queue)} queued prompts restored": allowed.queue,
        "goal re-armed": allowed.rearm,
    }
    return replace(allowed, why=", ".join(what for what, holds in done.items() if holds) or "nothing was left to do")


def rearms_on_load(session: str, facts: SessionFacts, rules: ResumeRules, now: float) -> bool:
    """Whether `goals: active` arms this session's goal when someone opens it."""
    is_too_old = rules.goal_max_age is not None and now - facts.last_active > rules.goal_max_age
    is_stopped = facts.last_turn is not None and facts.last_turn.stopped_by_person
    if is_too_old or is_stopped or _is_excluded(rules, session, facts.cwd):
        return False
    return facts.goal is not None and _can_be_rearmed(facts.goal)
