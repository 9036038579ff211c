"""A harness or keeper that hangs, or cannot start again, can still be put right."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from support.model import say

from dshplay.system import processes


@pytest.mark.slow
def test_a_hung_harness_fails_a_drain_by_name_and_yields_to_force(live):
    live.start(rules="{drain_timeout: 1s}").goal("goal")
    hung = live.status()["pid"]
    os.kill(hung, signal.SIGSTOP)
    assert "waiting for the harness, which does not answer" in live.run("restart", rc=1).stderr
    os.kill(hung, signal.SIGCONT)
    live.goes_on("goal")
    os.kill(hung, signal.SIGSTOP)
    live.run("restart", "--force")
    live.goes_on("goal")
    assert live.status()["pid"] != hung


def test_a_harness_is_not_stopped_when_its_directory_has_gone(live):
    live.file("place").mkdir()
    live.apply(live.tasks().replace("port:", "workdir: place, port:"))
    before = live.status()["pid"]
    live.file("place").rmdir()
    assert "place, has gone" in live.run("restart", rc=1).stderr
    assert live.status()["pid"] == before


@pytest.mark.slow
def test_a_playbook_can_repair_a_harness_that_a_rollback_could_not_start(live):
    broken = live.file("broken")
    code = f"""import fs from "node:fs";
    export function apply() {{ if (process.env.DSH_HOME.endsWith(".dsh") && fs.existsSync("{broken}")) process.exit(1) }}"""
    live.site.bundle("fragile", code=code)
    live.start("- dsh_bundle: {name: fragile, source: fragile}").goal("goal")
    broken.touch()
    assert "the files are as they were, but the harness did not start" in live.run("restart", rc=1).stderr
    live.apply(live.tasks("- dsh_bundle: {name: fragile, state: absent}"))
    live.goes_on("goal")


@pytest.mark.slow
def test_a_harness_is_taken_over_although_its_directory_has_gone(live):
    live.file("place").mkdir()
    live.start_by_hand(live.file("place"))
    live.goal("goal")
    live.file("place").rmdir()
    live.apply(live.tasks())
    live.goes_on("goal")


def test_apply_replaces_a_stopped_keeper_and_leaves_the_harness_alone(live):
    live.start().goal("goal")
    before = live.status()
    os.kill(before["keeper"]["pid"], signal.SIGSTOP)
    live.apply(live.tasks(), "--check", "--fail-on-drift", rc=3)
    assert processes.is_alive(before["keeper"]["pid"])
    assert live.apply(live.tasks())["changed"] == 1
    assert not processes.is_alive(before["keeper"]["pid"]) and live.status()["boot_id"] == before["boot_id"]
    assert live.apply(live.tasks())["changed"] == 0
    live.goes_on("goal")


@pytest.mark.slow
def test_a_forced_restart_gets_past_a_stopped_keeper(live):
    live.start().goal("goal")
    before = live.status()
    os.kill(before["keeper"]["pid"], signal.SIGSTOP)
    live.site.timeout = 60
    live.run("restart", "--force")
    assert live.status()["boot_id"] not in (None, before["boot_id"])
    live.goes_on("goal")


@pytest.mark.slow
def test_a_restart_gets_past_a_keeper_that_stops_during_the_drain(live):
    live.start().session("busy", live.long_call("busy"), say())
    before, restart = live.status(), live.site.start("restart")
    live.when_draining(lambda: os.kill(before["keeper"]["pid"], signal.SIGSTOP))
    live.go()
    output = "".join(restart.communicate(timeout=90))
    assert "Traceback" not in output and not processes.is_alive(before["keeper"]["pid"])
    live.reborn(before)
    live.until(lambda: live.model.finished("busy"))
    assert live.marks() == ["busy-began", "busy-ended"]


@pytest.mark.slow
@pytest.mark.parametrize("parts", [["harness"], ["harness", "keeper"]], ids=" ".join)
def test_apply_replaces_a_stopped_harness_and_resumes_its_work(live, parts):
    live.start().goal("goal")
    before = live.status()
    for part in parts:
        os.kill(before["pid"] if part == "harness" else before["keeper"]["pid"], signal.SIGSTOP)
    assert live.apply(live.tasks())["changed"] == 1
    assert live.status()["boot_id"] not in (None, before["boot_id"])
    live.goes_on("goal")


@pytest.mark.slow
def test_apply_replaces_a_harness_that_a_plugin_has_blocked(live):
    code = f"""import fs from "node:fs";
    export function apply() {{ setInterval(() => {{
      if (!fs.existsSync("{live.file("block")}")) return;
      fs.rmSync("{live.file("block")}");
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    }}, 50).unref() }}"""
    live.site.bundle("blocker", code=code)
    bundle = "- dsh_bundle: {name: blocker, source: blocker}"
    live.start(bundle).goal("goal")
    live.file("block").touch()
    live.until(lambda: not live.file("block").exists())
    assert live.apply(live.tasks(bundle))["changed"] == 1
    live.goes_on("goal")


@pytest.mark.slow
@pytest.mark.parametrize("keeper_crashes_too", [False, True])
def test_apply_repairs_a_harness_that_crashed_after_the_store_was_deleted(live, keeper_crashes_too):
    store, shared = live.site.root / "store", Path(os.environ["DSHPLAY_STORE"])
    store.mkdir()
    (store / "runtimes").symlink_to(shared / "runtimes")  # or it would be downloaded again
    live.site.env["DSHPLAY_STORE"] = str(store)
    live.start().goal("goal")
    before = live.status()
    for each in store.iterdir():
        if not each.is_symlink():
            shutil.rmtree(each)
    live.end(before["pid"])
    record = live.layout.state / "process.json"
    live.until(lambda: json.loads(record.read_text())["pid"] != before["pid"])
    live.until(lambda: live.layout.log.read_text().count("dsh web:") == 2)
    if keeper_crashes_too:
        live.end(before["keeper"]["pid"])
    assert live.apply(live.tasks())["changed"] == 1
    assert live.status()["boot_id"] not in (None, before["boot_id"])
    live.goes_on("goal")
    assert live.apply(live.tasks())["changed"] == 0
