"""`capture --out` takes a whole home, and the project makes an equal one."""

import json
import shutil

import pytest
from support import OLDER, snapshot
from support.team_tasks import SECRETS, skill, team_tasks

OLD_PRESET = """
- {id: persona, name: '@deepseek-ai/dsh-persona', config: {prefix: You review code.}}
- {id: skill-filesystem, name: '@deepseek-ai/dsh-skill-filesystem'}
- {id: tool-skill, name: '@deepseek-ai/dsh-tool-skill'}
- {id: retired, name: '@deepseek-ai/dsh-workflow-worker-thread'}
"""
OLD_SETTINGS = """
llm-pi-ai:
  providers:
    gateway: {{api: openai-completions, baseURL: '{url}/v1', apiKeyEnv: GATEWAY_KEY, models: [{{id: team-large}}]}}
agent-default-model: {{provider: gateway, model: team-large}}
agent-presets: {{default: reviewer}}
long-gone: {{a: 1}}
"""
# What the captured playbook asks for.
EXPORTED = {"GATEWAY_API_KEY": SECRETS["GATEWAY_KEY"], "DEEPSEEK_API_KEY": "any-key"}


def capture(site):
    run = site.run("capture", "--out", "out")
    playbook = (site.project / "out/site.yml").read_text()
    project = b"".join(content or b"" for _, content in snapshot(site.project / "out").values())
    assert not [each for each in SECRETS.values() if each.encode() in project or each in run.output]
    for name in playbook.splitlines()[0].rpartition(": ")[2].split(", ") if playbook.startswith("# Export") else ():
        site.env.setdefault(name, EXPORTED.get(name, SECRETS["WIKI_TOKEN"]))
    return playbook, run.stderr


def essentials(offer):
    told = [text in offer.text for text in ("You review code.", "Reads a diff closely.", "Write short commits.")]
    return offer.body["model"], offer.headers["authorization"], offer.headers.get("x-auth-token"), offer.tools, told


@pytest.mark.slow
def test_a_team_s_home_is_captured_with_the_team_s_modules_and_offers_the_same(live, gateway):
    site = live.site
    site.write(site.home / "AGENTS.md", "Write short commits.\n")
    live.start(team_tasks(site, gateway, secret_header=True))
    before = essentials(gateway.offer_to_new_session(live))
    playbook, left_out = capture(site)
    modules = ("dsh_provider", "dsh_model", "dsh_mcp_server", "dsh_skill", "dsh_preset", "based_on: standard")
    assert [name for name in modules if name not in playbook] == [] and "sessions" in left_out
    assert site.run("apply", "out/site.yml", "--json").host["changed"] == 0
    live.apply("- dsh_service: {state: absent}")
    shutil.rmtree(site.home)
    site.run("apply", "out/site.yml")
    assert essentials(gateway.offer_to_new_session(live.log_in())) == before and all(before[-1])
    assert not [each for each in SECRETS.values() if each in site.patch.read_text()]


@pytest.mark.slow
def test_a_home_as_0_1_left_it_is_captured_as_rows(live, gateway):
    site = live.site
    site.env |= SECRETS
    site.apply(live.runtime() + f"- dsh_credential: {{name: GATEWAY_KEY, value: {SECRETS['GATEWAY_KEY']}}}")
    site.write(site.home / "settings.yaml", OLD_SETTINGS.format(url=gateway.url))
    site.write(site.home / ".agent-presets/reviewer/agent.cordis.yml", OLD_PRESET)
    site.write(site.home / ".agent-presets/reviewer/preset.yml", "name: Reviewer\n")
    site.write(site.home / "skills/review.md", "---\nname: review\ndescription: Reads a diff closely.\n---\nGo.\n")
    before = snapshot(site.home)
    _, left_out = capture(site)
    assert "'long-gone' of settings.yaml" in left_out and "the row retired of the preset reviewer" in left_out
    assert snapshot(site.home) == before
    shutil.rmtree(site.home)
    site.run("apply", "out/site.yml")
    model, key, _, tools, told = essentials(gateway.offer_to_new_session(live.start()))
    assert (model, key, told[:2]) == ("team-large", f"Bearer {SECRETS['GATEWAY_KEY']}", [True, True])
    assert "skill" in tools and "bash" not in tools


@pytest.mark.slow
def test_every_profile_is_captured_with_the_files_that_it_needs(site):
    site.bundle("demo")
    site.write("notes.mjs", "export function apply() {}")
    site.apply(f"- dsh_runtime: {{version: {site.version}}}\n- dsh_row: {{id: notes, plugin: notes.mjs}}")
    tasks = "- dsh_profile: {template: headless}\n- dsh_bundle: {name: demo, source: demo}\n"
    site.apply(tasks + "- dsh_row: {id: demo, disabled: true, layer: home}", play="vars: {dsh_profile: batch}")
    site.write(skill(site, "deploy", site.home / "skills/deploy") / "run.sh", "TOKEN=ghp_0a1b2c3d4e5f6g7h8i9j0k")
    before = [site.dump(profile) for profile in ("web", "batch")]
    playbook, left_out = capture(site)
    assert "run.sh holds a secret" in left_out and "ghp_" not in playbook and "does nothing" not in playbook
    assert "dsh_profile: web" not in site.run("capture", "--profile", "batch").stdout
    assert "would overwrite" in site.run("capture", "--out", "out", rc=2).stderr
    shutil.rmtree(site.home)
    site.run("apply", "out/site.yml")
    assert [site.dump(profile) for profile in ("web", "batch")] == before


@pytest.mark.slow
def test_a_clone_without_node_modules_keeps_its_patches_of_a_bundle_s_rows(site):
    site.bundle("demo", config={"a": 1, "b": 2})
    site.apply(f"- dsh_runtime: {{version: {site.version}}}\n- dsh_bundle: {{name: demo, source: demo}}")
    site.with_patch("- {id: demo, disabled: true, config: {a: 3}}")
    before = site.rows()["demo"]
    shutil.rmtree(site.profile / "node_modules")
    playbook, _ = capture(site)
    assert "dsh_accept" not in playbook
    shutil.rmtree(site.home)
    site.run("apply", "out/site.yml")
    assert site.rows()["demo"] == before and before["disabled"]


def test_a_server_that_takes_dsh_row_keeps_its_private_file(site):
    site.with_patch("- insert: [{id: ours, name: '@deepseek-ai/dsh-mcp-client', config: {serverName: wiki}}]")
    server = f"name: wiki, url: 'http://127.0.0.1:9', headers: {{Authorization: Bearer {SECRETS['WIKI_TOKEN']}}}"
    site.apply(f"- dsh_runtime: {{version: {site.version}}}\n- dsh_mcp_server: {{{server}}}")
    site.write(site.home / "profiles/broken/package.json", "{")
    before = site.rows()["ours"], snapshot(site.home / "secrets")
    assert "the profile broken is left out" in capture(site)[1]
    shutil.rmtree(site.home)
    site.run("apply", "out/site.yml")
    assert (site.rows()["ours"], snapshot(site.home / "secrets")) == before


def test_a_home_that_still_runs_0_1_keeps_its_layout(site):
    site.env |= SECRETS
    site.apply(f"- dsh_runtime: {{version: {OLDER}}}")
    settings = {"web-search-deepseek": {"apiKey": SECRETS["WIKI_TOKEN"], "maxUses": 3}}
    site.write(site.home / "settings.yaml", json.dumps(settings))
    preset = site.write(site.home / ".agent-presets/reviewer/agent.cordis.yml", OLD_PRESET)
    capture(site)
    shutil.rmtree(site.home)
    site.run("apply", "out/site.yml")
    assert json.loads((site.home / "settings.yaml").read_text()) == settings and "You review" in preset.read_text()
