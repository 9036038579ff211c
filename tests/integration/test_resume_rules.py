import os
import signal
import time

import pytest
from support.live import CONTINUE
from support.model import TRUNCATE, bash, call, say

from dshplay.store import runtime

GO_ON = "reached the output limit"


def goal_of(live, session):
    return live.api.call("goals/get", agentId=session)


def change_goal(live, session, how):
    goal = goal_of(live, session)
    live.api.call(f"goals/{how}", agentId=session, ref={"id": goal["id"], "revision": goal["revision"]})


def crash_and_age(live, seconds):
    """The work went down that long ago."""
    before = live.status()
    os.kill(before["keeper"]["pid"], signal.SIGSTOP)
    os.kill(before["pid"], signal.SIGKILL)
    for record in live.layout.state.glob("work/live/*.json"):
        os.utime(record, (time.time() - seconds,) * 2)
    os.kill(before["keeper"]["pid"], signal.SIGCONT)
    live.reborn(before)
    live.until(lambda: live.status()["pending"] == [])


def test_a_policy_needs_a_service(site):
    assert "add dsh_service to this play" in site.refused("- dsh_resume_rules: {retries: 1}")
    assert "add dsh_service above" in site.refused("- dsh_restart:")


@pytest.mark.slow
def test_message_exclude_and_a_deleted_prompt(live):
    live.start()
    live.site.converge("- dsh_resume_rules: {message: Carry on., exclude: ['skip*']}")
    for name in ("kept", "skipped"):
        live.session(name, live.long_call(name))
        live.prompt(name, f"{name}_deleted")
        live.prompt(name, f"{name}_queued")
    item = live.queue("kept")[0][0]
    live.api.call("session/updateQueue", request={"sessionId": "kept", "itemId": item, "action": {"kind": "remove"}})
    live.kill(signal.SIGTERM)
    live.until(lambda: live.model.finished("kept_queued"))
    live.settled()
    assert live.model.prompts("kept") == ["kept", "kept_queued"] and live.model.heard("kept", "Carry on.") == 1
    assert len(live.model.of("skipped")) == 1 and len(live.queue("skipped")) == 2


@pytest.mark.slow
def test_sessions_none_and_goals_none(live):
    live.start(rules="{sessions: none, goals: none}").goal("goal", say(600))
    live.session("busy", live.long_call("busy"))
    live.prompt("busy", "queued")
    live.kill(signal.SIGTERM)
    live.settled()
    assert len(live.model.requests) == 2 and len(live.queue("busy")) == 1
    assert goal_of(live, "goal")["activation"] == "disarmed"


@pytest.mark.slow
def test_only_goals_that_were_armed_are_armed_again(live):
    live.start().goal("paused")
    change_goal(live, "paused", "pause")
    live.goal("exhausted", say(), rounds=1)
    live.goal("disarmed", TRUNCATE)
    live.goal("last_round", say(until=live.file("go").exists), rounds=1)
    live.until(lambda: [each["session"] for each in live.status()["sessions"]] == ["last_round"])
    live.kill()
    live.go()
    live.settled()
    found = [goal_of(live, name) for name in ("paused", "exhausted", "disarmed", "last_round")]
    assert [goal["activation"] for goal in found] == ["disarmed"] * 4 and found[0]["phase"] == "paused"
    assert live.model.heard("last_round", CONTINUE) == 1


@pytest.mark.slow
def test_goals_active_re_arms_on_load_but_not_in_a_fork(live):
    live.start().goal("disarmed", TRUNCATE)
    live.settled()
    fork = live.api.call("session/fork", request={"sessionId": "disarmed"})["sessionId"]
    live.model.script("disarmed", say(0.2))
    live.site.apply("- dsh_resume_rules: {goals: active}\n- dsh_restart:")
    assert goal_of(live, fork)["phase"] == "active"
    goal_of(live, "disarmed")
    live.goes_on("disarmed")
    assert goal_of(live, fork)["activation"] == "disarmed" and not live.model.of(fork)


def test_old_work_is_held_until_it_is_asked_for(live):
    live.start(rules="{max_age: 10m}").goal("goal")
    live.session("busy", live.long_call("busy"))
    live.prompt("busy", "queued")
    live.until(live.file("marks").exists)
    crash_and_age(live, 700)
    live.goes_on("goal")
    assert "busy: held, since its work is older than max_age (10m)" in live.site.run("status").stdout
    assert len(live.model.of("busy")) == 1
    assert "busy: resumed" in live.site.run("resume").stdout
    live.until(lambda: live.model.finished("queued"))
    assert live.model.prompts("busy") == ["busy", "queued"] and live.status()["held"] == {}


@pytest.mark.slow
def test_an_old_goal_is_held_and_dsh_resume_delivers_it(live):
    live.start(rules="{goal_max_age: 1h}").goal("goal")
    crash_and_age(live, 4000)
    assert goal_of(live, "goal")["activation"] == "disarmed"
    assert [live.apply("- dsh_resume:", *check)["changed"] for check in (["--check"], [], [])] == [1, 1, 0]
    live.goes_on("goal")
    live.session("idle")
    live.site.apply("- dsh_resume: {session: idle, mission: look again}")
    live.until(lambda: live.model.heard("idle", "look again"))
    assert "no such session" in live.site.run("resume", "--session", "nobody", rc=1).stderr


@pytest.mark.slow
def test_a_session_that_keeps_crashing_the_harness_is_held(live):
    crash = bash(f"kill -9 $(sed -n 's/.*\"pid\": \\([0-9]*\\).*/\\1/p' {live.layout.state}/process.json); sleep 5")
    live.start(rules="{max_resumes: 2}").session("deadly", *[crash] * 9)
    live.until(lambda: "2 crashes without progress" in live.status().get("held", {}).get("deadly", ""))
    assert len(live.model.of("deadly")) == 3


@pytest.mark.slow
def test_delivery_is_retried_and_its_failure_is_reported(live):
    live.site.write(
        "veto.mjs",
        f"""
        import fs from "node:fs";
        export const inject = ["sessionController"];
        export function apply(ctx) {{
          const controller = ctx.sessionController[Symbol.for("cordis.original")] ?? ctx.sessionController;
          const resolve = controller.resolveAgent;
          controller.resolveAgent = function (id) {{
            if (!fs.existsSync("{live.file("veto")}")) return resolve.call(this, id);
            fs.appendFileSync("{live.file("veto")}", "x");
            throw new Error("vetoed");
          }};
        }}
    """,
    )
    live.start("- dsh_row: {id: veto, plugin: veto.mjs}", rules="{retries: 2, retry_interval: 0.4s}").goal("goal")
    live.file("veto").touch()
    assert "goal: it could not be resumed in 3 tries: vetoed" in live.site.run("restart", rc=1).stderr
    assert live.file("veto").read_text() == "xxx"
    live.file("veto").unlink()
    live.site.run("resume")
    live.goes_on("goal")


@pytest.mark.slow
def test_auto_continue(live):
    live.start(rules="{auto_continue: {limit: 2, cooldown: 0.5s}}")
    live.session("long", *[TRUNCATE] * 9)
    live.session("parent", call("subagent", description="child", prompt=live.model.script("child", TRUNCATE)))
    live.goal("goal", TRUNCATE, say(0.2))
    live.until(lambda: "long: left: it has been continued 2 times" in live.log())
    requests = live.model.of("long")
    assert len(requests) == 3 and requests[1].time - requests[0].ended >= 0.5 and live.model.heard("long", GO_ON) == 2
    live.prompt("long", "ends")
    live.prompt("long", "again", TRUNCATE)
    live.until(lambda: live.model.heard("long", GO_ON) == 3)
    live.goes_on("goal")
    assert len(live.model.of(script="child")) == 1
    live.site.apply("- dsh_resume_rules: {auto_continue: {message: More!, cooldown: 0}}")
    live.session("other", TRUNCATE)
    live.until(lambda: live.model.heard("other", "More!"))


@pytest.mark.slow
def test_self_restart(live):
    live.start().session("plain")
    assert "dsh_restart_session" not in live.model.of("plain")[0].tools
    live.site.apply("- dsh_resume_rules: {self_restart: true}")
    live.api.create(live.cwd, "agent")
    for number in range(3):
        before = live.status()
        target = {"sessionId": "plain"} if number == 2 else {}
        live.prompt(
            "agent", f"ask{number}", call("dsh_restart_session", mission=f"mission-{number}", reason="a test", **target)
        )
        live.reborn(before)
        live.settled()
    assert [
        live.model.heard(name, f"Your mission: mission-{n}") for n, name in enumerate(["agent", "agent", "plain"])
    ] == [1, 1, 1]
    live.prompt("agent", "fourth", call("dsh_restart_session", mission="too many"))
    live.until(lambda: live.model.finished("fourth"))
    assert "try later" in live.model.of("agent")[-1].history and "agent: a test" in live.log()


@pytest.mark.slow
def test_restart_on_plugin_change(live):
    live.site.env["PATH"] = runtime.search_path(live.site.env["PATH"])
    live.site.bundle("demo")
    live.start("- dsh_bundle: {name: demo, source: demo}", rules="{restart_on_plugin_change: true}").goal("goal")
    before = live.status()
    assert (
        live.site.dsh("plugin", "--profile", "web", "add", str(live.site.tarball("demo", version="2.0.0"))).returncode
        == 0
    )
    live.reborn(before)
    live.goes_on("goal")
    before = live.status()
    for enabled in (False, True):
        live.site.with_patch(f"- {{id: demo, disabled: {not enabled}}}")
        live.until(lambda enabled=enabled: live.api.rows()["demo"]["enabled"] == enabled)
    live.reborn(before)
    live.goes_on("goal")
    assert not live.model.cut and live.log().count("restarting, for a plugin that changed") == 2
