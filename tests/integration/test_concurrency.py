import os
import subprocess
import threading

import pytest
from support import eventually, free_port, snapshot
from support.harness_api import Api
from support.site import DSHPLAY

IDS = ["timer", "llm", "session", "goal", "jobs", "skill"]
ANY_KEY = "vars: {dsh_accept: unknown-config-key}"


def test_runs_at_once_lose_no_edit(site):
    for name in IDS:
        site.playbook(
            f"- dsh_row: {{id: {name}, config: {{mine: 1}}}}\n- dsh_env: {{name: {name}, value: x}}",
            ANY_KEY,
            name=f"{name}.yml",
        )
    runs = [site.start("apply", f"{name}.yml") for name in IDS]
    assert [run.communicate() and run.returncode for run in runs] == [0] * len(IDS)
    rows = site.rows()
    assert all(rows[name]["config"] == {"mine": 1} for name in IDS)
    assert sorted((site.home / ".env").read_text().split()) == sorted(f"{name}=x" for name in IDS)


def test_a_write_under_the_harness_s_lock_is_waited_for_and_kept(site):
    site.with_patch("[]\n")
    lock = site.write(site.profile / "package.json.lock", f"{os.getpid()}\n")
    site.playbook("- dsh_row: {id: session-title, config: {maxTitleBytes: 1}}")
    run = site.start("apply", "play.yml")
    eventually((site.home / ".dshplay/lock").exists)
    site.with_patch("- id: session-title\n  config: {fallbackMaxWords: 9}\n")
    assert run.poll() is None
    lock.unlink()
    run.communicate()
    assert site.rows()["session-title"]["config"] == {"fallbackMaxWords": 9, "maxTitleBytes": 1}


def test_a_dead_holder_s_lock_is_taken_over(site):
    site.with_patch("[]\n")
    with subprocess.Popen(["true"]) as ended:
        site.write(site.profile / "package.json.lock", f"{ended.pid}\n")
    site.converge("- dsh_row: {id: timer, disabled: true}")


@pytest.mark.slow
def test_runs_beside_the_harness_s_own_settings_writes(site):
    site.apply("- dsh_runtime: {version: 0.2.1rc2}")
    argv = [site.dsh_bin, "web", "--no-open", "--port", str(free_port())]
    harness = subprocess.Popen(
        argv, env=site.env, cwd=site.user, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    api = Api(harness.stdout.readline().split()[-1])
    accepted, done = [], threading.Event()

    def change_settings():
        while not done.wait(0.02):
            name = f"model-{len(accepted)}"
            if api.attempt("settings/update", ns="agent-default-model", patch={"model": name})["ok"]:
                accepted.append(name if f"{name}\n" in site.patch.read_text() else "LOST")

    writer = threading.Thread(target=change_settings)
    writer.start()
    for level in range(5):
        site.apply(f"- dsh_row: {{id: session-log-deepseek, config: {{key{level}: 1}}}}", play=ANY_KEY)
    done.set()
    writer.join()
    rows = site.rows()
    assert len(accepted) > 2 and "LOST" not in accepted
    assert rows["agent-default-model"]["config"]["model"] == accepted[-1]
    assert len(rows["session-log-deepseek"]["config"]) == 5


def test_a_rollback_keeps_what_others_wrote_meanwhile(site):
    site.with_patch("- id: llm\n  config: {a: 1}\n")
    site.write("meddle.sh", f"printf -- '- id: goal\\n  disabled: true\\n' >> {site.patch}; exit 1")
    site.apply(
        "- dsh_row: {id: timer, disabled: true}\n- dsh_row: {id: llm, config: {a: 2}}\n- command: sh meddle.sh",
        rc=1,
        play=ANY_KEY,
    )
    assert site.patch.read_text() == "- id: llm\n  config: {a: 1}\n- id: goal\n  disabled: true\n"


def test_the_next_run_undoes_one_that_was_killed(site):
    site.with_patch("[]\n")
    site.bundle("demo")
    site.apply("- dsh_env: {name: A, value: 1}")
    before = snapshot(site.home)
    site.apply(
        "- dsh_bundle: {name: demo, source: demo}\n- dsh_row: {id: demo, disabled: true}\n- command: sh -c 'kill -9 $PPID'",
        rc=-9,
    )
    assert snapshot(site.home) != before
    assert "left unfinished" in site.apply("- debug:").stderr
    assert snapshot(site.home) == before


@pytest.mark.parametrize("command", ["apply inner.yml", "rollback", "restart"])
def test_a_command_is_refused_the_home_that_its_play_is_changing(site, command):
    site.playbook("- dsh_env: {name: B, value: 1}", name="inner.yml")
    site.write("wrapper.sh", f"{DSHPLAY} {command}; exit $?")
    site.timeout = 60
    output = site.refused("- dsh_env: {name: A, value: 1}\n- command: sh wrapper.sh")
    assert "that play is waiting for this command" in output and "dsh_restart" in output


def test_a_command_may_change_another_home(site):
    site.playbook("- dsh_env: {name: B, value: 1}", name="inner.yml")
    site.apply(f"- dsh_env: {{name: A, value: 1}}\n- command: {DSHPLAY} apply inner.yml -e dsh_home=other")
    assert (site.project / "other/.env").read_text() == "B=1\n"
