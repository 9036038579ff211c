"""Something else changes at the very moment that dshplay acts."""

import asyncio
import json

import pytest
from support import eventually
from support.model import say

from dshplay.change.trial_home import TrialHome
from dshplay.harness.layout import Layout
from dshplay.keeper.rpc.listener import listen
from dshplay.profile.stage import Stage
from dshplay.service import code
from dshplay.stage.context import RunContext


@pytest.mark.slow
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
