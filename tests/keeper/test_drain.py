"""What a drain waits for, and that what cannot be seen is never taken for idle."""

import pytest
from support import eventually
from support.bench import job, report

from dshplay.errors import Problem
from dshplay.keeper.gate import drain
from dshplay.protocol.messages import Drained
from dshplay.protocol.reports import SessionReport

UNKNOWN = "work that cannot be paused safely"


@pytest.mark.parametrize(
    ("sent", "blocks", "unfinished"),
    [
        (report("s", running=True), ["a step"], ["a running turn"]),
        (report("s", running=True, parked=True), [], ["a running turn"]),
        (report("s", running=True, asking=True), [], ["an approval or question", "a running turn"]),
        (report("s", queued=2), [], []),
        (report("s", goal="g"), [], ["an armed goal"]),
        (report("s", tools=["bash"]), ["the tool call bash"], ["the tool call bash"]),
        (report("s", jobs=[job("make")]), ["the background job `make`"], ["the background job `make`"]),
        (report("s", jobs=[job("make", "terminal")]), ["the terminal command `make`"], ["the terminal command `make`"]),
        (report("s", jobs=[job("serve x"), job("serve y", "terminal")]), [], []),
        (report("s", parked=True, unknown="no hook"), [f"{UNKNOWN} (no hook)"], [f"{UNKNOWN} (no hook)"]),
        (report("s", added_later=1), [], []),
        ({"session": "s", "busy": True}, *[[f"{UNKNOWN} (its report is not understood)"]] * 2),
        (report("s", jobs=["make"]), *[[f"{UNKNOWN} (its report is not understood)"]] * 2),
    ],
)
def test_a_report_gives_what_a_drain_and_an_arm_wait_for(sent, blocks, unfinished):
    read = SessionReport.from_wire(sent, str)
    assert [str(wait) for wait in drain.blockers([read], ["serve *"])] == [f"{what} in s" for what in blocks]
    assert [wait.what for wait in drain.unfinished(read, ["serve *"])] == unfinished


@pytest.mark.parametrize("protocol", [2, None, "1"])
def test_a_companion_of_an_unknown_protocol_is_never_taken_for_idle(benches, protocol):
    bench = benches({"resume": {"on_timeout": "force"}})
    companion = bench.boot(protocol=protocol)
    with pytest.raises(Problem, match=r"cannot drain the harness, whose companion speaks a protocol"):
        bench.drain(timeout=60)
    assert "speaks a protocol" in bench.ask("sighting")["unfinished"][0]
    assert f"protocol {protocol}" in bench.status()["cannot"]["drain"]
    forced = Drained.from_wire(bench.drain(force=True))
    assert forced.cut and not forced.harness_answers and not companion.calls


def test_what_the_companion_cannot_do_is_named_and_not_tried(benches):
    bench, why = benches(), "the harness lacks an inbox"
    companion = bench.boot()
    companion.tell("abilities", lacks={"resume": why})
    assert eventually(lambda: bench.status()["cannot"]) == {"resume": why}
    with pytest.raises(Problem, match=why):
        bench.restart(session="s", mission="go on")
    with pytest.raises(Problem, match=why):
        bench.ask("resume", session="s", mission=None)
    assert bench.ask("release", restarted_for=None, missions={"s": "go on"}) == {"s": {"outcome": "held", "why": why}}
    assert not bench.workers and [call for call, _ in companion.calls] == ["configure"]
    companion.leave()
    bench.boot(boot_id="second")
    assert bench.status()["cannot"] == {}
