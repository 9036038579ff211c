import json
import os
import signal
import socket
import stat
import subprocess

import pytest
from support import eventually, free_port, kill, lacking
from support.live import CONTINUE, Mix
from support.model import say

BUNDLE = "- dsh_bundle: {name: demo, source: demo}\n"
# The trial copy is the only home that is not called .dsh.
FAILS_LIVE = "export function apply() { if (process.env.DSH_HOME.endsWith('.dsh')) throw new Error('only live') }"


def installed(live):
    return json.loads((live.site.profile / "node_modules/demo/package.json").read_text())["version"]


def test_a_bundle_that_throws_is_stopped_by_the_trial_boot(live):
    live.start().goal("goal")
    before = live.status()
    live.site.bundle("demo", code="throw new Error('on load')")
    output = live.site.run("apply", live.site.playbook(live.tasks(BUNDLE)), rc=1).output
    assert "in the trial boot, the row 'demo' is failed: on load" in output and "draining" not in output
    assert live.status()["boot_id"] == before["boot_id"] and live.site.bundles() == []


@pytest.mark.parametrize("failure", ["row", "boot", "smoke test"])
@pytest.mark.slow_but("boot")
def test_what_fails_live_is_rolled_back_and_the_work_carries_on(live, failure):
    live.site.bundle("demo")
    mix = Mix(live.start(BUNDLE))
    code = {"row": FAILS_LIVE, "boot": FAILS_LIVE.replace("throw new Error('only live')", "process.exit(7)")}
    live.site.bundle("demo", version="2.0.0", code=code.get(failure, "export function apply() {}"))
    live.site.playbook(live.tasks(BUNDLE + "- command: 'false'"))
    output = live.while_draining("apply", "play.yml", rc=1)
    assert {"row": "only live", "boot": "did not start", "smoke test": "exited with 1"}[
        failure
    ] in output and "rolled back" in output
    assert installed(live) == "1.0.0" and live.api.rows()["demo"]["fiberPhase"] == "active"
    mix.check(clean=True, resumes=(1, 2))


@pytest.mark.slow
def test_a_plugin_on_a_fixed_port_passes_the_trial_but_two_on_one_port_do_not(live, version):
    live.site.version, port = version, free_port()
    code = f"import net from 'node:net'; export function apply() {{ net.createServer().listen({port}, '127.0.0.1').unref() }}"
    live.site.bundle("server", code=code)
    live.start("- dsh_bundle: {name: server, source: server}")
    live.run("restart")
    socket.create_connection(("127.0.0.1", port)).close()
    assert "in the trial boot" in str(live.apply("- dsh_row: {id: rival, plugin: server}", rc=1))


@pytest.mark.slow
def test_a_notified_restart_merges_with_the_change(live):
    live.start()
    play = "handlers: [{name: restart, dsh_restart: }]"
    run = live.site.apply("- dsh_env: {name: A, value: 1}\n  notify: restart", play=play)
    assert run.stderr.count("starting the harness") == 1


STEPS = ["booting a trial copy", "draining", "stopping the harness", "starting the harness", "resumed"]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("victim", ["apply", "keeper", "keeper in a restart"])
@pytest.mark.slow_but("apply-stopping the harness")
def test_killing_either_at_each_step(live, victim, step):
    live.site.bundle("demo")
    mix = Mix(live.start(BUNDLE))
    live.site.bundle("demo", version="2.0.0")
    tasks = live.tasks(
        BUNDLE + "- dsh_row: {id: demo, config: {level: 2}}\n- command: sleep 0.5\n  changed_when: false"
    )
    live.site.playbook(tasks)
    keeper = live.status()["keeper"]["pid"]
    run = live.site.start(*(["restart"] if "restart" in victim else ["apply", "play.yml", "--json"]))
    for line in run.stderr:
        if "waiting for" in line and step not in STEPS[:2]:
            live.go()
        if step in line:
            break
    else:
        pytest.fail(f"it never reached that step\n{live.log()}")
    os.kill(run.pid if victim == "apply" else keeper, signal.SIGKILL)
    live.go()
    run.communicate()
    # With no further command, the home is wholly the old or the new, and nothing stays parked.
    live.until(lambda: not (live.layout.state / "pending").exists() and live.status()["state"] == "online")
    assert (installed(live), "level: 2" in live.site.patch.read_text()) == (
        ("2.0.0", True) if victim == "keeper" else ("1.0.0", False)
    )
    mix.check(clean=True, resumes=range(3))


@pytest.mark.slow
@pytest.mark.parametrize("command", ["apply", "restart"])
def test_with_no_manager_the_next_command_undoes_a_change_that_died_with_its_keeper(live, command):
    mix, before = Mix(live.start()), live.status()
    run = live.site.start("apply", live.site.playbook(live.tasks("- dsh_env: {name: TEAM, value: blue}")))
    live.when_draining()
    assert any("stopping" in line for line in run.stdout)
    os.kill(before["keeper"]["pid"], signal.SIGKILL)
    run.kill()
    run.communicate()
    kill(before["pid"])  # in case the run had not yet told it to end
    live.run("status", "--check", rc=1)
    if command == "apply":
        live.apply(live.tasks())
    else:
        live.run("restart")
    assert not (live.site.home / ".env").exists()
    mix.check(clean=True, resumes=range(3))


@pytest.mark.slow
def test_history_and_rollback(live):
    site = live.site
    site.bundle("demo")
    live.start(BUNDLE).goal("goal")
    site.bundle("demo", version="2.0.0")
    site.apply(BUNDLE + "- dsh_row: {id: session-title, config: {maxTitleBytes: 70}}")
    site.apply("- dsh_env: {name: A, value: 1}")
    live.api.call("settings/update", ns="agent-default-model", patch={"model": "deepseek-pro"})
    assert [each["id"] for each in site.run("history", "--json").host["history"]] == [1, 2, 3]
    assert "undid 3, 2" in site.run("rollback", 1).stdout
    assert installed(live) == "1.0.0" and not (site.home / ".env").exists()
    assert "deepseek-pro" in site.patch.read_text() and "maxTitleBytes" not in site.patch.read_text()
    live.goes_on("goal")
    assert "undid 4" in site.run("rollback", 3).stdout
    assert installed(live) == "2.0.0" and not live.model.cut


@pytest.mark.slow
def test_every_argument_of_the_service(live):
    site, port = live.site, free_port()
    site.env |= {"LEAKED_TOKEN": "x", "HTTPS_PROXY": "http://127.0.0.1:9"}
    task = f"- dsh_service: {{port: {port}, env: {{MY_TOKEN: s3cr3t-1}}, workdir: ., args: [--trusted-host, a.example], manager: auto%s}}"
    run = site.converge(live.runtime() + task % "")
    pid = site.run("status", "--json").host["pid"]
    environment = open(f"/proc/{pid}/environ").read()  # noqa: SIM115
    assert "MY_TOKEN=s3cr3t-1" in environment and "HTTPS_PROXY" in environment and "LEAKED" not in environment
    assert os.readlink(f"/proc/{pid}/cwd") == str(site.project) and "a.example" in open(f"/proc/{pid}/cmdline").read()  # noqa: SIM115
    url = site.run("url").stdout.strip()
    assert url.startswith(f"http://127.0.0.1:{port}/?token=")
    shown = run.output + site.run("logs").output + site.run("status", "--json").output
    assert url.partition("=")[2] not in shown and "s3cr3t" not in shown
    assert "after a reboot" in site.apply(task % ", state: restarted, enabled: true").output
    assert site.run("status", "--json").host["pid"] != pid
    assert (
        "cannot share a home"
        in site.run("apply", site.playbook("- dsh_service:"), "-e", "dsh_profile=headless", rc=1).output
    )
    site.converge(task % ", state: stopped")
    assert site.run("status", "--json").host["state"] == "offline" and eventually(lambda: not list(site.processes()))
    site.converge(task % "")
    site.converge("- dsh_service: {state: absent}")
    assert eventually(lambda: not list(site.processes())) and not live.layout.service.exists()
    site.run("url", rc=1)


@pytest.mark.slow
def test_work_waits_while_the_service_is_stopped(live):
    live.start().session("busy", say(0.5), say())
    live.goal("goal")
    live.site.apply(live.tasks().replace("manager:", "state: stopped, manager:"))
    live.start().goes_on("goal")
    assert live.model.heard("goal", CONTINUE) == 1


def test_a_taken_port_is_not_health(live):
    with socket.create_server(("127.0.0.1", live.port)):
        output = live.site.run("apply", live.site.playbook(live.tasks()), rc=1).output
    assert "did not start" in output and "EADDRINUSE" in output and not live.layout.service.exists()
    assert eventually(lambda: not list(live.site.processes()))


def test_boot_timeout(live):
    tasks = live.tasks().replace("manager:", "boot_timeout: 0.1s, manager:")
    assert "not ready within 0.1 s" in live.site.run("apply", live.site.playbook(tasks), rc=1).output


def test_a_plugin_that_would_fight_the_keeper_is_refused(site):
    site.bundle("dsh-autoresume")
    site.apply("- dsh_bundle: {name: dsh-autoresume, source: dsh-autoresume}")
    output = site.refused(f"- dsh_service: {{port: {free_port()}}}")
    assert "told twice to continue" in output and "remove dsh-autoresume with dsh_bundle" in output


def test_only_the_harness_s_user_reaches_the_keeper(live):
    if os.geteuid():
        lacking("root")
    live.start().goal("goal")
    state = live.layout.state
    assert stat.S_IMODE(state.stat().st_mode) == 0o700
    assert [
        path.name for path in state.rglob("*") if "history" not in path.parts and path.lstat().st_mode & 0o077
    ] == []
    # Even with the file modes out of the way.
    directory = os.open(state, os.O_RDONLY)
    state.chmod(0o777), (state / "keeper.sock").chmod(0o777)
    ask = f"import os, socket; os.fchdir({directory}); s = socket.socket(socket.AF_UNIX); s.connect('keeper.sock'); print(s.recv(9))"
    other = subprocess.run(
        ["/usr/bin/python3", "-c", ask], user=65534, pass_fds=[directory], capture_output=True, text=True, timeout=20
    )
    assert other.stdout == "b''\n"
