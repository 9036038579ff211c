import os
import signal
import subprocess
import time

import pexpect
import pytest
from support import ROOT, free_port
from support.live import CONTINUE, Live
from support.model import REFUSE, TRUNCATE, bash, call, say
from support.power import fired, policy
from support.site import DSHPLAY

from dshplay.language.arguments import build
from dshplay.protocol.power_policy import Schedule


def state(live):
    return live.status()["power"]["state"]


def arm(live, *args, rc=0):
    return live.site.run("power", "arm", *args, rc=rc)


def stays_waiting(live, seconds=1.5):
    time.sleep(seconds)
    assert (state(live), fired(live)) == ("waiting", []), live.log()


@pytest.mark.slow
def test_it_waits_for_a_play_that_an_agent_has_handed_over(live):
    live.start(policy(live, grace="0.5s"))
    live.site.playbook(
        "- dsh_row: {id: session-log-deepseek, config: {enabled: false}}\n- command: sh -c 'sleep 2; date +%s.%N > ended'",
        harness=False,
    )
    arm(live)
    live.session("admin", bash(f"DSHPLAY_STORE={os.environ['DSHPLAY_STORE']} {DSHPLAY} apply play.yml"))
    ((_, moment),) = live.until(lambda: fired(live))
    assert live.file("ended").exists() and moment > float(live.file("ended").read_text())


def test_it_waits_for_every_kind_of_work_and_then_fires_once_on_time(live):
    live.start(policy(live, grace="0.5s"), rules="{auto_continue: {cooldown: 1.2s}}")
    arm(live)
    stays_waiting(live, 1)
    child = live.model.script("child", say(1))
    job = bash("sleep 1.2", run_in_background=True)
    live.goal("goal", say(0.05), rounds=12)
    live.session("parent", say(0.5), say())
    live.prompt(
        "parent", "steps", call("subagent", description="child", prompt=child), say(), job, say(), TRUNCATE, say(1.5)
    )
    live.until(lambda: any(each.step == 5 for each in live.model.of(script="steps")))
    live.session("other", say(until=live.file("go").exists))
    live.site.run("restart", "--force")
    live.model.script("other", say(), say(1))
    live.go()
    ((action, moment),) = live.until(lambda: fired(live))
    assert action == "shutdown" and moment - max(each.ended or 0 for each in live.model.requests) >= 0.5
    live.until(lambda: not live.status()["power"]["acting"])
    live.prompt("other", "later")
    live.settled()
    time.sleep(1)
    assert len(fired(live)) == 1 and state(live) == "off"


@pytest.mark.slow
def test_new_work_restarts_the_grace_and_the_action_comes_at_its_end(live):
    live.start(policy(live, default_action="sleep"))
    live.session("first")
    assert "counting: sleep in 0:02" in arm(live, "--even-if-idle", "--grace", "2s").stdout
    time.sleep(1)
    live.prompt("first", "more", say(0.2))
    live.until(lambda: live.model.finished("more") and state(live) == "counting")
    ends = time.time() + live.status()["power"]["seconds_left"]
    ((action, moment),) = live.until(lambda: fired(live))
    assert action == "sleep" and moment - live.model.requests[-1].ended >= 2 and moment - ends < 0.25


@pytest.mark.slow
def test_an_approval_holds_it_and_a_cancel_ends_the_task(live):
    live.env["DSH_PERMISSION_MODE"] = "workspace-write"
    live.start(policy(live, grace=0)).session(
        "asks", bash("true", sandbox_permissions="danger-full-access", justification="test")
    )
    assert "no session nobody" in arm(live, "--session", "nobody", rc=1).stderr
    arm(live, "--session", "asks")
    stays_waiting(live)
    live.stop("asks")
    live.until(lambda: fired(live))


@pytest.mark.slow
def test_a_watched_session_is_waited_for_until_it_is_archived(live):
    live.start(policy(live, grace=0)).session("watched")
    live.settled()
    arm(live, "--session", "watched")
    live.session("other")
    stays_waiting(live)
    live.api.call("workspace/archiveSession", request={"sessionId": "watched"})
    live.until(lambda: fired(live))


def test_an_error_ends_a_task_unless_only_success_counts(live):
    live.start(policy(live, grace=0, only_on_success=True))
    arm(live)
    live.session("fails", REFUSE)
    live.until(lambda: state(live) == "off")
    assert "the task in fails ended in an error" in live.site.run("power", "status").stdout and not fired(live)
    live.site.apply(policy(live, grace=0))
    arm(live)
    live.prompt("fails", "again", REFUSE)
    live.until(lambda: fired(live))


@pytest.mark.slow
def test_arming_again_cancelling_failing_and_removing_the_policy(live):
    live.start()
    assert "no power policy" in arm(live, rc=1).stderr
    live.site.converge(policy(live))
    arm(live, "--even-if-idle", "--grace", "1.5", "--action", "reboot")
    live.site.run("power", "cancel")
    arm(live, "--even-if-idle", "--grace", "1.5", "--action", "reboot")
    arm(live, "--even-if-idle", "--grace", "1m")
    time.sleep(2)
    assert not fired(live)
    live.site.converge("- dsh_power: {action: sleep, grace: 10m, even_if_idle: true, deadline: 1h}")
    assert live.status()["power"]["action"] == "sleep"
    live.site.converge("- dsh_power: {state: cancelled}")
    live.file("broken").touch()
    assert "out of order" in live.site.run("power", "now", "--yes", rc=1).stderr
    live.site.run("restart")
    assert "failed: shutdown failed: sh exited with 3: out of order" in live.site.run("power", "status").stdout
    live.site.converge("- dsh_power: {state: cancelled}")
    arm(live)
    live.site.converge("- dsh_power_policy: {state: absent}")
    assert state(live) == "off"
    live.site.apply("- dsh_power_policy: {grace: 1}")
    assert "logind refused" in arm(live, rc=1).stderr and "at most 1h" in arm(live, "--grace", "2h", rc=1).stderr


@pytest.mark.slow
def test_an_arm_outlives_the_keeper_and_a_crashed_harness_is_not_finished(live):
    live.site.write(
        "bomb.mjs",
        f"import fs from 'node:fs'; export function apply() {{ if (fs.existsSync('{live.file('down')}')) process.exit(3) }}",
    )
    live.start("- dsh_row: {id: bomb, plugin: bomb.mjs}\n" + policy(live, grace=0)).session("busy", say(600))
    arm(live)
    os.kill(live.status()["keeper"]["pid"], signal.SIGKILL)
    live.until(lambda: live.status()["boot_id"])
    live.file("down").touch()
    live.kill(wait=False)
    stays_waiting(live, 2)
    live.model.script("busy")
    live.file("down").unlink()
    live.until(lambda: fired(live))
    assert live.model.heard("busy", CONTINUE) == 1


@pytest.mark.slow
def test_a_deadline_drains_and_acts_and_the_work_goes_on(live):
    live.start(policy(live)).goal("goal")
    arm(live, "--deadline", "1s")
    ((_, moment),) = live.until(lambda: fired(live))
    live.goes_on("goal")
    assert not any(each.time < moment < (each.ended or moment + 1) for each in live.model.requests)
    assert "Aborted" in live.site.run("power", "now", stdin="n\n", rc=1).stderr and len(fired(live)) == 1
    live.site.run("power", "now", "--action", "reboot", stdin="y\n")
    live.until(lambda: not live.status()["power"]["acting"])
    live.site.apply("- dsh_power: {state: now, action: sleep}")
    assert [action for action, _ in fired(live)] == ["shutdown", "reboot", "sleep"]


@pytest.mark.slow
def test_the_user_s_other_harness_counts_too(live):
    live.start(policy(live, grace=0))
    other = Live(live.site)
    other.layout = type(live.layout)(live.site.user / "other")
    live.site.apply(other.tasks(), "-e", f"dsh_home={other.layout.home}")
    other.api = type(live.api)(live.site.run("url", "--home", other.layout.home).stdout.strip())
    other.session("elsewhere", say(until=live.file("go").exists))
    arm(live)
    stays_waiting(live)
    live.go()
    live.until(lambda: fired(live))
    other.close()


@pytest.mark.slow
def test_it_waits_for_a_headless_run_and_names_the_scheduled_task_that_it_would_miss(live):
    live.start(policy(live, grace=0))
    live.session("planner", call("schedule_create", title="Nightly report", prompt="Report", after_seconds=7200))
    live.settled()
    argv = [live.site.dsh_bin, "--profile", "headless", live.model.script("task", say(until=live.file("go").exists))]
    headless = subprocess.Popen(argv, env=live.site.env | live.env | {"DEEPSEEK_API_KEY": "any"}, cwd=live.cwd)
    live.until(lambda: live.model.of(script="task"))
    said = arm(live, "--even-if-idle").stdout
    stays_waiting(live)
    assert f"waits for another harness (profile headless, process {headless.pid}" in said
    assert "warning: the scheduled task `Nightly report` of planner is missed" in said
    live.go()
    live.until(lambda: fired(live))
    assert headless.poll() == 0 and live.model.finished("task")


@pytest.mark.slow
def test_schedules_skip_or_drain_when_busy(live):
    schedules = [{"action": "sleep", "cron": "* * * * *", "wait_up_to": 1, "when_busy": "skip"}]

    def due_soon(when_busy):
        """A jitter that makes this host's next time a few seconds from now."""
        share = build(Schedule, schedules[0] | {"jitter": 10**6}).delay(os.uname().nodename) / 10**6
        return policy(
            live,
            schedules=[schedules[0] | {"when_busy": when_busy, "jitter": round(((time.time() + 5) % 60) / share, 3)}],
        )

    live.start().goal("goal")
    live.site.apply(due_soon("skip"))
    assert "the next scheduled sleep is at" in live.site.run("power", "status").stdout
    live.until(lambda: "skipped, because of" in live.log(), 90)
    assert not fired(live)
    live.site.apply(due_soon("drain"))
    live.until(lambda: fired(live), 90)
    live.goes_on("goal")


@pytest.mark.parametrize("level", ["none", "arm", "execute"])
def test_the_agent_tool_and_the_command_give_what_the_policy_allows(live, level):
    live.start(policy(live, agent_tool=level))
    steps = [
        call("power_after_task", action=action, power="restart", grace_seconds=0)
        for action in ("arm", "status", "cancel", "execute")
    ]
    live.session("agent", *steps[:3], bash(f"{DSHPLAY} power arm 2>&1; {DSHPLAY} power cancel"), steps[3])
    live.until(lambda: live.model.finished("agent"))
    history = live.model.requests[-1].history
    assert ("power_after_task" in live.model.requests[0].tools, "reboot waits for" in history) == (level != "none",) * 2
    assert ("does not let agents use `arm`" in history) == (level == "none")
    live.settled()
    assert [action for action, _ in fired(live)] == ["reboot"] * (level == "execute")


def test_a_terminal_shows_a_live_countdown(live):
    live.start(policy(live))
    shown = pexpect.run(f"{DSHPLAY} power arm --even-if-idle --grace 2", env=live.site.env).decode()
    assert "shutdown in 0:02" in shown and "shutdown in 0:01" in shown and "off: shutdown was carried out" in shown


def test_the_overnight_playbook(site):
    site.run("apply", ROOT / "playbooks/overnight.yml", "-e", f"port={free_port()}")
    assert "the next scheduled reboot" in site.run("power", "status").stdout
