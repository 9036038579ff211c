"""The least disturbance that is safe, given what the live harness says of a row."""

import pytest

from dshplay.change.impact import Impact
from dshplay.change.reach import Reach, refine
from dshplay.change.reasons import Cause, Reason
from dshplay.harness.syntax.values import Js
from dshplay.protocol.scope import Depth, Scope

OLD = {"id": "row", "name": "plugin", "config": {"limits": {"calls": 1, "bytes": 1}}}
CALLS, BYTES = ({"config": {"limits": OLD["config"]["limits"] | {key: 2}}} for key in ("calls", "bytes"))
SEARCH = Scope(frozenset({"search"}))
TOOL = {"tools": ["search"], "volatile": [["limits", "calls"]]}


@pytest.mark.parametrize(
    ("change", "facts", "expected"),
    [
        (CALLS, TOOL, Scope()),
        (CALLS, {"volatile": [["limits"]], "provides": ["agents"]}, Scope()),
        (BYTES, TOOL, SEARCH),
        (CALLS | {"inject": ["web"]}, TOOL, SEARCH),
        ({"disabled": True}, TOOL, SEARCH),
        (None, TOOL, SEARCH),
        (BYTES, {}, Scope()),
        (BYTES, {"active": False}, Scope()),
        (BYTES, {"provides": ["notes"]}, Scope(depth=Depth.STEPS)),
        (BYTES, {"serves_models": True}, Scope(depth=Depth.STREAMS)),
        (BYTES, {"listens": ["agent/pre-step", "tools/pre-execute"]}, Scope(depth=Depth.TOOL_CALLS)),
        (BYTES, {"tools": None}, Scope(depth=Depth.TOOL_CALLS)),
        (BYTES, {"provides": ["jobs"]}, Cause.HOLDS_WORK),
        (BYTES, {"injects": ["subprocess"]}, Scope()),
        (BYTES, {"injects": ["subprocess"], "tools": ["run"]}, Cause.HOLDS_WORK),
        (BYTES, {"injects": ["subagents"]}, Cause.HOLDS_WORK),
        (BYTES, {"takes_presets": True}, Cause.HOLDS_WORK),
        (BYTES, {"takes_companion": True}, Cause.HOLDS_WORK),
        (BYTES, {"listens": ["agent/created"]}, Cause.FOLLOWS_AGENTS),
        (BYTES, {"listens": ["an/event-of-a-later-release"]}, Cause.FOLLOWS_AGENTS),
        ({"name": "another"}, TOOL, Cause.UNSAFE_ROW),
        ({"config": {"limits": Js("1")}}, {"volatile": [["limits"]]}, Scope()),
        ({"config": {"limits": Js("1")}}, {"volatile": [["limits"]], "listens": ["internal/config"]}, Cause.UNSAFE_ROW),
        (CALLS, None, Cause.UNSAFE_ROW),
    ],
)
def test_a_change_of_one_row(change, facts, expected):
    doubt = Impact({"row": change and OLD | change}, Reason(Cause.UNSAFE_ROW, "row"), old_rows={"row": OLD})
    refined = refine(doubt, {} if facts is None else {"row": Reach(**{"active": True} | facts)})
    assert (refined.restart.cause if refined.restart else refined.scope) == expected
