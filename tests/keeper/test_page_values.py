"""What the keeper tells the page, and does for it."""

import json
import subprocess
import sys
from typing import get_args

import pytest
from support import eventually, tool
from support.bench import job, report

from dshplay import resources
from dshplay.errors import Problem
from dshplay.keeper.page.last_change import Outcome
from dshplay.keeper.power.endings import EndingKind
from dshplay.keeper.power.refusals import Refusal
from dshplay.protocol.waits import Awaited

KEY = "sk-" + "a1B2" * 10


def policy(code="", **settings):
    commands = {action: [sys.executable, "-c", code] for action in ("shutdown", "sleep", "reboot")}
    return {"power": {"commands": commands, **settings}}


def http(companion, path, **body):
    return companion.ask("http", path=path, body=body)["result"]["body"]


def test_the_page_has_chinese_for_each_value():
    listing = """
        const { chinese } = await import(process.argv[1]);
        console.log(JSON.stringify(chinese, (_, each) => typeof each === "function" || each));
    """
    argv = [tool("node"), "--input-type=module", "-e", listing, (resources.COMPANION / "page/chinese.mjs").as_uri()]
    texts = json.loads(subprocess.run(argv, capture_output=True, check=True).stdout)
    assert set(texts["waits"]) == {each.name.lower() for each in Awaited}
    assert set(texts["failures"]) >= {each.value for each in Refusal}
    assert (set(texts["endings"]), set(texts["changes"])) == (set(get_args(EndingKind)), set(get_args(Outcome)))


def test_amending_keeps_the_arm_s_other_terms_and_never_makes_an_arm(benches):
    bench = benches(policy())
    companion = bench.boot()
    assert http(companion, "/power-task/arm", amend=True, graceSeconds=60)["failure"]["kind"] == "not-armed"
    bench.ask("power", verb="arm", action="sleep", session="s", deadline=3600)
    amended = http(companion, "/power-task/arm", amend=True, graceSeconds=0)
    assert [amended[key] for key in ("state", "action", "graceSeconds", "sessionId")] == ["armed", "sleep", 15, "s"]
    assert amended["terms"]["deadline"] and not amended["terms"]["hasSeenWork"]


def test_a_cancel_during_the_last_drain_lets_the_agents_go_at_once(benches):
    bench = benches(policy() | {"resume": {"drain_timeout": 3600}})
    companion = bench.boot(report("s", jobs=[job("make")]))
    bench.ask("power", verb="arm", deadline=0)
    eventually(lambda: http(companion, "/power-task/state")["isDraining"])
    http(companion, "/power-task/cancel")
    eventually(lambda: not bench.status()["power"]["acting"])
    assert http(companion, "/power-task/state")["ending"]["kind"] == "cancelled"
    assert [args["position"] for call, args in companion.calls if call == "gate"][-1] == "open"


def test_a_late_cancel_leaves_the_failure_which_outlives_the_keeper_and_holds_no_secret(benches):
    bench = benches(policy(f"raise SystemExit('bad key {KEY}')"))
    bench.boot()
    bench.ask("power", verb="now", action="sleep")
    bench.stop()
    bench.start()
    companion = bench.boot()
    state = http(companion, "/power-task/cancel", ifArmed=True)
    assert [state["failure"][key] for key in ("kind", "action")] == ["command-failed", "sleep"]
    assert "bad key" in state["failure"]["said"] and KEY not in json.dumps(state)
    assert http(companion, "/power-task/cancel")["failure"] is None


def test_a_failed_restart_reaches_the_page_with_its_fix_and_without_secrets(benches):
    bench = benches()
    companion = bench.boot()
    bench.work = lambda *_: {"error": f"it refused {KEY}", "fix": "mend it"}
    with pytest.raises(Problem):
        bench.restart()
    last = eventually(lambda: http(companion, "/api/launcher/status")["lastRestart"])
    assert last["failure"]["fix"] == "mend it" and KEY not in json.dumps(last)
