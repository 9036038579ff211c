"""Choosing the least disturbance that is safe for a change of rows. Pure functions of what the live harness says.

The harness swaps a value that its schema marks volatile in place. For any other change it disposes the row's plugin,
and every plugin that has injected a service of that one. What those have registered tells which work uses them.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from dshplay.change.impact import Impact
from dshplay.change.reasons import Cause, Reason
from dshplay.harness.composition import Patch
from dshplay.harness.syntax.values import Js, same
from dshplay.profile.private_values import leaves
from dshplay.protocol.scope import Depth, Scope

# Services that keep running work, or what a person is being asked, in their memory.
_CARRY_WORK = frozenset({"jobs", "terminals", "terminalController", "subprocess", "subagents"})
_HOLD_STATE = frozenset({"agents", "agentLoop", "sessions", "goals", "approval", "userQuestions", "agentPresets"})
# And those by which dshplay, or the person at the page, reaches the agents.
_REACH_AGENTS = frozenset({"hmr", "tools", "llm", "sessionController", "webServer", "connection"})

# What a listener can be part of, by the beginning of the event's name. One that is not here may follow each agent
# from its start, and would not know of those that are already there.
_EVENTS = {
    Depth.TOOL_CALLS: ("tools/", "fs/"),
    Depth.STREAMS: ("llm/", "compaction/", "agent/request"),
    Depth.STEPS: ("agent/pre-step", "agent/turn-stopping", "agent/error", "system-prompt/", "session/", "workspace/"),
    Depth.OWN_TOOLS: (
        "internal/",
        "loader/",
        "app-boot/",
        "webserver/",
        "credentials/",
        "domain/",
        "deepseek-account/",
    ),
}


class Reach(NamedTuple):
    """What the companion finds of one row, and of all that a reload would take along."""

    active: bool
    volatile: list[list[str]] = []
    takes_companion: bool = False
    takes_presets: bool = False  # plugins inside a preset, which live in its agents
    provides: list[str] = []
    injects: list[str] = []
    listens: list[str] = []
    tools: list[str] | None = []  # None where their names are not known
    serves_models: bool = False


def _differences(old: Any, new: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The deepest paths at which two configs differ."""
    old, new = ({} if each is None and dict in (type(old), type(new)) else each for each in (old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif not same(old, new):
        yield path


def is_swapped_in_place(old: Patch, new: Patch | None, reach: Reach) -> bool:
    if new is None or not same(old | {"config": None}, new | {"config": None}):
        return False
    changed = list(_differences(old.get("config"), new.get("config")))
    return bool(changed) and all(any(list(path[: len(each)]) == each for each in reach.volatile) for path in changed)


def scope_of(row: str, reach: Reach) -> Scope | Reason:
    """The work that a reload of this row touches, or why it takes a restart."""
    is_vital = {*reach.provides} & (_CARRY_WORK | _HOLD_STATE | _REACH_AGENTS)
    # A plugin can start work for an agent through a tool, or by running its subagents.
    starts_work = "subagents" in reach.injects or (reach.tools != [] and {*reach.injects} & _CARRY_WORK)
    if reach.takes_companion or reach.takes_presets or is_vital or starts_work:
        return Reason(Cause.HOLDS_WORK, row)
    depths = [Depth.STEPS] if reach.provides else []
    depths += [Depth.STREAMS] if reach.serves_models else []
    depths += [Depth.TOOL_CALLS] if reach.tools is None else []
    for event in reach.listens:
        depth = next((depth for depth, beginnings in _EVENTS.items() if event.startswith(beginnings)), None)
        if depth is None:
            return Reason(Cause.FOLLOWS_AGENTS, row)
        depths.append(depth)
    return Scope(frozenset(reach.tools or ()), max(depths, default=Depth.OWN_TOOLS))


def joint_scope(rows: list[Any], found: Mapping[str, Reach]) -> Scope | Reason:
    """The same for several rows. One that is not active has nothing to dispose."""
    joint = Scope()
    for row in rows:
        if row in found and found[row].active:
            scope = scope_of(row, found[row])
            if isinstance(scope, Reason):
                return scope
            joint = joint.joined(scope)
    return joint


def refine(impact: Impact, found: Mapping[str, Reach]) -> Impact:
    """Replace the doubt about rows that exist already with what the live harness says of them."""
    swapped = set()
    for row, old in impact.old_rows.items():
        new = impact.rows[row]
        # The loader goes on with the plugin that it has, whatever the row now names.
        if row not in found or (new and not same(old.get("name"), new.get("name"))):
            return impact._replace(restart=Reason(Cause.UNSAFE_ROW, str(row)))
        # A plugin that checks its own config sees a live change before `!!js` is evaluated, and refuses that.
        if "internal/config" in found[row].listens and any(isinstance(each, Js) for each in leaves(new)):
            return impact._replace(restart=Reason(Cause.UNSAFE_ROW, str(row)))
        if found[row].active and is_swapped_in_place(old, new, found[row]):
            swapped.add(row)
    scope = joint_scope([row for row in impact.old_rows if row not in swapped], found)
    if isinstance(scope, Reason):
        return impact._replace(restart=scope)
    return impact._replace(restart=None, scope=scope, swapped=frozenset(swapped))
