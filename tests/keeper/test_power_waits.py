"""What an arm waits for and warns of, beyond the sessions of its own harness."""

import asyncio
import json
import os
import sys
import time

import pytest
from support import eventually
from support.bench import report

from dshplay.errors import Problem
from dshplay.keeper.power.backends import backend
from dshplay.keeper.power.controller import PowerController
from dshplay.protocol.service_spec import ServiceSpec
from dshplay.system import disk, processes


def policy(tmp_path, **settings):
    command = [sys.executable, "-c", f"open({str(tmp_path / 'fired')!r}, 'a').write('x')"]
    return {"power": {"commands": dict.fromkeys(["shutdown", "sleep", "reboot"], command), "grace": 0, **settings}}


@pytest.fixture
def running(monkeypatch):
    """The harnesses' processes, by home."""
    found = {}
    monkeypatch.setattr(processes, "harnesses_of", lambda home: found.get(home, []))
    return found


def harness(profile, pid):
    return processes.Process(pid, ["dsh"], ["--profile", profile], {}, "/")


@pytest.mark.parametrize(
    ("profile", "where"), [("headless", "own"), ("web", "own"), ("acp", "other"), ("sdk", "stopped")]
)
def test_an_arm_waits_for_a_harness_without_a_companion(benches, tmp_path, running, monkeypatch, profile, where):
    bench = home = benches(policy(tmp_path))
    bench.boot()
    if where != "own":
        home = benches()
        home.boot()
        eventually(lambda: len(list((tmp_path / "state").glob("dshplay/homes/*.json"))) == 2)
    if where == "stopped":
        disk.write_state(home.layout.service, ServiceSpec(running=False).stored())
    own, other = harness("web", os.getpid()), harness(profile, os.getppid())
    monkeypatch.setattr(processes, "ancestors", lambda pid: iter(()))
    running[home.layout.home] = [other] if where == "stopped" else [own, other]
    waits_for = f"another harness (profile {profile}, process {other.pid}, in {home.layout.home})"
    assert bench.ask("power", verb="arm")["detail"] == f"shutdown waits for {waits_for}"
    time.sleep(0.7)
    assert not (tmp_path / "fired").exists()
    running[home.layout.home] = [] if where == "stopped" else [own]
    eventually((tmp_path / "fired").exists, 10)


def test_power_now_waits_for_the_action_although_a_turn_ends_just_then(benches, tmp_path, monkeypatch):
    bench = benches(policy(tmp_path))
    bench.boot()
    advance, turns = PowerController._advance, ["s"]

    async def advance_as_a_turn_ends(power):
        if power.arm and turns:
            asyncio.get_running_loop().call_soon(power.on_turn_end, turns.pop(), "completed", "")
        await advance(power)

    monkeypatch.setattr(PowerController, "_advance", advance_as_a_turn_ends)
    assert bench.ask("power", verb="now")["detail"] == "shutdown was carried out"
    assert (tmp_path / "fired").read_text() == "x" and not turns


def test_checking_an_arm_sets_none(benches, tmp_path):
    bench = benches(policy(tmp_path))
    bench.boot().answers["exists"] = lambda session: session == "s"
    bench.ask("check_arm", session="s", even_if_idle=True)
    with pytest.raises(Problem, match="there is no session nobody"):
        bench.ask("check_arm", session="nobody")
    with pytest.raises(Problem, match="does not know 'power later'"):
        bench.ask("power", verb="later")
    assert bench.status()["power"]["state"] == "off"


def schedule(bench, content):
    (bench.layout.home / "storages").mkdir()
    (bench.layout.home / "storages" / "schedule.json").write_text(content)


def task(title, at, status="active"):
    return {"sessionId": "s", "status": status, "record": {"title": title, "scheduledAt": f"2100-01-01T{at}:00.000Z"}}


@pytest.mark.parametrize(
    ("action", "enabled", "missed"),
    [("shutdown", True, 2), ("sleep", True, 2), ("reboot", True, 0), ("reboot", False, 2)],
)
def test_arming_names_the_scheduled_tasks_that_would_be_missed(benches, tmp_path, action, enabled, missed):
    bench = benches(policy(tmp_path), enabled=enabled)
    tasks = [task("late", "09:00"), task("over", "01:00", "inactive"), {"odd": 1}, task("early\nrun", "03:00")]
    schedule(bench, json.dumps({"tables": {"tasks": dict(enumerate(tasks))}}))
    misses = bench.ask("power", verb="arm", action=action)["misses"]
    expected = [("early run", 4102455600), ("late", 4102477200)]
    assert [(each["title"], each["time"]) for each in misses] == expected[:missed]


@pytest.mark.parametrize("content", ["", "[]", '{"tables": {"tasks": 3}}'])
def test_a_damaged_file_of_scheduled_tasks_stops_no_arm(benches, tmp_path, content):
    bench = benches(policy(tmp_path))
    schedule(bench, content)
    assert bench.ask("power", verb="arm")["misses"] == []


def test_every_lock_on_sleep_is_held_during_work_and_given_up_for_a_drain(benches, tmp_path, monkeypatch):
    hold = "import os, sys; open(sys.argv[1], 'w').close(); sys.stdin.read(); os.remove(sys.argv[1])"
    marks = [tmp_path / "logind", tmp_path / "desktop"]
    first, last = ([sys.executable, "-c", hold, str(mark)] for mark in marks)
    monkeypatch.setattr(backend, "sleep_locks", lambda: [first, [str(tmp_path / "missing")], last])
    bench = benches(policy(tmp_path, keep_awake=True))
    bench.boot(report("s", running=True, parked=True))
    eventually(lambda: all(mark.exists() for mark in marks) and bench.status()["power"]["keeping_awake"], 10)
    with bench.connect() as other_keeper:
        other_keeper.ask("drain", why="a sleep", timeout=0, force=False)
        eventually(lambda: not any(mark.exists() for mark in marks), 10)
