"""A playbook wins over `settings.yaml`, which 0.1 reads and later releases import at boot."""

import pytest
import yaml
from support import OLDER, model
from support.findings import found, write_profile

SETTINGS = (
    "# mine\nagent-default-model:\n  provider: deepseek-official\n  model: from-settings\nlocale:\n  preference: en\n"
)


@pytest.mark.slow
def test_the_model_is_sent_the_playbook_s_choice(live, version, monkeypatch):
    asked_for, request = set(), model.Request

    def noted(session, body, *rest):
        asked_for.add(body["model"])
        return request(session, body, *rest)

    monkeypatch.setattr(model, "Request", noted)
    live.site.version = version
    live.site.write(live.site.home / "settings.yaml", SETTINGS).chmod(0o600)
    tasks = live.tasks("- dsh_row: {id: agent-default-model, config: {model: deepseek-flash}}")
    live.apply(tasks)
    live.log_in()
    live.goal("goal")
    assert asked_for == {"deepseek-flash"}
    assert live.apply(tasks)["changed"] == 0


@pytest.mark.parametrize(
    ("task", "before", "after"),
    [
        (
            "{id: agent-default-model, config: {model: m}}",
            {"model": "x", "provider": "deepseek-official"},
            {"provider": "deepseek-official"},
        ),
        ("{id: agent-default-model, config: {model: m}}", {"model": "m"}, {"model": "m"}),
        ("{id: agent-default-model, unset: reasoningEffort}", {"reasoningEffort": "max"}, None),
        ("{id: agent-default-model, disabled: false}", {"model": "x"}, {"model": "x"}),
        (
            "{id: llm-pi-ai, config: {providers: {a: {baseURL: u}}}}",
            {"providers": {"a": {"baseURL": "x"}, "b": {}}},
            {"providers": {"b": {}}},
        ),
        ("{id: llm-pi-ai, config: {providers: {}}, merge: false}", {"providers": {"a": {}}}, None),
    ],
)
def test_only_what_would_override_the_task_leaves_the_file(site, task, before, after):
    write_profile(site)
    section = yaml.safe_load(task)["id"]
    path = site.write(site.home / "settings.yaml", "# mine\nother: {a: 1}\n" + yaml.safe_dump({section: before}))
    site.apply(f"- dsh_row: {task}")
    assert yaml.safe_load(path.read_text()).get(section) == after
    assert path.read_text().startswith("# mine\nother: {a: 1}\n")


def test_a_section_with_another_name_than_its_row_and_a_rollback(site):
    write_profile(site)
    path = site.write(site.home / "settings.yaml", "shell:\r\n  timeoutMs: 5\r\n")
    site.converge("- dsh_row: {id: bash-sandbox, config: {timeoutMs: 9}}")
    assert yaml.safe_load(path.read_text()) == {}
    site.run("rollback")
    assert path.read_bytes() == b"shell:\r\n  timeoutMs: 5\r\n"


def test_old_layouts_are_warnings_only_on_a_release_that_does_not_read_them(site):
    write_profile(site)
    site.write(site.home / "settings.yaml", "agent-presets: {default: poet}\nagent-loop: {}\n")
    site.write(site.home / ".agent-presets/poet/agent.cordis.yml", "[]\n")
    assert found(site.home, site.harnesses[OLDER]) == []
    assert found(site.home, site.dsh_bin) == [("old-layout", "warning", line) for line in (1, 1, 2)]
    assert "has no preset 'poet'" in site.apply("- dsh_row: {id: timer, disabled: true}").output


def test_a_provider_that_is_only_in_the_settings_counts(site):
    write_profile(site, "- {id: agent-default-model, config: {provider: office, model: big}}")
    site.write(site.home / "settings.yaml", "llm-pi-ai: {providers: {office: {models: [{id: big}]}}}\n")
    assert found(site.home, site.dsh_bin) == [("old-layout", "warning", 1)]
