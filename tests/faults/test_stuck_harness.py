"""A harness that hangs, or cannot start again, can still be put right."""

import os
import signal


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


def test_a_harness_is_taken_over_although_its_directory_has_gone(live):
    live.file("place").mkdir()
    live.start_by_hand(live.file("place"))
    live.goal("goal")
    live.file("place").rmdir()
    live.apply(live.tasks())
    live.goes_on("goal")
