"""What the keeper does with a restart that fails."""

import asyncio
import json

import pytest
from support import eventually
from support.bench import job, report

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


def error_shown(bench):
    return (bench.status()["last_restart"] or {}).get("error")


def test_a_failure_is_shown_until_a_harness_boots(benches):
    bench = benches()
    failed_restart(bench)
    bench.stop()
    bench.start()
    assert error_shown(bench) == "it did not start"
    companion = bench.boot()
    assert not error_shown(bench)
    assert companion.ask("http", path="/api/launcher/status", body={})["result"]["body"]["error"] is None


def test_a_refusal_is_shown_until_the_files_change(benches):
    bench = benches()
    companion = bench.boot(report("s", jobs=[job("make")]))
    failed_restart(bench)
    companion.report()
    eventually(lambda: not bench.status()["sessions"])
    assert error_shown(bench)
    bench.layout.home_patch.write_text("[]")
    assert not error_shown(bench)


def test_a_drain_that_timed_out_is_shown_until_that_work_has_ended(benches):
    bench = benches()
    companion = bench.boot(report("s", jobs=[job("make")]))

    async def drain(*_):
        with pytest.raises(Problem) as timeout:
            await asyncio.to_thread(bench.drain, timeout=1)
        return {"error": timeout.value.message}

    bench.work = drain
    with pytest.raises(Problem):
        bench.restart()
    assert "timed out" in eventually(lambda: error_shown(bench))
    companion.report(report("s", jobs=[job("another")]))
    eventually(lambda: not error_shown(bench), 5)
