"""What roles, blocks and late values must keep of dshplay's own promises. tests/differential has their meaning."""

import pytest

from dshplay.errors import Position, Problem
from dshplay.language import limits
from dshplay.language.expressions import Scope
from dshplay.language.values import Expr

HOMES = """
    - include_role: {name: harness}
      vars: {dsh_home: "{{ playbook_dir }}/{{ item }}"}
      loop: [ann, bob]
"""


def test_each_person_gets_a_home_and_a_failed_play_undoes_them_all(site):
    site.write("roles/harness/tasks/main.yml", "- dsh_env: {name: WHO, value: '{{ item }}'}")
    site.apply(HOMES + "    - fail:", rc=1)
    assert not list(site.project.glob("*/.env"))
    assert site.apply(HOMES).host["changed"] == 2
    assert all(name in (site.project / name / ".env").read_text() for name in ("ann", "bob"))
    assert site.apply(HOMES).host["changed"] == 0


def test_a_play_that_fails_after_a_rescue_and_a_late_include_is_undone(site):
    site.write("late.yml", "- copy: {content: c, dest: c}\n- command: 'false'")
    tasks = """
        - {block: [{copy: {content: a, dest: a}}, {fail: }], rescue: [{copy: {content: b, dest: b}}]}
        - {command: echo late, register: which}
        - include_tasks: "{{ which.stdout }}.yml"
    """
    assert site.apply(tasks, rc=1).host["rolled_back"]
    assert not list(site.project.glob("[abc]"))


def test_a_commit_that_is_refused_is_undone_and_rescued(site):
    site.with_patch("[]\n")
    tasks = f"""
        - block: [{{copy: {{content: "- [", dest: {site.patch}}}}}]
          rescue: [{{copy: {{content: b, dest: b}}}}]
    """
    assert site.apply(tasks).host["rescued"] == 1
    assert site.patch.read_text() == "[]\n" and (site.project / "b").exists()


def test_an_unquoted_off_is_false_when_tested_and_text_in_a_row(site):
    task = "- {dsh_row: {id: system-prompt, config: {personaPrefix: '{{ word }}'}}, when: not word}"
    site.apply(task, play="vars: {word: off}")
    assert site.rows()["system-prompt"]["config"]["personaPrefix"] == "off"


def test_a_secret_stays_one_through_roles_facts_includes_and_other_hosts(site):
    site.write("group_vars/all.yml", "api_key: pl4nt3d-inventory")
    site.write("roles/r/defaults/main.yml", "token: pl4nt3d-default")
    site.write("late.yml", "- copy: {content: '{{ made | upper }}', dest: late}\n- debug: {msg: '{{ made | upper }}'}")
    site.write(
        "roles/r/tasks/main.yml",
        """
        - set_fact: {made: "{{ token | reverse }}", which: late}
        - include_tasks: "{{ which }}.yml"
        - {shell: 'echo "$A"; exit 1', environment: {A: "{{ hostvars.localhost.api_key }}"}, ignore_errors: true}
        - {shell: 'echo "$A"; exit 1', environment: {A: "{{ made }}"}, delegate_to: localhost, ignore_errors: true}
        - {shell: "echo {{ token }}", ignore_errors: true}
        - lineinfile: {path: line, line: "{{ made }}", create: true}
        """,
    )
    output = site.run("apply", site.playbook("- import_role: {name: r}"), "--diff", "-v").output.lower()
    assert "pl4nt3d" not in output and "d3tn4lp" not in output and "`env` or `stdin`" in output
    assert [(site.project / name).stat().st_mode & 0o077 for name in ("late", "line")] == [0, 0]


def test_every_unsupported_word_is_named_in_one_run(site):
    output = site.refused(
        "- {user: {name: a}, async: 1, poll: 0}\n- community.general.ufw: {}", play="strategy: free", rc=2
    )
    assert output.count("error: ") == 5 and "did you mean" not in output and "remove it" not in output


def test_listing_runs_nothing(site):
    site.write("roles/r/tasks/main.yml", "- {name: greet, command: touch ran, tags: hello}")
    playbook = site.playbook("- debug: {msg: \"{{ lookup('pipe', 'touch ran') }}\"}", "roles: [r]")
    output = site.run("apply", playbook, "--list-tasks", "--list-tags", "--list-hosts").stdout
    assert "r : greet\tTAGS: [hello]" in output and "TASK TAGS: [hello]" in output and "hosts (1)" in output
    site.run("apply", playbook, "--syntax-check")
    assert not (site.project / "ran").exists()


def test_a_pattern_that_backtracks_without_end_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "MAX_MATCH_SECONDS", 0.1)
    with pytest.raises(Problem, match="takes more than"):
        Scope({}, None).render(Expr("{{ ('a' * 60 ~ '!') is match('(a+)+$') }}", Position("play.yml")))


def test_exclusive_keeps_a_later_role_s_row_and_refuses_to_guess_at_an_unknown_role(site):
    site.with_patch("- {id: system-prompt, config: {personaPrefix: mine}}\n")
    site.write("roles/r/tasks/main.yml", "- dsh_row: {id: system-prompt, config: {personaPrefix: mine}}")
    tasks = "- dsh_profile: {exclusive: true}\n- set_fact: {which: r}\n- include_role: {name: %s}"
    assert site.apply(tasks % "r").statuses[0] == "ok"
    assert "not known beforehand" in site.refused(tasks % "'{{ which }}'")


def test_check_mode_skips_what_needs_a_fact_made_of_a_command_s_output(site):
    tasks = """
        - {command: echo late, register: said}
        - set_fact: {which: "{{ said.stdout }}"}
        - debug: {msg: "{{ which }}"}
        - include_tasks: "{{ which }}.yml"
    """
    assert site.apply(tasks, "--check").statuses == ["changed", "skipped", "skipped", "skipped"]


def test_check_mode_skips_an_include_that_a_command_names(site):
    tasks = "- {command: echo late, register: said}\n- include_tasks: '{{ said.stdout }}.yml'"
    assert site.apply(tasks, "--check").statuses == ["changed", "skipped"]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("{% set x = shared %}{{ x.append(1) }}", "unsafe"),
        ("{% set x = [1] %}{% for _ in range(64) %}{{ x.extend(x) }}{% endfor %}", "more than 1,000,000 values"),
        ("{% set x = [] %}{{ x.append(x) }}{{ x }}", "nested more than"),
    ],
)
def test_a_template_changes_only_its_own_lists_and_within_the_limits(source, said):
    with pytest.raises(Problem, match=said):
        Scope({"shared": []}, None).render(Expr(source, Position("play.yml")))


def test_a_random_value_in_a_text_is_drawn_anew_each_time():
    drawn = Expr("n{{ 1000000000000 | random }}", Position("play.yml"))
    assert len({Scope({}, None).render(drawn) for _ in range(3)}) > 1


def test_validate_knows_a_role_s_tasks_from_a_patch_file(site):
    tasks = site.write("roles/r/tasks/main.yml", "- shell: echo a\n- include_tasks: more.yml")
    assert "through the playbook that imports it" in site.run("validate", tasks).output
