"""A harness and a keeper that release 0.2.1 started are taken over under live work."""

import subprocess
import sys

import pytest
from support import ROOT, lacking, tool
from support.live import Mix
from support.model import bash
from support.site import DSHPLAY

RELEASE = "853c873"
ROW = "- dsh_row: {id: system-prompt, config: {personaPrefix: Changed.}}\n"


@pytest.fixture
def older_command(live):
    """The command line of that release."""
    code = live.site.root / "older"
    code.mkdir()
    archive = subprocess.run([tool("git"), "-C", ROOT, "archive", RELEASE], capture_output=True)
    if archive.returncode:
        lacking(f"the commit {RELEASE}")
    subprocess.run(["tar", "-x", "-C", code], input=archive.stdout, check=True)
    start = "from dshplay.cli import main; main()"  # a script's own folder comes first on the path
    return f"{sys.executable} {live.site.write(code / 'start.py', start)}"


def apply_by(command, live):
    argv = [*command.split(), "apply", live.site.playbook(live.tasks())]
    subprocess.run(argv, env=live.site.env, check=True, capture_output=True)


@pytest.fixture
def older(live, older_command):
    """The same, once it has started the service."""
    apply_by(older_command, live)
    live.log_in()
    assert "cannot" not in live.status()  # which only a later keeper says
    return older_command


def test_a_restart_by_this_release_loses_nothing(live, older):
    mix, before = Mix(live), live.status()
    live.while_draining("apply", live.site.playbook(live.tasks(ROW)))
    mix.check(clean=True)
    assert live.status()["keeper"]["code"] != before["keeper"]["code"] and live.status()["pid"] != before["pid"]


@pytest.mark.slow
def test_the_new_keeper_serves_the_older_companion(live, older):
    mix, before = Mix(live), live.status()
    live.apply(live.tasks())
    assert live.status()["keeper"]["code"] != before["keeper"]["code"] and live.status()["pid"] == before["pid"]
    live.until(lambda: live.status()["ready"])
    live.while_draining("restart")
    mix.check(clean=True)


@pytest.mark.slow
def test_the_older_keeper_serves_the_new_companion(live, older_command):
    """As when one of a team's controllers has not been upgraded yet."""
    mix, before = Mix(live.start()), live.status()
    apply_by(older_command, live)
    assert live.status()["keeper"]["code"] != before["keeper"]["code"] and live.status()["pid"] == before["pid"]
    with subprocess.Popen([*older_command.split(), "restart"], env=live.site.env) as restart:
        live.when_draining()
    assert restart.returncode == 0
    mix.check(clean=True)


@pytest.mark.slow
@pytest.mark.parametrize("by", ["the older release", "this release"])
def test_a_play_that_an_agent_has_handed_over_is_applied(live, older, by):
    """The older keeper takes this release's play, and the older release's play outlasts the change of keeper."""
    live.goal("goal")
    before = live.status()
    playbook = live.site.playbook(ROW + "- command: sh -c 'echo smoke >> marks'", name="agent.yml")
    apply = f"DSHPLAY_STORE={live.site.env['DSHPLAY_STORE']} {older if 'older' in by else DSHPLAY} apply {playbook}"
    live.session("agent", bash(f"{apply} && echo handed >> marks; until test -e go; do sleep 0.1; done"))
    live.until(lambda: "handed" in live.marks() and live.status()["waiting_for"])
    takeover = live.site.start("apply", live.site.playbook(live.tasks()), "--json")
    assert "waiting for another dshplay run" in takeover.stderr.readline()
    live.go()
    assert takeover.wait(120) == 0, takeover.communicate()
    live.goes_on("goal")
    now = live.status()
    assert now["keeper"]["code"] != before["keeper"]["code"] and now["pid"] != before["pid"]
    assert "Changed." in live.site.patch.read_text() and live.marks().count("smoke") == 1 and not live.model.cut
