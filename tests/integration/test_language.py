import os

import pexpect
import pytest
from support import lacking, tool
from support.site import DSHPLAY


def messages(run):
    return [each["msg"] for task in run.host["tasks"] for each in task.get("results", [task]) if "msg" in each]


def test_variables_and_their_precedence(site):
    site.write("vars/localhost.yml", "b: file\nc: file\nd: file\n")
    site.write("more.json", '{"e": [1, 2]}')
    play = "vars: {a: play, b: play, all: '{{ a }} {{ b }} {{ c }} {{ d }}'}\nvars_files: ['vars/{{ inventory_hostname }}.yml']"
    tasks = "- debug: {msg: ['{{ all }}', '{{ e }}', '{{ f }}', '{{ g }}']}\n  vars: {c: task, d: task}"
    run = site.apply(tasks, "-e", "d=extra g='x y'", "-e", "@more.json", "-e", '{"f": true}', play=play)
    assert messages(run) == [["play file task extra", [1, 2], True, "x y"]]


def test_scalars_merge_keys_and_unsafe(site):
    play = (
        "vars:\n  base: &base {a: on, b: 1}\n  both: {<<: *base, b: 2}\n  v: 1.10\n  raw: !unsafe '{{ x }}'\n  m: 0640"
    )
    run = site.apply(
        "- debug: {msg: ['{{ both }}', \"{{ both.a == 'on' }}\", 'v{{ v }}', '{{ raw }}']}\n- copy: {content: '{{ v }}', dest: out, mode: '{{ m }}'}",
        play=play,
    )
    assert messages(run) == [[{"a": True, "b": 2}, True, "v1.10", "{{ x }}"]]
    assert ((site.project / "out").read_text(), (site.project / "out").stat().st_mode & 0o777) == ("1.10", 0o640)


def test_lookups_and_no_second_rendering(site):
    site.env["TEXT"] = "{{ 1 + 1 }}"
    site.write("files/note", "from a file\n")
    run = site.apply("""
        - command: {argv: [echo, "{{ lookup('env', 'TEXT') }}"]}
          register: echoed
        - debug: {msg: "{{ echoed.stdout }} {{ lookup('file', 'note') }} {{ lookup('pipe', 'echo piped') }} {{ lookup('env', 'UNSET', default='d') }} {{ lookup('env', 'UNSET') | default('e') }}"}
    """)
    assert messages(run) == ["{{ 1 + 1 }} from a file piped d e"]


def test_no_value_turns_into_js(site):
    task = "- dsh_row: {id: system-prompt, config: {personaPrefix: '{{ value }}'}}"
    assert "as code" in site.refused(task, "-e", '{"value": {"__jsExpr": "evil()"}}', rc=2)
    site.converge(task, "-e", "value=!!js evil()")
    assert site.rows()["system-prompt"]["config"]["personaPrefix"] == "!!js evil()"


def test_when_loop_register_and_judgements(site):
    run = site.apply("""
        - command: sh -c 'echo a; echo b; exit 3'
          register: listed
          failed_when: listed.rc != 3
          changed_when: "'c' in listed.stdout"
        - debug: {msg: "{{ item }}"}
          loop: "{{ listed.stdout_lines }}"
          when: item != 'a'
        - debug: {msg: "{{ item.key }}"}
          loop: "{{ {'x': 1, 'y': 2} | dict2items }}"
          when: [item.value > 1, listed is not changed]
          register: looped
        - debug: {msg: "{{ missing }}"}
          loop: "{{ missing }}"
          when: missing is defined
        - command: 'false'
          register: tried
          ignore_errors: YES
        - assert: {that: [tried is failed, "looped.results | length == 2"], quiet: true}
    """)
    assert run.statuses == ["ok", "ok", "ok", "skipped", "ignored", "ok"]
    assert messages(run)[:2] == ["b", "y"]


def test_check_mode_says_what_it_cannot_know(site):
    run = site.apply(
        "- command: touch made\n  register: made\n- debug: {var: made.stdout}\n- debug: {msg: x}\n  when: made.changed",
        "--check",
    )
    assert run.statuses == ["changed", "skipped", "ok"] and "check mode" in messages(run)[0]
    assert not (site.project / "made").exists()


def test_handlers_run_once_in_their_own_order(site):
    play = (
        "handlers:\n- {name: first, debug: {msg: one}}\n- {name: second, debug: {msg: two}}\n- {name: unused, debug: }"
    )
    tasks = "- copy: {content: x, dest: a}\n  notify: [second, first]\n- copy: {content: x, dest: b}\n  notify: second"
    assert messages(site.apply(tasks, play=play)) == ["one", "two"]
    assert messages(site.apply(tasks, play=play)) == []


def test_imports_and_tags(site):
    site.write("tasks/outer.yml", "- import_tasks: inner.yml\n  vars: {who: inner}\n")
    site.write("tasks/inner.yml", "- debug: {msg: '{{ who }}'}\n  register: seen\n")
    site.playbook("""
        - {import_tasks: tasks/outer.yml, tags: deep, when: true}
        - {debug: {msg: plain}}
        - {debug: {msg: always}, tags: always}
        - {debug: {msg: rare}, tags: [never, rare]}
    """)
    site.write(
        "site.yml",
        "- import_playbook: play.yml\n- hosts: localhost\n  tasks: [{debug: {msg: 'again {{ seen.msg }}'}}]\n",
    )
    assert messages(site.run("apply", "site.yml", "--json")) == ["inner", "plain", "always", "again inner"]
    assert messages(site.run("apply", "site.yml", "--json", "-t", "deep,rare")) == ["inner", "always", "rare"]
    assert "did you mean 'deep'" in site.run("apply", "site.yml", "-t", "depp", rc=2).stderr


def test_no_log_hides_everything(site):
    output = site.refused(
        "- copy: {content: hidden-text, dest: out}\n  no_log: true\n- command: sh -c 'cat out; exit 1'\n  no_log: true",
        "--diff",
    )
    assert "hidden-text" not in output and "hidden by no_log" in output


@pytest.mark.parametrize(
    ("task", "place", "said"),
    [
        ("- dsh_rwo: {id: a}", "5:7", "did you mean 'dsh_row'"),
        ("- dsh_row: {id: a, disbled: true}", "5:24", "did you mean 'disabled'"),
        ("- dsh_row: {id: a, state: absnt}", "5:31", "did you mean 'absent'"),
        ("- dsh_row: {id: a, disabled: maybe}", "5:34", "true or false"),
        ("- dsh_row: {disabled: true}", "5:7", "'id' is required"),
        ("- dsh_row: {id: a, config: }", "5:", "would replace every key"),
        ("- file: x", "5:13", "must be a mapping"),
        ("- debug: {msg: {{ x }} }", "5:20", "must be quoted"),
        ("- debug: {msg: '{{ inventory_hostnam }}'}", "5:20", "did you mean 'inventory_hostname'"),
        ("- debug: {msg: '{{ ansible_system }} {{ nope }}'}", "5:20", "'nope' is undefined"),
        ("- debug: {msg: '{{ 1 | lenght }}'}", "5:20", "did you mean 'length'"),
        ("- debug: {msg: \"{{ lookup('env', 'UNSET') }}\"}", "5:20", "UNSET is not set"),
        ("- user: {name: a}", "5:7", "does not have Ansible's module 'user'"),
        ("- {debug: , when: inventory_hostname}", "5:23", "add `| bool`"),
        ("- {debug: , with_ini: [a]}", "5:17", "does not have Ansible's 'with_ini'"),
        ("- {debug: , throttle: 1}", "5:17", "does not have Ansible's 'throttle'"),
        ("- {debug: , notify: nobody}", "5:25", "no handler named"),
        ("- {debug: , assert: }", "5:17", "two modules"),
        ("- {debug: {msg: '{{ a }}'}, vars: {a: '{{ a }}'}}", "5:43", "defined by itself"),
        ("- import_tasks: gone.yml", "5:21", "cannot read"),
    ],
)
def test_the_whole_playbook_is_checked_first(site, task, place, said):
    output = site.refused(f"- command: touch ran\n{task}", rc=2)
    assert f"play.yml:{place}" in output and said in output and task in output
    assert not (site.project / "ran").exists()


def test_all_problems_are_reported_at_once(site):
    assert site.refused("- dsh_rwo: {}\n- file: {pth: x}\n- copy: {dest: x}", rc=2).count("error:") == 3


def test_a_module_beside_the_playbook(site):
    site.write(
        "modules/motd.py",
        """
        from dshplay.api import Module, arg

        class Motd(Module):
            "Write the message of the day."
            text: str = arg("What it says.")
            times: int = arg("How often.", default=1)

            def run(self, host):
                host.write(host.path("motd"), self.text.encode() * (6 // self.times))
    """,
    )
    assert "+hihi" in site.converge("- motd: {text: hi, times: '3'}").output
    assert "did you mean 'text'" in site.refused("- motd: {txt: hi}", rc=2)
    assert "motd.py:9:1: the module motd failed: ZeroDivisionError" in site.refused("- motd: {text: hi, times: 0}")


def test_exit_statuses_and_json(site):
    task = "- copy: {content: x, dest: out}"
    host = site.apply(task, "--check", "--fail-on-drift", rc=3).host
    assert {key: host[key] for key in ("ok", "changed", "failed", "unreachable", "rolled_back")} == {
        "ok": 1,
        "changed": 1,
        "failed": 0,
        "unreachable": False,
        "rolled_back": False,
    }
    site.apply(task)
    site.apply(task, "--fail-on-drift")
    assert site.apply("- copy: {content: y, dest: out}\n- command: 'false'", rc=1).host["rolled_back"]
    assert (site.project / "out").read_text() == "x"
    site.run("apply", "gone.yml", rc=2)


def test_colour_and_a_clock_at_a_terminal_and_none_in_a_pipe(site):
    site.playbook("- copy: {content: x, dest: out}\n- command: sleep 1.2")
    shown = pexpect.run(f"{DSHPLAY} apply play.yml --diff", cwd=site.project, env=site.env).decode()
    assert "\x1b[32m+x" in shown and "\x1b[33mchanged: [localhost]" in shown and " s  [localhost] command" in shown
    piped = site.run("apply", "play.yml", "--check").stdout
    assert "\x1b" not in piped and "TASK [copy out]" in piped and "localhost : ok=2    changed=1" in piped


def test_become(site):
    if os.geteuid():
        lacking("root")
    tool("sudo")
    # A system account has no home to keep dshplay's code in, so its interpreter names a store.
    import tempfile

    with tempfile.TemporaryDirectory() as shared:
        os.chmod(shared, 0o777)
        python = site.write(f"{shared}/python", f'#!/bin/sh\nHOME={shared} exec {tool("/usr/bin/python3")} "$@"\n')
        python.chmod(0o755)
        site.write(
            f"{shared}/play.yml",
            f"""
            - hosts: localhost
              become: true
              become_user: nobody
              vars: {{ansible_python_interpreter: {python}}}
              tasks: [{{copy: {{content: "{{{{ ansible_user_id }}}}", dest: play}}}}]
            - hosts: localhost
              vars: {{ansible_python_interpreter: {python}}}
              tasks:
                - {{command: id -un, become: yes, become_user: nobody, register: who}}
                - copy: {{content: "{{{{ who.stdout }}}}", dest: task}}
        """,
        )
        site.run("apply", f"{shared}/play.yml")
        written = [(path.read_text(), path.owner()) for path in (python.with_name("play"), python.with_name("task"))]
    assert written == [("nobody", "nobody"), ("nobody", "root")]
