import json
import os
import shutil
import signal
import subprocess
import threading
import time

import pytest
from support import kill
from support.live import CONTINUE, Mix
from support.model import bash, call, say
from support.site import DSHPLAY

from dshplay.system import disk, processes
from dshplay.system.locks import Lock


def test_a_restart_cuts_nothing_and_loses_nothing(live, version):
    live.site.version = version
    mix, before = Mix(live.start()), live.status()
    output = live.while_draining("restart")
    assert "waiting for the tool call bash in busy" in output and "busy: resumed" in output
    mix.check(clean=True)
    assert live.status()["boot_id"] != before["boot_id"]
    assert "last restart:" in live.site.run("status").stdout
    assert "stopped: left: a person stopped it" in live.site.run("logs").stdout


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["SIGTERM", "SIGKILL"])
@pytest.mark.slow_but("SIGKILL")
def test_work_comes_back_after_a_signal(live, version, number):
    live.site.version = version
    mix = Mix(live.start())
    live.kill(number)
    mix.check(clean=False)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow_but("-9")
def test_a_prompt_typed_before_the_resume_waits_its_turn(live, version, number):
    live.site.version = version
    live.start().session("chat", say(until=live.file("go").exists))
    live.prompt("chat", "queued")
    before, switching = live.status(), Lock(live.layout.state / "switching")
    os.kill(before["pid"], number)
    live.until(lambda: not processes.is_alive(before["pid"]) and processes.harnesses_of(live.site.home))
    switching.acquire(5, lambda: None)  # as a run that is still checking the rows
    live.until(lambda: live.status()["ready"])
    live.go()
    live.log_in().prompt("chat", "typed")
    time.sleep(1)
    switching.release()
    live.until(lambda: live.model.finished("typed") and live.model.finished("queued"))
    assert live.model.prompts("chat") == ["chat", "queued", "typed"]
    assert live.model.heard("chat", CONTINUE) == 1


@pytest.mark.slow
def test_work_comes_back_when_the_keeper_was_down_too(live):
    mix, before = Mix(live.start()), live.status()
    os.kill(before["keeper"]["pid"], signal.SIGKILL)
    live.kill(wait=False)
    live.start()
    mix.check(clean=False)


@pytest.mark.parametrize(
    "row", ["{id: goal, config: {defaultMaxGoalRounds: 9}}", "{id: system-prompt, config: {personaPrefix: Changed.}}"]
)
@pytest.mark.slow
def test_a_row_that_would_dispose_agents_is_changed_without_loss(live, row):
    mix = Mix(live.start())
    live.site.playbook(live.tasks(f"- dsh_row: {row}"))
    assert "would take down" in live.while_draining("apply", "play.yml")
    mix.check(clean=True)


@pytest.mark.parametrize(
    "row", ["{id: goal, config: {defaultMaxGoalRounds: 9}}", "{id: system-prompt, config: {personaPrefix: Changed.}}"]
)
@pytest.mark.slow
def test_work_comes_back_after_someone_s_hot_reload(live, row):
    mix, before = Mix(live.start()), live.status()
    live.site.with_patch(f"- {row}\n")
    live.until(lambda: "has cut its work off" in live.log() and "goal re-armed" in live.log())
    mix.check(clean=False, resumes=[int("system-prompt" in row)])
    assert live.status()["boot_id"] == before["boot_id"]


@pytest.mark.slow
def test_a_safe_row_is_reloaded_and_a_credential_needs_nothing(live):
    mix, before = Mix(live.start()), live.status()
    assert (
        "draining"
        not in live.site.apply(
            "- dsh_credential: {name: OTHER, value: other}\n- copy: {content: x, dest: '{{ dsh_home }}/AGENTS.md'}"
        ).stderr
    )
    live.site.write("extra.mjs", "export function apply() {}")
    live.site.playbook(
        live.tasks(
            "- dsh_row: {id: session-log-deepseek, config: {enabled: false}}\n- dsh_row: {id: extra, plugin: extra.mjs}"
        )
    )
    assert "waiting for the harness to reload" in live.while_draining("apply", "play.yml")
    assert "extra" in live.api.rows() and live.status()["boot_id"] == before["boot_id"]
    mix.check(clean=True, resumes=[0])


def test_a_hand_started_harness_is_taken_over_without_loss(live, version):
    live.site.version = version
    live.site.env["EXPORTED_KEY"] = "by-hand"
    process = live.start_by_hand()
    del live.site.env["EXPORTED_KEY"]
    mix = Mix(live)
    live.site.playbook(live.tasks())
    output = live.while_draining("apply", "play.yml")
    assert "bringing the companion" in output and "tool call" in output and "background job" not in output
    assert process.wait(5) == 0 and not (live.site.home / "cordis.patch.yml").exists()
    mix.check(clean=True)
    live.session("env", bash(f"grep -c EXPORTED_KEY=by-hand /proc/{live.status()['pid']}/environ > seen"))
    assert live.until(lambda: live.file("seen").exists() and live.file("seen").read_text()) == "1\n"
    assert live.site.apply(live.tasks()).host["changed"] == 0


@pytest.mark.slow
def test_a_running_harness_is_found_without_a_path_and_a_new_port_is_pointed_out(live):
    argv = [live.site.dsh_bin, "web", "--no-open", "--port", "0"]
    with subprocess.Popen(argv, env=live.site.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as harness:
        harness.stdout.readline()
        assert "dsh_profile" in live.site.run("capture").stdout
        live.site.playbook(f"- dsh_service: {{port: {live.port}}}", harness=False)
        assert "started by hand with `--port 0`" in live.site.run("apply", "play.yml").stdout


@pytest.mark.slow
def test_a_harness_without_a_service_loses_nothing_to_a_row_change(live):
    process = live.start_by_hand()
    mix = Mix(live)
    live.site.playbook(live.runtime() + "- dsh_row: {id: system-prompt, config: {personaPrefix: Changed.}}")
    live.while_draining("apply", "play.yml")
    mix.check(clean=True)
    assert (
        process.poll() is None
        and not (live.site.home / "cordis.patch.yml").exists()
        and live.status()["keeper"] is None
    )


@pytest.mark.slow
def test_a_parent_waiting_for_its_children_drains(live):
    live.start()
    child = live.model.script("child", live.long_call("child"), bash("echo second >> marks"))
    script = f"await agent({child!r}); return 'all done'"
    live.session("parent", call("workflow", script=script, meta={"name": "flow", "description": "flow"}))
    live.until(live.marks)
    live.while_draining("restart")
    live.until(lambda: live.model.finished("parent"))
    assert (
        live.marks() == ["child-began", "child-ended", "second"]
        and "all done" in live.model.of("parent")[-1].history.split("tool_result")[-1]
    )


def test_a_stream_a_job_and_a_compaction_finish_first(live):
    live.start(rules="{ignore_jobs: ['sleep 6*']}")
    live.session("talked", say())
    live.model.script("compact", say(until=live.file("go").exists))
    live.session("jobs", live.long_call("job", run_in_background=True), bash("sleep 600", run_in_background=True))
    live.session("stream", say(until=live.file("go").exists))
    live.until(lambda: live.model.finished("jobs"))
    threading.Thread(
        target=lambda: live.api.attempt("commands/execute", agentId="talked", line="/compact", submittedAttachments=[]),
        daemon=True,
    ).start()
    live.until(lambda: live.model.of("compaction"))
    output = live.while_draining("restart")
    assert (
        all(text in output for text in ("a model stream in stream", "a compaction in talked", "the background job"))
        and "sleep 600" not in output
    )
    assert not live.model.cut and "job-ended" in live.marks()
    live.until(lambda: live.model.heard("jobs", "`sleep 600` was cut off"))


def test_a_call_waiting_for_approval_is_never_run_and_is_asked_again(live):
    live.env["DSH_PERMISSION_MODE"] = "workspace-write"
    risky = bash("echo ran >> marks", sandbox_permissions="danger-full-access", justification="test")
    live.start().session("asks", risky, risky)

    def asking():
        return any("an approval or question" in each["doing"] for each in live.status()["sessions"])

    live.until(asking)
    live.site.run("restart")
    live.until(lambda: live.model.heard("asks", "Your bash call was waiting for approval and never ran") and asking())
    assert not live.marks()


@pytest.mark.slow
def test_at_the_timeout_abort_releases_and_force_goes_on(live):
    live.start(rules="{drain_timeout: 1s}").goal("goal")
    live.session("busy", live.long_call("busy"))
    before = live.status()
    assert "timed out, waiting for the tool call bash in busy" in live.site.run("restart", rc=1).stderr
    assert "it failed" in live.site.run("status").stdout and live.status()["boot_id"] == before["boot_id"]
    live.goes_on("goal")
    live.site.apply("- dsh_resume_rules: {drain_timeout: 1s, on_timeout: force}")
    assert "did not wait for the tool call bash" in live.site.run("restart").stdout
    live.until(lambda: live.model.finished("busy"))


@pytest.mark.slow
def test_force_does_not_wait_and_a_mission_arrives_once(live):
    live.start().session("busy", live.long_call("busy"))
    live.session("idle")
    assert "no session nobody" in live.site.run("restart", "--session", "nobody", "--mission", "x", rc=1).stderr
    live.site.run("restart", "--force", "--session", "idle", "--mission", "check the build")
    live.until(lambda: live.model.heard("idle", "Your mission: check the build") and live.model.finished("busy"))
    live.site.apply("- dsh_restart: {force: true, session: idle, mission: once more}")
    live.until(lambda: live.model.heard("idle", "once more"))
    assert live.model.heard("idle", "check the build") == 1


@pytest.mark.slow
def test_overlapping_requests_merge_and_outlive_their_callers(live):
    live.start().session("busy", live.long_call("busy"))
    callers = [live.site.start("restart") for _ in range(3)]
    live.until(lambda: live.status()["waiting_for"] and live.log().count("joins the one under way") == 2)
    before = live.status()
    for caller in callers:
        caller.kill()
        caller.communicate()
    live.go()
    live.reborn(before)
    live.settled()
    assert live.log().count("is here, as process") == 2 and live.model.heard("busy", CONTINUE) == 1


@pytest.mark.slow
def test_an_agent_can_restart_and_reconfigure_its_own_harness(live):
    live.start()
    before = live.status()
    live.site.playbook(live.tasks("- dsh_row: {id: goal, config: {defaultMaxGoalRounds: 70}}"))
    store = f"DSHPLAY_STORE={os.environ['DSHPLAY_STORE']}"
    live.session("admin", bash(f"{DSHPLAY} restart > restarted"), bash("sleep 4"))
    live.reborn(before)
    live.settled()
    assert "once this tool call has ended" in live.file("restarted").read_text()
    before = live.status()
    live.prompt("admin", "again", bash(f"{store} {DSHPLAY} apply play.yml > applied"))
    live.reborn(before)
    assert (
        "the keeper applies the play" in live.file("applied").read_text()
        and "defaultMaxGoalRounds: 70" in live.site.patch.read_text()
    )


def test_an_agent_s_playbook_runs_each_command_once_and_its_plays_in_order(live):
    live.start()
    live.site.write(
        "plays.yml",
        """
        - hosts: localhost
          tasks:
            - {command: "sh -c 'echo {{ item }} >> marks; echo 7{{ item }}'", loop: [0, 1], register: sizes, notify: told}
            - dsh_row: {id: session-title, config: {maxTitleBytes: "{{ sizes.results[0].stdout | int }}"}}
            - command: sh -c 'echo changed >> marks'
          handlers:
            - {name: told, command: sh -c 'echo told >> marks'}
        - hosts: localhost
          tasks:
            - dsh_row: {id: session-title, config: {maxTitleBytes: "{{ sizes.results[1].stdout | int }}"}}
            - command: sh -c 'echo last >> marks'
        """,
    )
    live.session("admin", bash(f"DSHPLAY_STORE={os.environ['DSHPLAY_STORE']} {DSHPLAY} apply plays.yml"))
    live.until(lambda: "last" in live.marks() and live.model.finished("admin"))
    assert live.marks() == ["0", "1", "changed", "told", "last"]
    assert "maxTitleBytes: 71" in live.site.patch.read_text()
    assert not list((live.layout.state / "plays").iterdir())


@pytest.mark.slow
def test_an_agent_that_applies_twice_does_not_wait_for_the_drain_that_waits_for_it(live):
    before = live.start(rules="{drain_timeout: 10m}").status()
    live.site.playbook("- dsh_row: {id: goal, config: {defaultMaxGoalRounds: 70}}", harness=False)
    apply = f"DSHPLAY_STORE={os.environ['DSHPLAY_STORE']} {DSHPLAY} apply play.yml"
    live.session("admin", bash(f"{apply} && sleep 1 && {apply} && echo returned >> marks"))
    live.reborn(before)
    assert live.marks() == ["returned"] and "defaultMaxGoalRounds: 70" in live.site.patch.read_text()


@pytest.mark.slow
def test_a_keeper_that_the_companion_has_revived_can_restart_the_harness(live):
    before = live.start().status()
    kill(before["keeper"]["pid"])
    live.until(lambda: (now := live.status())["keeper"] and now["boot_id"])
    live.run("restart")
    assert live.status()["boot_id"] not in (None, before["boot_id"])


@pytest.mark.slow
def test_missing_bundles_are_installed_first_or_the_old_process_stays(live):
    live.site.bundle("demo")
    live.start("- dsh_bundle: {name: demo, source: demo}")
    shutil.rmtree(live.site.profile / "node_modules/demo")
    live.site.run("restart")
    assert live.api.rows()["demo"]["fiberPhase"] == "active"
    before = live.status()
    manifest = live.site.profile / "package.json"
    good = manifest.read_text()
    manifest.write_text(good.replace('"dependencies": {', '"dependencies": {"gone": "file:gone.tgz",'))
    assert "pnpm could not install" in live.site.run("restart", rc=1).stderr
    manifest.write_text(good)
    live.site.write(live.site.home / ".env", "DSH_X=1\n")
    assert "does not boot" in live.site.run("restart", rc=1).stderr
    live.site.with_patch("- id: [broken")
    assert "cordis.patch.yml:1:" in live.site.run("restart", rc=1).stderr
    assert live.status()["pid"] == before["pid"]


@pytest.mark.slow
def test_killing_or_replacing_the_keeper_never_disturbs_the_harness(live):
    live.start().goal("goal")
    before = live.status()
    os.kill(before["keeper"]["pid"], signal.SIGKILL)
    live.goes_on("goal")
    live.until(lambda: live.status()["boot_id"] == before["boot_id"])
    spec = live.layout.service
    code = live.status()["keeper"]["code"]
    older = live.site.root / "older/code/older"
    shutil.copytree(code.removesuffix("/dshplay/keeper/__main__.py"), older)
    as_older = json.dumps(disk.read_state(spec)).replace(code, f"{older}/dshplay/keeper/__main__.py")
    disk.write_state(spec, json.loads(as_older), spared=True)
    os.kill(live.status()["keeper"]["pid"], signal.SIGKILL)
    live.until(lambda: "older" in (live.status()["keeper"] or {}).get("code", ""))
    assert live.site.apply(live.tasks()).host["changed"] == 1
    live.until(lambda: live.status()["boot_id"] == before["boot_id"])
    assert live.status()["keeper"]["code"] == code and not live.model.cut and not live.model.heard("goal", CONTINUE)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["apply", "restart"])
def test_with_no_manager_work_waits_for_a_command_when_the_keeper_and_the_harness_die_together(live, command):
    mix, before = Mix(live.start()), live.status()
    for number in (signal.SIGSTOP, signal.SIGKILL):  # so that neither sees the other go
        os.kill(before["pid"], number)
        os.kill(before["keeper"]["pid"], number)
    live.until(lambda: live.status()["state"] == "offline")
    live.run("status", "--check", rc=1)
    live.go()
    if command == "apply":
        live.apply(live.tasks())
    else:
        live.run("restart")
    mix.check(clean=False, resumes=(1, 2))


@pytest.mark.slow
def test_a_crash_loop_is_given_up_on(live):
    live.site.write(
        "bomb.mjs",
        f"import fs from 'node:fs'; export function apply() {{ if (fs.existsSync('{live.file('armed')}')) process.exit(3) }}",
    )
    live.start("- dsh_row: {id: bomb, plugin: bomb.mjs}")
    live.file("armed").touch()
    live.kill(wait=False)
    live.until(lambda: live.status().get("crash_loop"))
    time.sleep(1.5)
    assert live.log().count("so it is started") == 5 and "keeps crashing" in live.site.run("status").stdout
    live.file("armed").unlink()
    assert "online" in live.site.run("restart").stdout
