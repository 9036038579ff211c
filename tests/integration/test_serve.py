"""`dshplay serve`, as a container's first process."""

import os
import signal
import subprocess
import time

import pytest
from support import eventually
from support.container import Container
from support.live import CONTINUE, Mix
from support.site import DSHPLAY

from dshplay.keeper.foreground.output import Tail
from dshplay.keeper.foreground.shutdown import HARNESS_EXIT, Deadlines
from dshplay.service.status import login_url
from dshplay.system import locks


@pytest.mark.slow
def test_a_container_is_stopped_under_live_work_and_started_again_with_nothing_lost(live):
    site = live.site
    playbook = site.playbook(live.tasks())
    first = Container(site, playbook, "--stop-within", "3m").ready()
    token = login_url(live.layout).partition("token=")[2]
    mix = Mix(live.log_in())

    # The next container may start before the last has gone, and must leave the home alone until then.
    second = Container(site, playbook, "--stop-within", "3m").says("waiting for the other `serve`")
    first.signal()
    live.when_draining()
    output = first.ends()
    assert "keeper: " in output and "harness: dsh web: " in output and token and token not in output
    assert "did not wait" not in output and "serve: stopped" in output

    second.ready()
    mix.check(clean=True)
    assert len(site.run("history", "--json").json["hosts"]["localhost"]["history"]) == 1
    second.signal().ends()


@pytest.mark.slow
def test_a_container_outlives_changes_and_crashes_inside_it_and_reaps_their_orphans(live):
    site = live.site
    served = Container(site, site.playbook(live.tasks()), "--stop-within", "3m").ready()
    live.log_in().goal("goal")
    changed = site.playbook(live.tasks("- dsh_env: {name: TEAM, value: blue}\n"), name="changed.yml")
    assert "was restarted" in served.run(DSHPLAY, "apply", changed)
    assert "online" in served.run(DSHPLAY, "restart")
    live.goes_on("goal")
    assert not live.model.cut

    before = live.status()
    served.run("sh", "-c", f"kill -9 {before['keeper']['pid']} {before['pid']}")
    live.reborn(before)
    live.goes_on("goal")
    orphan = served.run("sh", "-c", "sleep 0.1 >/dev/null 2>&1 & echo $!").strip()
    for pid in (orphan, before["pid"], before["keeper"]["pid"]):
        served.until(lambda pid=pid: served.run("test", "-e", f"/proc/{pid}", rc=None))
    served.signal().ends()


@pytest.mark.slow
def test_work_and_a_change_that_outlast_the_stop_are_taken_up_at_the_next_start(live):
    site = live.site
    first = Container(site, site.playbook(live.tasks()), "--stop-within", "20s").ready()
    live.log_in().session("busy", live.long_call("busy"))
    live.prompt("busy", "queued")
    live.until(lambda: live.marks())
    change = first.start(DSHPLAY, "apply", site.playbook(live.tasks("- dsh_env: {name: TEAM, value: blue}\n")))
    live.when_draining(first.signal)
    output = first.ends()
    change.communicate()
    assert "that change was ended" in output and "did not wait for the tool call" in output

    # Without a playbook, and with a lock whose dead holder's id the first process now has.
    site.write(site.home / ".credentials.yaml.lock", "1\n")
    second = Container(site).ready()
    live.until(lambda: live.model.finished("queued"))
    assert live.model.prompts("busy") == ["busy", "queued"] and live.model.heard("busy", CONTINUE) == 1
    assert live.marks() == ["busy-began"] and not (site.home / ".env").exists()

    live.log_in().goal("goal")
    second.signal(signal.SIGKILL).ends(rc=None)
    third = Container(site, "--stop-within", "3m").ready()
    live.goes_on("goal")
    third.signal().ends()


@pytest.mark.slow
def test_a_running_service_outlives_a_failed_serve_and_is_stopped_by_a_signal_even_if_it_hangs(live):
    site, pid = live.site, live.start().status()["pid"]
    site.run("serve", site.playbook("- fail: {}"), rc=1)
    assert live.status()["pid"] == pid
    served = site.start("serve", "--stop-within", "8s")
    assert "serving" in served.stdout.readline()
    for hung in (pid, live.status()["keeper"]["pid"]):
        os.kill(hung, signal.SIGSTOP)
    served.terminate()
    assert "serve: stopped" in served.communicate(timeout=60)[0] and served.returncode == 0
    eventually(lambda: not list(site.processes()))


def test_a_playbook_that_is_refused_ends_the_container_and_leaves_nothing(site):
    assert "dsh_service" in Container(site, site.playbook("- dsh_servise: {}")).ends(rc=2)
    assert not site.home.exists()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "has no service that is to be started"),
        (["--stop-within", "2s"], "8s or more"),
        (["--stop-within", "soon"], "--stop-within"),
        (["-e", "a=b"], "-e needs a playbook"),
    ],
)
def test_what_cannot_be_served_is_refused(site, arguments, complaint):
    assert complaint in site.run("serve", *arguments, rc=2).output and not site.home.exists()


def test_a_stop_during_the_first_apply_ends_that_too(site):
    served = site.start("serve", site.playbook("- shell: touch began; sleep 600"), "--stop-within", "8s")
    eventually((site.project / "began").exists)
    served.terminate()
    assert "serve: stopped" in served.communicate(timeout=60)[0] and served.returncode == 0
    eventually(lambda: not list(site.processes()))


@pytest.mark.parametrize("seconds", [8, 25, 3600])
def test_each_part_of_a_stop_ends_before_the_stated_time(seconds):
    times = Deadlines.of(100, seconds)
    assert 100 < times.change < times.drain <= times.harness - HARNESS_EXIT and times.harness < 100 + seconds


def test_a_lock_is_inherited_unless_its_holder_is_older_than_it(tmp_path):
    ended = subprocess.Popen(["true"])
    ended.wait()
    records = {"held": os.getpid(), "reused": os.getpid(), "dead": ended.pid, "yarn": "# not a holder"}
    for name, record in records.items():
        (tmp_path / f"{name}.lock").write_text(f"{record}\n")
    os.utime(tmp_path / "reused.lock", (0, time.time() - 30 * 86400))
    locks.clear_inherited(tmp_path)
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["held", "yarn"]


def test_a_log_is_followed_in_whole_lines_through_a_rotation(tmp_path):
    log = tmp_path / "log"
    log.write_text("an earlier start\n")
    tail = Tail(log)
    with log.open("a", buffering=1) as file:
        file.write("one\ntw")
        assert (tail.lines(), tail.lines()) == ("one\n", "")
        file.write("o\n")
    log.rename(tmp_path / "log.1")
    log.write_text("three\n")
    assert [tail.lines() for _ in range(3)] == ["two\n", "three\n", ""]
    log.write_text("4\n")
    assert tail.lines() == "4\n"
