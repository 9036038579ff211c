"""`validate` and `render` try a playbook's roles, and the steps that are planned only when a host gets to them."""

import pytest
import yaml

GOOD, BAD = "- dsh_row: {id: timer, disabled: true}", "- dsh_row: {id: tiemr, disabled: true}"


def found(site, *args):
    findings = site.run("validate", "--json", *args, rc=None).json["findings"]
    return [(each["file"].removeprefix(f"{site.project}/"), each["rule"], each["severity"]) for each in findings]


def test_a_repository_s_playbook_is_found_by_the_modules_in_its_roles(site):
    site.write("site.yml", "- {hosts: localhost, roles: [outer]}")
    site.write("roles/outer/meta/main.yml", "dependencies: [{role: inner}]")
    site.write("roles/inner/tasks/main.yml", "- include_tasks: more.yml")
    site.write("roles/inner/tasks/more.yml", "- dsh_rwo: {id: a}")
    site.write("ansible.yml", "- hosts: all\n  roles: [web]")
    site.write("roles/web/tasks/main.yml", "- apt: {name: x}")
    assert found(site) == [("roles/inner/tasks/more.yml", "unknown-module", "error")]


@pytest.mark.parametrize(
    ("tasks", "play"),
    [
        ("- set_fact: {which: late}\n- include_tasks: '{{ which }}.yml'", ""),
        ("- {include_tasks: late.yml, when: ansible_system is string}", ""),
        ("- import_tasks: late.yml", "vars: {dsh_home: '{{ ansible_user_dir }}/other'}"),
        ("- {include_tasks: late.yml, vars: {dsh_home: /nowhere/ann}}", ""),
    ],
    ids=["result", "fact", "home-from-fact", "own-home"],
)
@pytest.mark.slow_but("result")
def test_a_late_step_is_rehearsed(site, tasks, play):
    site.playbook(tasks, play)
    site.write("late.yml", BAD)
    assert found(site, "play.yml") == [("late.yml", "unknown-id", "error")]
    site.write("late.yml", GOOD)
    assert yaml.safe_load(site.run("render", "play.yml").stdout) == [{"id": "timer", "disabled": True}]
    assert not list(site.user.iterdir())


def test_each_person_s_home_is_rendered(site):
    site.write("late.yml", "- dsh_row: {id: system-prompt, config: {personaPrefix: '{{ item }}'}}")
    site.playbook("""
        - include_tasks: {file: late.yml, apply: {become: true, become_user: "{{ item }}"}}
          vars: {dsh_home: ~/own}
          loop: [ann, bob]
    """)
    site.run("render", "play.yml", "--out", "out")
    for name in ("ann", "bob"):
        assert name in (site.project / f"out/localhost/home/{name}/own/profiles/web/cordis.patch.yml").read_text()


@pytest.mark.parametrize(
    "task",
    [
        "include_tasks: '{{ seen.stdout }}.yml'",
        "include_tasks: '{{ ansible_system }}.yml'",
        "{dsh_row: {id: timer, disabled: true}, when: seen.rc == 0}",
    ],
)
def test_what_only_the_host_can_tell_is_unchecked_and_nothing_runs(site, task):
    site.playbook(f"- {{command: touch ran, register: seen, delegate_to: localhost}}\n- {task}")
    assert found(site, "play.yml") == [("play.yml", "unchecked", "warning")]
    assert not (site.project / "ran").exists()
