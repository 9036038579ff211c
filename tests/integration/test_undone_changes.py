"""Work that fails on a change goes on when dshplay has undone that change."""

import pytest
from support.live import CONTINUE
from support.model import REFUSE, bash, call

UNDONE = "failed on a change to the harness, which has been undone"
WRONG_KEY = "- dsh_credential: {name: DEEPSEEK_API_KEY, value: wrong-key}\n"
# In the live harness alone, it fails each step before the step's prompt is logged, and then fails to load.
SABOTEUR = """import fs from "node:fs";
export async function apply(ctx, { project }) {
  if (!process.env.DSH_HOME.endsWith(".dsh")) return;
  ctx.on("agent/request", ({ agent }) => {
    fs.appendFileSync(`${project}/marks`, `failed-${agent.id}\\n`);
    throw new Error("sabotage");
  });
  while (!fs.existsSync(`${project}/give-up`)) await new Promise((go) => setTimeout(go, 20));
  throw new Error("only the live harness fails");
}
"""


def test_a_goal_a_turn_and_a_new_prompt_that_fail_on_a_live_change_go_on_after_its_undo(live):
    live.start().goal("goal")
    live.session("earlier", REFUSE)
    live.session("chat")
    live.session("busy", live.long_call("busy"), bash("echo next-step >> marks"))
    live.prompt("busy", "queued")
    live.until(lambda: "busy-began" in live.marks() and live.model.finished("chat"))
    pid = live.status()["pid"]
    live.site.write("saboteur.mjs", SABOTEUR)
    change = f"- dsh_row: {{id: saboteur, plugin: saboteur.mjs, config: {{project: '{live.cwd}'}}}}"
    run = live.site.start("apply", live.site.playbook(change))
    live.until(lambda: "failed-goal" in live.marks())
    live.prompt("chat", "typed")
    live.go()
    live.until(lambda: {"failed-chat", "failed-busy"} <= {*live.marks()})
    live.file("give-up").touch()
    assert "only the live harness fails" in "".join(run.communicate()) and run.returncode == 1

    live.goes_on("goal")
    live.until(lambda: live.model.finished("typed") and live.model.finished("queued"))
    assert live.model.prompts("chat") == ["chat", "typed"] and live.model.prompts("busy") == ["busy", "queued"]
    assert live.marks().count("busy-began") == live.marks().count("next-step") == live.model.heard("busy", UNDONE) == 1
    assert len(live.model.of("earlier")) == 1, "a turn that failed before the change has been resumed"
    assert live.status()["pid"] == pid and not live.model.heard("busy", CONTINUE)


def start_work(live):
    live.start().goal("goal")
    child = live.model.script("child", live.long_call("child"), bash("echo next-step >> marks"))
    live.session("parent", call("subagent", description="child", prompt=child))
    live.until(lambda: "child-began" in live.marks() and live.model.finished("parent"))
    live.model.revoked["wrong-key"] = []


def fail_on_the_wrong_key(live):
    refused = live.model.revoked["wrong-key"]
    live.until(lambda: any(each.script == "goal" for each in refused))
    live.go()
    live.until(lambda: any(each.script == "child" for each in refused))
    live.until(lambda: not any(each["running"] for each in live.api.sessions().values()))


def check_work(live):
    live.goes_on("goal")
    live.until(lambda: live.model.finished("child"))
    assert live.marks().count("child-began") == live.marks().count("next-step") == 1
    assert live.model.heard("goal", UNDONE) == 1


@pytest.mark.slow
@pytest.mark.parametrize("victim", [None, "apply"])
def test_work_that_a_wrong_key_has_stopped_goes_on_when_its_play_fails(live, victim):
    start_work(live)
    smoke_test = "- command: sh -c 'until test -e give-up; do sleep 0.1; done; exit 1'\n"
    run = live.site.start("apply", live.site.playbook(WRONG_KEY + smoke_test))
    fail_on_the_wrong_key(live)
    if victim:
        run.kill()
    live.file("give-up").touch()
    assert run.wait(60) != 0
    check_work(live)


@pytest.mark.slow
def test_work_that_a_wrong_key_has_stopped_goes_on_after_a_rollback(live, version):
    live.site.version = version
    start_work(live)
    live.apply(WRONG_KEY)
    fail_on_the_wrong_key(live)
    live.run("rollback")
    check_work(live)
