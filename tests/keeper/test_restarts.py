"""What the keeper does with a restart that fails."""

import json

import pytest
from support import eventually

from dshplay.errors import Problem
from dshplay.system import disk


def handoffs(bench):
    return [json.loads(path.read_text()) for path in bench.layout.state.glob("work/handoffs/*.json")]


def failed_restart(bench, **more):
    bench.work = lambda *_: {"error": "it did not start"}
    with pytest.raises(Problem, match="it did not start"):
        bench.restart(**more)
    eventually(lambda: bench.status()["last_restart"])


def test_a_failed_restart_with_the_harness_down_gives_no_session_a_mission(benches):
    bench, stopped = benches(), {"session": "stopped", "stopped": True}
    disk.make_private_directory(bench.layout.state / "work" / "handoffs")
    disk.write_state(bench.layout.state / "work" / "handoffs" / "boot-1.json", stopped)
    failed_restart(bench)
    assert [(each["session"], each.get("mission")) for each in handoffs(bench)] == [("stopped", None)]


def test_the_session_that_asked_for_a_failed_restart_is_told(benches):
    bench = benches()
    companion = bench.boot()
    facts = {"running": False, "logged": [], "turns": [], "goal": None, "lastActive": 0, "cwd": "/"}
    companion.answers["inspect"] = lambda **_: facts
    failed_restart(bench, session="asker", mission="go on")
    note = eventually(lambda: next((args["note"] for call, args in companion.calls if call == "deliver"), None))
    assert note["text"] == "The restart that was asked for did not happen: it did not start"
