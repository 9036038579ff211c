"""What the fault run has found, each without the dice."""

import asyncio
import json
import os
import signal
import subprocess
import time
from types import SimpleNamespace

from support import eventually, kill
from support.live import Mix
from support.model import say

from dshplay.change.trial_home import TrialHome
from dshplay.harness.layout import Layout
from dshplay.keeper.gate.gatekeeper import Gatekeeper
from dshplay.keeper.rpc.listener import listen
from dshplay.profile.stage import Stage
from dshplay.protocol.resume_rules import ResumeRules
from dshplay.service import code
from dshplay.stage.context import RunContext
from dshplay.system import disk


def test_a_full_disk_pauses_the_work_and_a_drain_waits_for_room(troubled, version):
    live, filler = troubled.live, troubled.site.home / "filler"
    live.site.version = version
    mix = Mix(live.start())
    restart = live.site.start("restart")
    live.when_draining(lambda: subprocess.run(["dd", "if=/dev/zero", "bs=64k", f"of={filler}"], capture_output=True))
    before = live.status()
    live.go()
    live.until(lambda: any("room on the disk" in each for each in live.status()["waiting_for"]))
    time.sleep(1)
    assert live.status()["pid"] == before["pid"]
    filler.unlink()
    assert restart.wait(60) == 0, restart.communicate()
    mix.check(clean=True)


def test_a_lock_that_names_no_holder_stops_no_boot_and_no_play(live):
    live.start().goal("goal")
    (live.site.home / ".credentials.yaml.lock").touch()
    live.kill()
    live.goes_on("goal")
    live.apply("- dsh_service: {state: absent}")
    (live.site.profile / "package.json.lock").touch()
    assert live.apply("- dsh_row: {id: timer, disabled: false, config: {a: 1}}")["changed"] == 1


def truncate(*patterns, under):
    paths = [path for pattern in patterns for path in under.glob(pattern)]
    assert len(paths) >= len(patterns)
    for path in paths:
        os.truncate(path, path.stat().st_size // 2)


def test_work_comes_back_with_every_state_file_cut_short(live):
    mix, before = Mix(live.start(rules="{retries: 6}")), live.status()
    os.kill(before["keeper"]["pid"], signal.SIGSTOP)
    kill(before["pid"])
    truncate("*.json", "work/live/*.json", under=live.layout.state)
    os.kill(before["keeper"]["pid"], signal.SIGCONT)
    live.reborn(before)
    mix.check(clean=False)
    assert live.apply(live.tasks(rules="{retries: 6}"))["changed"] == 0


def test_the_keeper_is_revived_although_the_service_s_file_is_cut_short(live):
    before = live.start().status()
    truncate("service.json", under=live.layout.state)
    kill(before["keeper"]["pid"])
    live.until(lambda: (now := live.status())["boot_id"] and now["keeper"]["pid"] != before["keeper"]["pid"], 20)


def test_a_state_file_that_is_damaged_in_the_middle_is_read_from_its_spare(tmp_path):
    path = tmp_path / "service.json"
    disk.write_state(path, {"port": 3080}, spared=True)
    path.write_bytes(path.read_bytes().replace(b"3080", bytes(4)))
    assert disk.read_state(path) == {"port": 3080}


def test_a_change_is_undone_with_its_journal_cut_short(site):
    original = site.with_patch("- id: llm # mine\n  config: {a: 1}\n").read_bytes()
    run = site.start(
        "apply", site.playbook("- dsh_row: {id: llm, config: {a: 2}}\n- command: sh -c 'touch began; sleep 60'")
    )
    eventually((site.project / "began").exists)
    run.kill()
    run.wait()
    truncate("journal.json", "?" * 64, under=site.home / ".dshplay/pending")
    site.apply("- debug:")
    assert site.patch.read_bytes() == original


def test_a_bundle_is_upgraded_although_a_file_changes_meanwhile(site):
    site.bundle("demo")
    site.apply("- dsh_bundle: {name: demo, source: demo}")
    site.bundle("demo", "2.0.0")
    site.write(
        "modules/meddle.py",
        f"from dshplay.api import Module\nclass Meddle(Module):\n def run(self, host): open({str(site.patch)!r}, 'w').write('[] # theirs')",
    )
    site.apply("- dsh_bundle: {name: demo, source: demo}\n- dsh_row: {id: demo, config: {a: 1}}\n- meddle:")
    assert site.rows()["demo"]["config"] == {"version": "2.0.0", "a": 1} and "# theirs" in site.patch.read_text()


def test_a_trial_copy_passes_over_a_file_that_has_just_gone(site):
    name = "cordis.patch.yml.1234.tmp"
    site.with_patch("[]\n")
    stage, temporary = (
        Stage(Layout(site.home), RunContext(site.dsh_bin)),
        site.write(site.profile / name, "half written"),
    )
    stage.listdir = lambda path, listed=stage.listdir: (listed(path), temporary.unlink(missing_ok=True))[0]
    copy = TrialHome(stage, site.root / "copy").layout
    assert copy.patch.exists() and not (copy.profile / name).exists()


def test_a_prompt_that_has_run_since_the_keeper_looked_is_not_queued_again(live):
    """The test is the keeper, and delivers what it saw in the queue a moment too late."""
    live.site.write(live.layout.home_patch, code.overlay(live.layout))
    live.start_by_hand()
    live.session("chat", say(until=live.file("go").exists))
    live.prompt("chat", "queued")
    (record,) = live.until(
        lambda: [each for each in live.layout.state.glob("work/live/*.json") if "#queued#" in each.read_text()]
    )
    queue = json.loads(record.read_text())["queue"]
    live.go()
    live.until(lambda: live.model.finished("queued"))

    async def deliver():
        arrived = asyncio.Queue()

        async def serve(peer):
            arrived.put_nowait(peer)
            await peer.listen(lambda _: lambda *_, **__: None)

        await listen(live.layout, serve)
        nothing = {"parent": None, "note": None, "rearm": None, "withdraw": [], "consume": [], "strikes": 0}
        await (await arrived.get()).ask("deliver", session="chat", queue=queue, wake=True, **nothing)

    asyncio.run(deliver())
    live.prompt("chat", "last")
    live.until(lambda: live.model.finished("last"))
    assert live.model.prompts("chat") == ["chat", "queued", "last"]


def test_a_clock_that_jumps_is_no_lost_link(troubled):
    site = troubled.site
    site.write("far.yml", "- {hosts: far, tasks: [command: sh -c 'touch began; sleep 1']}")
    run = site.start("apply", "far.yml", "-i", "hosts.yml", "--ssh-config", troubled.sshd.config)
    eventually((site.user / "began").exists)
    troubled.set_clock(1500)
    assert run.wait(30) == 0, run.communicate()


def test_the_gate_opens_when_a_drain_outlives_its_caller():
    positions = []

    async def ask(_call, patience, position):
        positions.append(position)
        if len(positions) == 1:
            await gate.release("caller")  # it dies while the first answer is on its way
        return {"sessions": []}

    gate = Gatekeeper(SimpleNamespace(companion=True, rules=ResumeRules(), ask=ask, changed=lambda: None))
    asyncio.run(gate.drain("caller", "a restart", print))
    assert "sealed" in positions and positions[-1] == "open"
