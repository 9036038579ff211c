"""dshplay acts on its own harness only, whatever else runs on the home or on a copy of it."""

import subprocess

from support.model import say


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
