"""What to do with interrupted work. Pure functions of the handoffs, the session's log, the rules and the clock."""

from __future__ import annotations

import hashlib
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from dshplay.language.arguments import duration_text
from dshplay.protocol.resume_rules import ResumeRules

Handoff = dict[str, Any]
Facts = dict[str, Any]
GoalRef = dict[str, Any]

_INSTANT = 1
_NOTE = "dshplay-continue-"
_BLANK: Handoff = {
    "parent": None,
    "cwd": None,
    "awaited": False,
    "active": False,
    "turn": None,
    "stopped": False,
    "queue": [],
    "goal": None,
    "jobs": [],
    "approvals": [],
    "strikes": 0,
    "drained": True,
    "mission": None,
    "truncated": False,
}


class Decision(NamedTuple):
    """`held` is what stays for `dshplay resume`. `why` goes to the log."""

    why: str
    note: str | None = None
    queue: list[Any] = []
    withdraw: list[str] = []
    wake: bool = False
    rearm: GoalRef | None = None
    strikes: int = 0
    held: Handoff | None = None


def merged(handoffs: list[Handoff]) -> Handoff:
    """One session can be cut off again before it is resumed. Oldest first."""
    whole = dict(_BLANK)
    for each in handoffs:
        queue = {item["message"]["id"]: item for item in (*whole["queue"], *each.get("queue", ()))}
        stopped = each.get("stopped", whole["stopped"])
        whole |= {key: value for key, value in each.items() if value or key not in whole}
        whole |= {
            "queue": list(queue.values()),
            "stopped": stopped,
            "drained": whole["drained"] and each.get("drained", True),
        }
    return whole


def note_id(names: list[str], mission: bool) -> str:
    return ("dshplay-mission-" if mission else _NOTE) + hashlib.sha256(" ".join(names).encode()).hexdigest()[:20]


def after_restart(mission: str) -> str:
    return f"The harness has been restarted. Your mission: {mission}"


def _is_ours(item: dict[str, Any]) -> bool:
    return str(item["message"]["source"].get("rpcId")).startswith(_NOTE)


def is_excluded(rules: ResumeRules, *names: str | None) -> bool:
    return any(fnmatchcase(name, pattern) for name in names if name for pattern in rules.exclude)


def rearmable(facts: Facts, cut_at: float | None = None) -> GoalRef | None:
    goal = facts["goal"]
    if not goal or goal["activation"] == "armed" or goal["inherited"] or goal["roundsStarted"] >= goal["maxGoalRounds"]:
        return None
    # When a teardown aborts a round, the harness itself pauses the goal, in that same instant.
    paused_by_cut = goal["phase"] == "paused" and cut_at is not None and abs(goal["changedAt"] - cut_at) < _INSTANT
    return {"id": goal["id"], "revision": goal["revision"]} if goal["phase"] == "active" or paused_by_cut else None


def _stopped_by_person(facts: Facts) -> bool:
    return bool(facts["turns"] and facts["turns"][-1]["byPerson"])


def _note(rules: ResumeRules, work: Handoff, was_cut: bool) -> str:
    parts = [rules.message] if was_cut else []
    parts += [
        f"Your {tool} call was waiting for approval and never ran. Make it again if you still need it."
        for tool in work["approvals"]
    ]
    parts += [f"Your background job `{label}` was cut off by a restart of the harness." for label in work["jobs"]]
    parts += [work["mission"]] if work["mission"] else []
    return "\n".join(parts)


def decide(
    work: Handoff, facts: Facts, rules: ResumeRules, now: float, *, by_hand: bool = False, has_children: bool = False
) -> Decision:
    last = facts["turns"][-1] if facts["turns"] else None
    moved_on = bool(last and work["turn"] is not None and last["turn"] > work["turn"])
    stale_notes = [item["message"]["id"] for item in work["queue"] if _is_ours(item)]
    queue = [item for item in work["queue"] if item["message"]["id"] not in facts["logged"] and not _is_ours(item)]
    keep = Decision("", queue=queue, withdraw=stale_notes)
    stopped = work["stopped"] or (_stopped_by_person(facts) and (moved_on or (last or {}).get("turn") == work["turn"]))
    if stopped and not work["mission"]:
        return keep._replace(why="a person stopped it, so its queue is kept and nothing is woken")
    was_cut = bool(
        last
        and work["active"]
        and not moved_on
        and not facts["running"]
        and last["end"] in (None, "interrupted", "aborted")
        and not last["byPerson"]
    )
    note = _note(
        rules,
        work | ({} if was_cut else {"approvals": []}),
        was_cut or bool(work["parent"] and (queue or has_children)),
    )
    if work["truncated"] and not note and last and not moved_on and rules.continuation:
        note = rules.continuation.message
    wakes = bool(note or (queue and work["active"]))
    rearm = rearmable(facts, work["down"]) if (facts["goal"] or {}).get("id") == work["goal"] and not stopped else None
    strikes = work["strikes"] + (not work["drained"])
    if by_hand:
        return keep._replace(why="resumed by hand", note=note or None, wake=wakes, rearm=rearm)
    if is_excluded(rules, work["session"], work["cwd"]):
        return keep._replace(why="it is excluded, so its queue is kept and nothing is woken")
    withheld = Decision("", withdraw=[*stale_notes, *(item["message"]["id"] for item in queue)])
    if strikes > rules.max_resumes and (wakes or rearm):
        why = f"it has been through {work['strikes']} crashes without progress"
        return withheld._replace(why=why, held=work | {"why": why})
    age = now - work["down"]
    old_goal = rearm and rules.goal_max_age is not None and age > rules.goal_max_age
    rearm = None if old_goal or (rules.goals == "none" and not work["truncated"]) else rearm
    if wakes and age > rules.max_age:
        why = f"its work is older than max_age ({duration_text(rules.max_age)})"
        return withheld._replace(
            why=why, rearm=rearm, strikes=strikes, held=work | {"why": why, "goal": work["goal"] if old_goal else None}
        )
    if rules.sessions == "none" and not (work["mission"] or work["truncated"]):
        note, wakes = "", False
    done = {"continued": note, f"{len(queue)} queued prompts restored": queue, "goal re-armed": rearm}
    why = ", ".join(what for what, holds in done.items() if holds) or "nothing was left to do"
    held = (
        _BLANK
        | {key: work[key] for key in ("session", "goal", "down")}
        | {"why": "its goal is older than goal_max_age"}
    )
    return keep._replace(
        why=why, note=note or None, wake=wakes, rearm=rearm, strikes=strikes, held=held if old_goal else None
    )


def rearms_on_load(session: str, facts: Facts, rules: ResumeRules, now: float) -> bool:
    too_old = rules.goal_max_age is not None and now - facts["lastActive"] > rules.goal_max_age
    return bool(rearmable(facts)) and not (
        too_old or _stopped_by_person(facts) or is_excluded(rules, session, facts.get("cwd"))
    )


def truncations_in_a_row(facts: Facts) -> int:
    count = 0
    for turn in reversed(facts["turns"]):
        if turn["end"] == "max-tokens":
            count += 1
        elif turn["end"] is not None:
            break
    return count
