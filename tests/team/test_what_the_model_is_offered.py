"""On the real harness, the model's request shows what the playbook declares."""

import json

import pytest
from support import OLDER
from support.team_tasks import SECRETS, team_tasks

ABSENT = """
- dsh_provider: {name: gateway, state: absent}
- dsh_mcp_server: {name: tickets, state: absent}
- dsh_preset: {name: reviewer, state: absent}
- dsh_mcp_server: {name: wiki, preset: reviewer, state: absent}
- dsh_skill: {name: review, state: absent}
- dsh_model: {state: absent}
"""


def files_with_a_secret(home):
    files = (path for path in home.rglob("*") if path.is_file() and not {"history", "sessions"} & {*path.parts})
    return [path for path in files if any(each.encode() in path.read_bytes() for each in SECRETS.values())]


def test_a_running_harness_gets_what_is_declared_and_loses_what_is_absent(live, gateway):
    site, live.env["DEEPSEEK_BASE_URL"] = live.site, gateway.url
    pid = live.start().status()["pid"]
    tasks = live.tasks(team_tasks(site, gateway))
    run = site.apply(tasks, "--diff")
    assert not [each for each in SECRETS.values() if each in run.output]
    assert live.apply(tasks)["changed"] == 0

    offer = gateway.offer_to_new_session(live)
    assert (offer.path, offer.body["model"]) == ("/v1/chat/completions", "team-large")
    assert offer.body["reasoning_effort"] == "high"
    assert offer.headers["authorization"] == f"Bearer {SECRETS['GATEWAY_KEY']}"
    assert offer.headers["x-team"] == "blue"
    started = {"args": ["--team"], "cwd": str(site.project / "files"), "token": SECRETS["TICKETS_TOKEN"]}
    assert json.loads(offer.tools["mcp__tickets__search"]) == started
    assert json.loads(offer.tools["mcp__wiki__read"])["authorization"] == f"Bearer {SECRETS['WIKI_TOKEN']}"
    assert "You review code." in offer.text and "Reads a diff closely." in offer.text
    assert {"bash", "str_replace_editor"} <= offer.tools.keys() and "web_fetch" not in offer.tools
    standard = gateway.offer_to_new_session(live, agentPreset="standard").tools
    assert {"web_fetch", "mcp__tickets__search"} <= standard.keys() and "mcp__wiki__read" not in standard
    holders = files_with_a_secret(site.home)
    assert holders and site.patch not in holders and not [path for path in holders if path.stat().st_mode & 0o077]

    live.apply(live.tasks(ABSENT))
    assert live.apply(live.tasks(ABSENT))["changed"] == 0
    offer = gateway.offer_to_new_session(live)
    assert offer.body["model"].startswith("deepseek") and "web_fetch" in offer.tools
    assert not [name for name in offer.tools if name.startswith("mcp__")]
    assert "You review code." not in offer.text and "Reads a diff closely." not in offer.text
    assert files_with_a_secret(site.home) == []
    assert live.status()["pid"] == pid


@pytest.mark.slow
def test_new_secrets_reach_a_running_harness(live, gateway):
    site = live.site
    tasks = team_tasks(site, gateway)
    pid = live.start(tasks).status()["pid"]
    site.env |= {name: f"{value}-2" for name, value in SECRETS.items()}
    live.apply(live.tasks(tasks))
    offer = gateway.offer_to_new_session(live)
    assert offer.headers["authorization"].endswith("-2")
    assert json.loads(offer.tools["mcp__tickets__search"])["token"].endswith("-2")
    assert json.loads(offer.tools["mcp__wiki__read"])["authorization"].endswith("-2")
    assert live.status()["pid"] == pid


@pytest.mark.slow
def test_a_secret_header_of_a_provider_reaches_the_gateway_and_not_the_patch_file(live, gateway):
    live.start().apply(live.tasks(team_tasks(live.site, gateway, secret_header=True)))
    assert gateway.offer_to_new_session(live).headers["x-auth-token"] == SECRETS["WIKI_TOKEN"]
    assert SECRETS["WIKI_TOKEN"] not in live.site.patch.read_text()


@pytest.mark.slow
def test_a_secret_in_a_server_s_address_reaches_the_server_and_not_the_patch_file(live, gateway):
    live.env["DEEPSEEK_BASE_URL"] = gateway.url
    live.start(f"- dsh_mcp_server: {{name: wiki, url: '{gateway.url}/mcp?token={SECRETS['WIKI_TOKEN']}'}}\n")
    assert SECRETS["WIKI_TOKEN"] in gateway.offer_to_new_session(live).tools["mcp__wiki__read"]
    assert SECRETS["WIKI_TOKEN"] not in live.site.patch.read_text()


@pytest.mark.slow
def test_the_older_harness_takes_all_but_presets(live, gateway):
    site = live.site
    site.version = OLDER
    tasks = team_tasks(site, gateway)
    assert "does not keep presets in rows" in site.refused(live.runtime() + tasks)
    live.start(tasks[: tasks.index("- dsh_mcp_server")] + tasks[tasks.rindex("- dsh_mcp_server") :])
    offer = gateway.offer_to_new_session(live)
    assert offer.body["model"] == "team-large" and "Reads a diff closely." in offer.text
    assert SECRETS["TICKETS_TOKEN"] in offer.tools["mcp__tickets__search"]


@pytest.mark.slow
def test_the_page_is_given_a_preset_s_config(live):
    live.start("- dsh_preset: {name: reviewer, based_on: standard, config: {name: Strict reader}}\n")
    assert "Strict reader" in json.dumps(live.api.call("agentPresets/list"))


@pytest.mark.slow
def test_a_server_s_config_decides_whether_it_may_be_down(live):
    server = "- dsh_mcp_server: {{name: wiki, url: 'http://127.0.0.1:9', config: {{failOnStartupError: {}}}}}".format
    live.start()
    assert live.apply(server("true"), rc=None)["failed"]
    assert live.apply(server("false"))["changed"]
    assert any("wiki" in name for name in live.api.rows())
