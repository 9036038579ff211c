"""dshplay acts on its own harness only, whatever else runs on the home or on a copy of it."""

import os
import subprocess
import sys

import pytest
from support.harness_api import Api
from support.model import say
from support.npm_layout import npm_harness

from dshplay.system import processes


@pytest.mark.slow
def test_a_headless_run_in_the_same_home_is_neither_stopped_nor_waited_for(live):
    live.apply(live.runtime())
    argv = [live.site.dsh_bin, "--profile", "headless", live.model.script("task", say(until=live.file("go").exists))]
    headless = subprocess.Popen(argv, env=live.site.env | live.env | {"DEEPSEEK_API_KEY": "any"}, cwd=live.cwd)
    live.until(lambda: live.model.of(script="task"))
    assert live.status()["state"] == "offline"
    live.start().goal("goal")
    live.run("restart")
    live.kill()
    live.goes_on("goal")
    live.go()
    assert headless.wait(30) == 0 and live.model.finished("task")


@pytest.mark.slow
def test_a_second_harness_of_the_profile_stops_a_restart_before_anything_is_stopped(live):
    before = live.start().status()
    argv = [live.site.dsh_bin, "web", "--no-open", "--port", "0"]
    second = subprocess.Popen(argv, env=live.site.env, stdout=subprocess.PIPE)
    second.stdout.readline()
    assert f"as process {second.pid}" in live.run("restart", rc=1).stderr
    assert second.poll() is None and live.status()["pid"] == before["pid"]


def test_a_copy_of_a_home_never_acts_on_the_original_s_service(live):
    before, copy = live.start().status(), live.site.user / "copy"
    subprocess.run(["cp", "-a", live.site.home, copy], check=True)
    assert "is a copy of" in live.site.apply(live.tasks(), "-e", f"dsh_home={copy}", rc=1).stdout
    assert live.status()["pid"] == before["pid"]


@pytest.mark.skipif(sys.platform != "linux", reason="the npm layout is made on Linux")
@pytest.mark.parametrize("kind", [pytest.param("npm", marks=pytest.mark.slow), "checkout"])
@pytest.mark.slow
def test_a_harness_behind_node_s_options_is_found_and_taken_over_as_it_was_started(live, kind):
    site, dsh = live.site, npm_harness(live.site.harnesses)
    command = [dsh.read_text().splitlines()[0].removeprefix("#!"), "--expose-internals", "--inspect-port", "0", dsh]
    if kind == "checkout":
        site.write("hooks.mjs", "")
        live.file("apps").mkdir()
        live.file("apps/cli").symlink_to(dsh.resolve().parents[1])
        command[-1:] = ["--import", "./hooks.mjs", "apps/cli/lib/bin.js"]
    by_hand = subprocess.Popen(
        [*command, "web", "--no-open", "--port", str(live.port)],
        env=site.env | live.env | {"DEEPSEEK_API_KEY": "any"},
        cwd=live.cwd,
        stdout=subprocess.PIPE,
        text=True,
    )
    live.api = Api(by_hand.stdout.readline().split()[-1])
    live.goal("goal")
    assert live.status()["pid"] == by_hand.pid

    play = site.playbook(f"- dsh_service: {{manager: process, port: {live.port}}}", harness=False)
    assert "started by hand" not in site.run("apply", play).output
    assert by_hand.wait(5) == 0
    (taken_over,) = processes.harnesses_of(site.home)
    assert taken_over.command[:-1] == [word for word in command[:-1] if word not in ("--inspect-port", "0")]
    live.goes_on("goal")

    os.unlink(live.status()["executable"])  # as when the store is deleted
    assert site.run("apply", play, "--json").host["changed"] == 0
    assert os.access(live.status()["executable"], os.X_OK)
