"""The gate is never left shut."""

import asyncio
from types import SimpleNamespace

from dshplay.keeper.events import Events
from dshplay.keeper.gate.gatekeeper import Gatekeeper
from dshplay.protocol.resume_rules import ResumeRules


def test_the_gate_opens_when_a_drain_outlives_its_caller():
    positions = []

    async def ask(_call, patience, position):
        positions.append(position)
        if position == "sealed":
            await gate.release("caller")  # it dies while that answer is on its way
        return {"sessions": []}

    link = SimpleNamespace(is_connected=True, is_understood=True, ask=ask, reports_in=lambda state: state["sessions"])
    gate = Gatekeeper(SimpleNamespace(rules=ResumeRules()), link, Events())
    asyncio.run(gate.drain("caller", "a restart", print))
    assert "sealed" in positions and positions[-1] == "open"
