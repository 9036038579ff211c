"""The part of the agents' work that a reload of some plugins touches."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple


class Depth(IntEnum):
    """How far into an agent's turn the plugins reach. Each takes in those before it."""

    OWN_TOOLS = 0
    STEPS = 1  # no step begins while they reload
    STREAMS = 2  # and none of the model's answers is under way
    TOOL_CALLS = 3  # and no tool call at all


class Scope(NamedTuple):
    """Background jobs and terminals are never part of one: a plugin that carries those needs a restart."""

    tools: frozenset[str] = frozenset()
    depth: Depth = Depth.OWN_TOOLS

    def __bool__(self) -> bool:
        return bool(self.tools or self.depth)

    def joined(self, other: Scope) -> Scope:
        return Scope(self.tools | other.tools, max(self.depth, other.depth))

    def to_wire(self) -> dict[str, Any]:
        return {"tools": sorted(self.tools), "steps": self.depth >= Depth.STEPS, "depth": int(self.depth)}

    @classmethod
    def from_wire(cls, sent: dict[str, Any]) -> Scope:
        return cls(frozenset(sent["tools"]), Depth(sent["depth"]))
