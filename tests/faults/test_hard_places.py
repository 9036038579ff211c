"""A harness that hangs, or that has lost something or has company, can still be put right with dshplay."""

import os
import shutil
import signal
import subprocess

from support.model import say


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


def test_work_survives_the_deletion_of_dshplay_s_state(live):
    live.start().goal("goal")
    shutil.rmtree(live.layout.state, ignore_errors=True)
    live.goes_on("goal")
    live.site.timeout = 60
    live.apply(live.tasks())
    live.run("restart")
    live.goes_on("goal")
    assert not live.model.cut


def test_the_log_says_why_a_job_has_died(live):
    live.start()
    own = live.site.root / "code/own"
    code = live.status()["keeper"]["code"]
    shutil.copytree(code.removesuffix("/dshplay/keeper/__main__.py"), own)
    spec = live.layout.service
    spec.write_text(spec.read_text().replace(code, f"{own}/dshplay/keeper/__main__.py"))
    os.kill(live.status()["keeper"]["pid"], signal.SIGKILL)
    live.until(lambda: str(own) in (live.status()["keeper"] or {}).get("code", ""))
    shutil.rmtree(own)
    assert "apply the playbook again" in live.run("restart", rc=1).stderr
    assert "No such file or directory" in live.run("logs").stdout


def test_a_harness_is_taken_over_although_its_directory_has_gone(live):
    live.file("place").mkdir()
    live.start_by_hand(live.file("place"))
    live.goal("goal")
    live.file("place").rmdir()
    live.apply(live.tasks())
    live.goes_on("goal")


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
