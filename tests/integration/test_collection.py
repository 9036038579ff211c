"""The action `dshplay.dsh.apply`, under real ansible-core and over a real sshd."""

import re
import sys

import pytest
from support import free_port, snapshot
from support.estate import Estate
from support.sshd import Sshd

pytestmark = pytest.mark.slow
SECRETS = {name: f"plain-words-of-the-{name}" for name in ("file", "inline", "named", "environment")}


@pytest.fixture
def estate(site, collection):
    sshd = Sshd(site.root / "sshd", {name: site.env[name] for name in ("HOME", "PATH", "DSHPLAY_STORE")})
    box = {"ansible_python_interpreter": sys.executable, "dsh_bin": str(site.dsh_bin), "team": "blue", "words": 7}
    made = Estate(site, collection, {"box": box}, sshd.config)
    made.sshd = sshd
    yield made
    sshd.close()


def test_check_mode_foretells_a_change_and_a_second_run_makes_none(site, estate):
    tasks = """
        - dshplay.dsh.apply:
            tasks:
              - dsh_row: {id: session-title, config: {fallbackMaxWords: "{{ words }}"}}
              - copy: {content: "{{ team }}", dest: ~/note}
                notify: again
            handlers:
              - {name: again, copy: {content: !unsafe "{{ 1 + 1 }}\\u2028\\x7f\U0001f600", dest: ~/handled}}
    """
    foretold = estate.results(tasks, "--check", "--diff")["box"]
    assert foretold["changed"] and "fallbackMaxWords: 7" in estate.output and "+blue" in estate.output
    assert not site.home.exists() and not (site.user / "note").exists()
    assert [estate.results(tasks)["box"]["changed"] for _ in range(2)] == [True, False]
    assert site.rows()["session-title"]["config"]["fallbackMaxWords"] == 7
    assert (site.user / "handled").read_bytes().decode() == "{{ 1 + 1 }}\u2028\x7f\U0001f600"


def test_a_role_s_file_of_tasks_has_ansible_s_variables_and_its_own_results(site, estate):
    site.write(
        "roles/team/defaults/main.yml",
        "greeting: \"{{ 'a.b' | splitext | first }} {{ team }}\"\nunused: '{{ nothing }}'",
    )
    site.write(
        "roles/team/templates/note.j2",
        "{{ greeting }} {{ item }} {{ hostvars.box.team }} {{ unused | d('-') }} {{ ansible_system }}",
    )
    site.write("roles/team/files/late.txt", "asked for")
    site.write("roles/team/tasks/main.yml", "- dshplay.dsh.apply: {file: agents.yml}\n  environment: {WORD: late}")
    tasks = """
        - template: {src: note.j2, dest: "~/{{ item }}"}
          loop: [one]
        - command: printenv WORD
          register: word
        - copy: {src: "{{ word.stdout }}.txt", dest: "~/{{ word.stdout }}"}
        - command: touch here
          delegate_to: localhost
    """
    site.write("roles/team/tasks/agents.yml", "\ufeff" + tasks.replace("\n        ", "\r\n"))
    estate.play("- include_role: {name: team}")
    assert (site.user / "one").read_text() == "a blue one blue - Linux"
    assert (site.user / "late").read_text() == "asked for" and (site.project / "here").exists()


def test_failures_are_reported_truly(site, estate):
    site.write("bad.yml", "- debug: {}\n- dsh_rowe: {}\n")
    tasks = """
        - dshplay.dsh.apply: "{{ item }}"
          loop:
            - tasks: [{copy: {content: a, dest: ~/a}}, {fail: {msg: on purpose}}]
            - tasks: [{copy: {content: a, dest: ~/a}}, {command: "true"}, {fail: {}}]
            - tasks: [{debug: {}}, {copy: {contents: a, dest: ~/a}}]
            - file: bad.yml
            - tasks: [{command: "true", delegate_to: other}]
            - tasks: [{block: [{fail: {}}], rescue: [{debug: {}}]}, {fail: {}, ignore_errors: true}]
    """
    before = snapshot(site.user / ".dsh")
    results = estate.results(tasks, rc=2)["box"]["results"]
    shown = re.findall(r"(?m)^(\w+): \[box\] (?:=> )?\(item=", estate.output)  # a callback's result has no `failed`
    assert shown == [*["failed"] * 5, "ok"]
    assert [(each["outcome"], each["changed"], each["rolled_back"]) for each in results] == [
        ("rolled back", False, True),
        ("rolled back", True, True),
        *[("failed", False, False)] * 3,
        ("ok", False, False),
    ]
    words = ["on purpose", "rolled back", "item 2 of `tasks`", "bad.yml:2:3", "only localhost", ""]
    assert all(word in each["msg"] for word, each in zip(words, results, strict=True))
    assert not (site.user / "a").exists() and snapshot(site.user / ".dsh") == before


def test_a_host_that_cannot_be_reached_or_has_no_python_says_so(site, estate):
    hosts = {"gone": {"ansible_port": free_port()}, "bare": {"ansible_python_interpreter": "/no/python"}}
    results = Estate(site, estate.env["ANSIBLE_COLLECTIONS_PATH"], hosts, estate.sshd.config).results(
        "- dshplay.dsh.apply: {tasks: [debug: {}]}", rc=4
    )
    assert results["gone"]["unreachable"] and "Python 3.10 or later as /no/python" in results["bare"]["msg"]


def test_secrets_reach_neither_the_most_verbose_output_nor_a_file_that_others_can_read(site, estate):
    estate.env["ANSIBLE_VAULT_PASSWORD_FILE"] = str(site.write("password", "any"))
    estate.env["ANSIBLE_KEEP_REMOTE_FILES"] = "1"
    estate.run("ansible-vault", "encrypt", site.write("group_vars/all.yml", f"in_file: {SECRETS['file']}"))
    inline = estate.run("ansible-vault", "encrypt_string", "--name", "in_line", SECRETS["inline"]).stdout
    derived = "all: 'a {{ in_file }} b {{ in_line }} c {{ db.password }}'"
    site.write("host_vars/box.yml", f"{inline}\ndb: {{password: {SECRETS['named']}}}\n{derived}")
    site.write(
        "own.yml",
        "- copy: {content: '{{ all }}', dest: ~/second}\n- command: cat second\n  register: read\n- debug: {var: read}",
    )
    site.env["GIVEN"] = estate.env["GIVEN"] = SECRETS["environment"]
    tasks = """
        - dshplay.dsh.apply:
            tasks:
              - copy: {content: "{{ all }}", dest: ~/first}
              - dsh_credential: {name: DEEPSEEK_API_KEY, value: "{{ lookup('env', 'GIVEN') }}"}
        - dshplay.dsh.apply: {file: own.yml}
          environment: {API_TOKEN: "{{ db.password }}"}
        - dshplay.dsh.apply:
            tasks: [{copy: {content: unlogged-text, dest: ~/third}}, {fail: {msg: unlogged-text}}]
          no_log: true
    """
    output = estate.play(tasks, "--diff", "-vvvv", rc=2)
    assert "first" in output and [text for text in (*SECRETS.values(), "unlogged-text") if text in output] == []
    assert SECRETS["inline"] in (site.user / "second").read_text()
    holders = [path for path in site.user.rglob("*") if path.is_file() and b"plain-words-of" in path.read_bytes()]
    assert {"first", "second"} < {path.name for path in holders}
    assert [path for path in holders if path.stat().st_mode & 0o077 or ".ansible" in path.parts] == []


def test_ansible_doc_shows_the_action(estate):
    assert "rolled_back" in estate.run("ansible-doc", "dshplay.dsh.apply").stdout
