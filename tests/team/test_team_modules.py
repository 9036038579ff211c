"""What the modules for providers, servers, skills and presets write, and what they leave alone."""

import pytest
from support.team_tasks import skill

from dshplay.harness.composition import walk_entries
from dshplay.harness.syntax.document import parse

GATEWAY = "- dsh_provider: {name: gateway, api: openai-completions, base_url: 'http://127.0.0.1:9', models: [a, b]}\n"
BY_HAND = """
# Ours.
- id: llm-pi-ai
  config:
    providers:
      gateway: {displayName: Blue, baseURL: 'http://127.0.0.1:8'}
      other: {api: openai-completions, baseURL: 'http://127.0.0.1:9', models: [{id: o}]}
- insert:
    - id: my-wiki
      name: '@deepseek-ai/dsh-mcp-client'
      config: {serverName: wiki, transport: stdio, command: sh, env: {A: b}, toolCallTimeoutMs: 5}
    - id: stray
      name: '@deepseek-ai/dsh-mcp-client'
      config: {serverName: stray, transport: stdio, command: sh}
    - {id: mine, name: '@deepseek-ai/dsh-agent-preset', config: {id: mine, plugins: []}}
"""


def configs(site, path=None):
    patches = parse("patch", (path or site.patch).read_bytes()).value
    return {row["id"]: row.get("config") for patch in patches for row in patch.get("insert", [patch])}


def rows_of(site, preset):
    return {row["id"]: row for row in walk_entries(configs(site)[f"preset-{preset}"]["plugins"])}


def test_what_a_person_added_stays(site):
    site.with_patch(BY_HAND)
    site.converge(
        GATEWAY + "- dsh_mcp_server: {name: wiki, url: 'http://127.0.0.1:9', config: {failOnStartupError: false}}"
    )
    rows = configs(site)
    assert rows.keys() == {"llm-pi-ai", "my-wiki", "stray", "mine"} and site.patch.read_text().startswith("# Ours.")
    providers = rows["llm-pi-ai"]["providers"]
    assert providers.keys() == {"gateway", "other"} and providers["gateway"]["displayName"] == "Blue"
    assert providers["gateway"]["baseURL"].endswith(":9")
    assert rows["my-wiki"] == {
        "serverName": "wiki",
        "transport": "streamable-http",
        "url": "http://127.0.0.1:9",
        "toolCallTimeoutMs": 5,
        "failOnStartupError": False,
    }


@pytest.mark.parametrize("first", [True, False])
def test_exclusive_retires_what_no_task_declares(site, first):
    site.with_patch(BY_HAND)
    skill(site, "review")
    skill(site, "old", site.home / "skills/old")
    tasks = GATEWAY + (
        "- dsh_mcp_server: {name: wiki, command: sh}\n"
        "- dsh_preset: {name: reviewer, based_on: minimal, default: true}\n"
        "- dsh_mcp_server: {name: notes, command: sh, preset: reviewer}\n"
        "- dsh_skill: {name: review, src: files/skills/review}\n"
    )
    site.apply(tasks + "- dsh_mcp_server: {name: gone, command: sh, env: {A_TOKEN: t-9d8c7b6a}, preset: reviewer}")
    exclusive = "- dsh_profile: {exclusive: true}\n"
    site.converge(exclusive + tasks if first else tasks + exclusive)
    rows = configs(site)
    assert rows.keys() == {"llm-pi-ai", "my-wiki", "preset-reviewer", "agent-preset-registry"}
    assert rows["llm-pi-ai"]["providers"].keys() == {"gateway"}
    assert [row for row in rows_of(site, "reviewer") if row.startswith("mcp")] == ["mcp-notes"]
    assert [path.name for path in (site.home / "skills").iterdir()] == ["review"]
    assert not list(site.home.glob("secrets/*/*"))


def test_exclusive_leaves_skills_and_providers_to_a_play_that_manages_them_otherwise(site):
    site.with_patch(BY_HAND)
    kept = skill(site, "old", site.home / "skills/old")
    site.apply("- dsh_profile: {exclusive: true}\n- dsh_row: {id: llm-pi-ai, config: {providers: {}}}\n" + GATEWAY)
    assert kept.exists() and configs(site)["llm-pi-ai"]["providers"].keys() == {"gateway", "other"}


def test_a_row_that_the_home_s_patch_file_sets_is_changed_there(site):
    site.with_patch("[]")
    home_patch = site.write(site.home / "cordis.patch.yml", BY_HAND)
    site.apply(GATEWAY + "- dsh_mcp_server: {name: stray, state: absent}")
    rows = configs(site, home_patch)
    assert "stray" not in rows and rows["llm-pi-ai"]["providers"]["gateway"]["models"] == [{"id": "a"}, {"id": "b"}]


def test_an_effort_stays_with_its_model(site):
    site.apply(GATEWAY + "- dsh_model: {provider: gateway, model: a, reasoning_effort: low}")
    assert site.apply("- dsh_model: {provider: gateway, model: a}").host["changed"] == 0
    site.apply("- dsh_model: {provider: gateway, model: b}")
    assert configs(site)["agent-default-model"] == {"provider": "gateway", "model": "b"}


def test_a_preset_follows_its_task_and_its_base_and_keeps_a_person_s_changes(site):
    derived = "- dsh_preset: {name: strict, based_on: reviewer, without: [tool-bash], config: {name: Strict}}\n"
    site.converge(derived + "- dsh_preset: {name: reviewer, based_on: standard, persona: One., without: [tool-web]}")
    strict = rows_of(site, "strict")
    assert strict["persona"]["config"]["prefix"] == "One." and not {"tool-web", "tool-bash"} & strict.keys()
    assert configs(site)["preset-strict"]["name"] == "Strict"
    by_hand = "- dsh_row: {{id: {}, preset: strict, config: {}}}\n".format
    site.apply(by_hand("tool-todo", "{allowParallelInProgress: false}"))
    site.apply(derived + "- dsh_preset: {name: reviewer, based_on: standard, without: [tool-workflow]}")
    strict = rows_of(site, "strict")
    assert "tool-web" in strict and not {"tool-workflow", "tool-bash"} & strict.keys()
    assert strict["persona"]["config"]["prefix"].startswith("You are a coding agent")
    assert strict["tool-todo"]["config"] == {"allowParallelInProgress": False}


def test_a_shipped_preset_is_changed_and_restored(site):
    site.converge("- dsh_preset: {name: standard, without: [tool-web]}\n- dsh_preset: {name: minimal, default: true}")
    assert "tool-web" not in rows_of(site, "standard") and "preset-minimal" not in configs(site)
    assert configs(site)["agent-preset-registry"]["selectedDefault"] == "minimal"
    site.apply("- dsh_preset: {name: standard, state: absent}\n- dsh_preset: {name: minimal, default: false}")
    assert configs(site) == {"agent-preset-registry": {"default": "standard"}}


def test_a_skill_s_directory_is_mirrored(site):
    source, task = skill(site, "review"), "- dsh_skill: {name: review, src: files/skills/review}"
    site.write(source / "scripts/run.sh", "echo").chmod(0o755)
    site.write(source / "old/notes.md", "old")
    site.converge(task)
    installed = site.home / "skills/review"
    assert (installed / "scripts/run.sh").stat().st_mode & 0o100
    (source / "old/notes.md").unlink()
    elsewhere = site.write("elsewhere.md", "mine")
    (installed / "SKILL.md").unlink()
    (installed / "SKILL.md").symlink_to(elsewhere)
    site.apply(task)
    assert sorted(path.name for path in installed.rglob("*")) == ["SKILL.md", "run.sh", "scripts"]
    assert elsewhere.read_text() == "mine" and "name: review" in (installed / "SKILL.md").read_text()


def test_a_skill_saved_on_windows_as_one_file_works(site):
    site.write("tag.md", b"\xef\xbb\xbf---\r\nname: tag\r\ndescription: Tags.\r\n---\r\nTag it.\r\n")
    site.apply("- dsh_skill: {name: tag, src: tag.md}")
    assert (site.home / "skills/tag/SKILL.md").read_bytes().startswith(b"---\r\n")


def test_bad_arguments_are_all_reported_before_anything_runs(site):
    skill(site, "review")
    site.write("bare/SKILL.md", "---\nname: bare\n---\n")
    said = {
        "dsh_provider: {name: My Gateway}": "cannot be a provider's name",
        "dsh_provider: {name: a, base_url: llm.example}": "no http(s) address",
        "dsh_provider: {name: a, models: [{name: x}]}": "a model has no id",
        "dsh_model: {model: x}": "'provider' is required",
        "dsh_mcp_server: {name: a}": "one of `command` and `url`",
        "dsh_mcp_server: {name: a, command: sh, headers: {A: b}}": "`headers` does not apply",
        "dsh_skill: {name: other, src: files/skills/review}": "calls this skill 'review'",
        "dsh_skill: {name: bare, src: bare}": "bare/SKILL.md:2: agents never see the skill bare: it has no `description`",
        "dsh_skill: {name: ../up, state: absent}": "cannot be a skill's name",
        "dsh_skill: {name: skills, src: files/skills}": "has no SKILL.md",
        "dsh_preset: {name: a, plugins: [{name: x}]}": "a row has no `id`",
    }
    output = site.refused("".join(f"- {task}\n" for task in said), rc=2)
    assert [text for text in said.values() if text not in output] == []


@pytest.mark.parametrize(
    ("tasks", "said"),
    [
        ("- dsh_preset: {name: a, based_on: standrad}", "'standard'"),
        ("- dsh_preset: {name: a, based_on: standard, without: [tool-wbe]}", "'tool-web'"),
        ("- dsh_preset: {name: a, persona: Hello.}", "would have no tools"),
        ("- dsh_preset: {name: a, based_on: b}\n- dsh_preset: {name: b, based_on: a}", "based on each other"),
        ("- dsh_mcp_server: {name: a, command: sh, preset: nowhere}", "no preset 'nowhere'"),
        ("- dsh_mcp_server: {name: a, command: sh, args: [--token, tk-8b1d47e2a9c4]}", "on a command line"),
    ],
)
def test_a_task_that_cannot_work_changes_nothing(site, tasks, said):
    assert said in site.refused(tasks)


def test_a_masked_word_does_not_turn_a_server_s_paths_into_secrets(site):
    tasks = """
        - dsh_env: {name: DEPLOY_USER, value: deployer}
        - dsh_mcp_server: {name: a, command: sh, args: [/home/deployer/a.sh], env: {WHO: deployer}}
    """
    site.apply(tasks)
    config = configs(site)["mcp-a"]
    assert config["args"] == ["/home/deployer/a.sh"] and config["env"]["WHO"] != "deployer"


def test_absent_also_takes_away_what_the_page_of_0_1_has_set(site):
    site.with_patch("[]")
    providers = "llm-pi-ai: {providers: {gateway: {displayName: A}, other: {displayName: B}}}\n"
    settings = site.write(
        site.home / "settings.yaml", providers + "agent-default-model: {provider: gateway, model: a}\n"
    )
    site.converge("- dsh_provider: {name: gateway, state: absent}\n- dsh_model: {state: absent}")
    assert parse("settings", settings.read_bytes()).value == {
        "llm-pi-ai": {"providers": {"other": {"displayName": "B"}}}
    }
