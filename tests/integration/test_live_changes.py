"""Everyday changes to a busy harness stop no agent, and a restart holds nobody longer than it must."""

import json
import sys
import time
from itertools import pairwise

import pytest
from support import ROOT
from support.busy import Busy
from support.model import bash, call, say

GATEWAY = "- dsh_provider: {{name: gateway, api: openai-completions, base_url: '{url}/v1', api_key: {key}, models: {models}}}\n"
NEEDS_RESTART = "- dsh_row: {id: system-prompt, config: {personaPrefix: Changed.}}\n"


def mcp_server(live, tool):
    args = json.dumps([str(ROOT / "tests/support/stand-ins/mcp_server.py"), tool])
    return f"- dsh_mcp_server: {{name: tickets, command: {sys.executable}, args: {args}}}\n"


def new_request(live, name):
    live.session(name)
    return live.model.of(name)[0]


def everyday_changes(live):
    """Each change, and what then shows in the first request of a new session."""
    url = live.model.url
    live.site.write("review/SKILL.md", "---\nname: review\ndescription: Reads a diff twice.\n---\nRead it.\n")
    preset = "- dsh_preset: {{name: mine, based_on: standard, persona: {}, default: true}}\n"
    return [
        (GATEWAY.format(url=url, key="first-key", models="[large]"), lambda sent: "large" not in sent.model),
        ("- dsh_model: {provider: gateway, model: large}\n", lambda sent: sent.model == "large"),
        (GATEWAY.format(url=url, key="second-key", models="[large, small]"), lambda sent: sent.key == "second-key"),
        ("- dsh_model: {provider: gateway, model: small}\n", lambda sent: sent.model == "small"),
        (mcp_server(live, "find"), lambda sent: "mcp__tickets__find" in sent.tools),
        (mcp_server(live, "list"), lambda sent: "mcp__tickets__list" in sent.tools),
        ("- dsh_skill: {name: review, src: review}\n", lambda sent: "Reads a diff twice." in sent.text),
        (preset.format("You count sheep."), lambda sent: "You count sheep." in sent.text),
        (preset.format("You count goats."), lambda sent: "You count goats." in sent.text),
    ]


@pytest.mark.slow
@pytest.mark.alone
def test_each_everyday_change_and_its_rollback_pause_nobody(live):
    busy, changes = Busy(live.start()), everyday_changes(live)
    for number, (tasks, shows) in enumerate(changes):
        with busy.undisturbed():
            live.apply(tasks)
        assert shows(new_request(live, f"after{number}")), tasks
    for number in reversed(range(len(changes))):
        assert changes[number][1](new_request(live, f"before{number}")), changes[number][0]
        with busy.undisturbed():
            live.run("rollback")
    busy.check()


def test_a_provider_and_the_default_model_change_live_and_check_mode_says_so(live):
    busy = Busy(live.start(), goals=2)
    tasks = "".join(tasks for tasks, _ in everyday_changes(live)[:2])
    assert live.apply(tasks, "--check")["harness"] == [{"way": "live", "why": "", "waits_for": []}]
    (restart,) = live.apply(NEEDS_RESTART, "--check")["harness"]
    assert restart["way"] == "restart" and "'system-prompt'" in restart["why"]
    assert sorted(each.split(" in ")[-1] for each in restart["waits_for"]) == ["busy", "server"]
    with busy.undisturbed(longest_pause=None):
        assert live.apply(tasks)["harness"] == [{"way": "live", "why": "", "paused": 0}]
    assert new_request(live, "later").model == "large"
    busy.check()


@pytest.mark.slow
def test_an_mcp_server_is_reloaded_after_its_own_call_and_waits_for_no_other(live):
    busy = Busy(live.start(mcp_server(live, "find")), goals=1)
    began, until = str(live.file("mcp-began")), str(live.file("mcp-go"))
    live.session("asker", call("mcp__tickets__find", began=began, until=until, seconds=600))
    live.until(live.file("mcp-began").exists)
    with busy.undisturbed(longest_pause=None):
        run = live.site.start("apply", live.site.playbook(mcp_server(live, "list")))
        assert live.until(lambda: live.status()["waiting_for"]) == ["the tool call mcp__tickets__find in asker"]
        live.goes_on("goal0")
        live.file("mcp-go").touch()
        assert "the harness reloaded" in run.communicate()[0] and run.returncode == 0
    live.until(lambda: live.model.finished("asker"))
    assert "the server has answered" in live.model.of("asker")[-1].history
    assert "mcp__tickets__list" in new_request(live, "later").tools
    busy.check()


@pytest.mark.slow
def test_a_value_that_the_live_harness_refuses_is_undone_without_a_restart(live):
    veto = """export function apply(ctx) {
      ctx.on("internal/config", function (raw, next) {
        if (process.env.DSH_HOME.endsWith(".dsh") && raw?.maxParallelToolCalls === 3) throw new Error("not here");
        return next();
      }, { global: true });
    }"""
    live.site.write("veto.mjs", veto)
    busy = Busy(live.start("- dsh_row: {id: veto, plugin: veto.mjs}"), goals=1)
    with busy.undisturbed(longest_pause=None):
        output = live.site.apply("- dsh_row: {id: agent-loop, config: {maxParallelToolCalls: 3}}", rc=1).stdout
    assert "refused the new config of 'agent-loop': not here" in output
    assert "maxParallelToolCalls" not in live.site.patch.read_text()
    busy.check()


def test_other_agents_go_on_while_a_restart_waits_for_a_long_call(live):
    live.start().goal("goal")
    live.session("busy", live.long_call("busy"), bash("echo next-step >> marks"))
    live.until(live.marks)
    run = live.site.start("apply", live.site.playbook(NEEDS_RESTART), "--json")
    live.until(lambda: "the tool call bash in busy" in live.status()["waiting_for"])
    live.goes_on("goal")
    live.go()
    (effect,) = json.loads(run.communicate()[0])["hosts"]["localhost"]["harness"]
    live.goes_on("goal")
    times = [each.time for each in live.model.of("goal")]
    longest = max(later - earlier for earlier, later in pairwise(times))
    assert effect["way"] == "restart" and 0 < effect["paused"] < longest + 2
    assert live.run("history", "--json").host["history"][-1]["harness"] == effect
    live.until(lambda: "next-step" in live.marks())
    assert not live.model.cut


@pytest.mark.slow
def test_a_change_waits_with_the_keeper_until_a_background_job_has_ended(live):
    live.start(rules="{drain_timeout: 1s, on_timeout: later}").goal("goal")
    live.session("server", live.long_call("server", run_in_background=True), say())
    live.until(lambda: live.model.finished("server") and live.marks())
    before = live.status()
    run = live.site.apply(NEEDS_RESTART + "- command: sh -c 'echo smoke >> marks'")
    assert run.host["outcome"] == "postponed" and "if it never ends" in run.stderr
    assert "kept for later" in live.run("status").stdout and "Changed." not in live.site.patch.read_text()
    time.sleep(1)
    assert live.status()["pid"] == before["pid"]
    live.go()
    live.reborn(before)
    live.until(lambda: live.status()["later"] is None)
    live.goes_on("goal")
    assert "Changed." in live.site.patch.read_text() and live.marks().count("smoke") == 1 and not live.model.cut
    assert not list(live.layout.state.glob("plays/*"))


def test_pages_are_told_of_a_new_value_although_the_boot_has_prepared_no_forms(live):
    code = 'export function apply(ctx) { ctx.on("settings/document-updated", (row) => console.log(`told of ${row}`)) }'
    live.site.write("page.mjs", code)
    listener = "- dsh_row: {id: page, plugin: page.mjs}\n"
    live.start(listener)
    assert "told of" not in live.layout.log.read_text().partition("dsh web:")[0]
    live.api.call("settings/describe")
    told = live.layout.log.read_text().count("told of agent-loop")
    live.apply(live.tasks(listener + "- dsh_row: {id: agent-loop, config: {maxParallelToolCalls: 3}}\n"))
    live.until(lambda: live.layout.log.read_text().count("told of agent-loop") > told)
