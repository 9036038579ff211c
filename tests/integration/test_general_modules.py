import os
import stat
import sys

import pytest
import testinfra
from support import lacking


def test_file(site):
    site.write("old/deep/x", "x")
    site.write("tree/sub/x", "x")
    site.write("plain", "x")
    site.converge("""
        - file: {path: ~/a/b, state: directory, mode: 0750}
        - file: {dest: ~/a/b/empty, state: touch, mode: 'u=rw,go='}
        - file: {path: ~/link, src: a/b, state: link}
        - file: {path: plain, src: nowhere, state: link, force: yes}
        - file: {path: old, state: absent}
        - file: {path: tree, state: directory, recurse: true, mode: 'go-rwx'}
        - file: {path: ~/link/empty, state: file}
    """)
    host = testinfra.get_host("local://")
    assert host.file(f"{site.user}/a/b").mode == 0o750
    assert (host.file(f"{site.user}/a/b/empty").mode, host.file(f"{site.user}/a/b/empty").size) == (0o600, 0)
    assert host.file(f"{site.user}/link").linked_to == f"{site.user}/a/b"
    assert os.readlink(site.project / "plain") == "nowhere"
    assert not host.file(f"{site.project}/old").exists
    assert host.file(f"{site.project}/tree/sub/x").mode == 0o600
    assert not site.home.exists()


def test_owner_and_group(site):
    if os.geteuid():
        lacking("root")
    site.converge("- copy: {content: x, dest: out, owner: nobody, group: 1}")
    site.converge("- copy: {content: y, dest: out}")
    made = testinfra.get_host("local://").file(f"{site.project}/out")
    assert (made.user, made.gid) == ("nobody", 1)


@pytest.mark.parametrize(
    ("task", "said", "rc"),
    [
        ("file: {path: gone}", "not an existing file", 1),
        ("file: {path: '~', state: absent}", "whole home", 1),
        ("file: {path: play.yml, src: play.yml, state: link}", "force: true", 1),
        ("file: {path: x, state: touch, owner: no-such-user}", "no owner", 1),
        ("file: {path: x, state: touch, owner: 99999999999}", "`owner` is not a number from 0", 1),
        ("copy: {content: x, dest: x, group: 4294967295}", "`group` is not a number from 0", 1),
        ("file: {path: x, state: touch, owner: -1}", "`owner` is not a number from 0", 1),
        ("file: {path: x, state: touch, owner: ²}", "no owner", 1),
        ("command: {cmd: 'true', env: {'A=B': x}}", "cannot run 'true'", 1),
        ("file: {path: x, mode: 644}", "write 0644", 2),
        ("copy: {content: x, dest: no/such/dir}", "does not exist", 1),
        ("copy: {src: play.yaml, dest: x}", "did you mean 'play.yml'", 2),
        ("copy: {content: x, dest: x, validate: 'true'}", "put `%s` in the command", 2),
        ("copy: {src: ., dest: x, remote_src: true}", "is inside", 1),
        ("copy: {dest: x}", "one of `src` and `content`", 2),
        ("command: no-such-program", "cannot run no-such-program", 1),
        ("command: {cmd: sleep 30, timeout: 0.2s}", "did not finish within 0.2 s", 1),
        ("command: {cmd: sleep 30, timeout: 0.2s, responses: {a: b}}", "did not finish within 0.2 s", 1),
        ("assert: {that: [1 == 1, 2 < 1]}", "this does not hold: 2 < 1", 1),
        ("assert: {that: false, fail_msg: Not here}", "Not here", 1),
    ],
)
def test_refusals(site, task, said, rc):
    assert said in site.refused(f"- {task}", rc=rc)


def test_copy(site):
    site.write("files/one.bin", b"\0\xff")
    site.write("tree/sub/x", "x")
    site.write("kept", "mine")
    run = site.converge("""
        - copy: {src: one.bin, dest: ~/out/, mode: '0640'}
        - copy: {src: tree, dest: ~/out}
        - copy: {src: tree/, dest: ~/flat}
        - copy: {content: {a: [1]}, dest: ~/out/data.json}
        - copy: {content: theirs, dest: kept, force: false}
    """)
    assert (site.user / "out/one.bin").read_bytes() == b"\0\xff"
    assert stat.S_IMODE((site.user / "out/one.bin").stat().st_mode) == 0o640
    assert (site.user / "out/tree/sub/x").exists() and (site.user / "flat/sub/x").exists()
    assert (site.user / "out/data.json").read_text() == '{"a": [1]}'
    assert run.statuses[-1] == "ok" and (site.project / "kept").read_text() == "mine"


def test_a_backup_is_as_private_as_its_file_and_is_undone_with_its_play(site):
    site.write("out/conf", "old").chmod(0o600)
    task = "- copy: {content: new, dest: out/conf, backup: true, validate: 'cp %s validated'}"
    site.apply(task, "--check")
    assert not (site.project / "validated").exists()
    site.apply(task + "\n- command: 'false'", rc=1)
    assert os.listdir(site.project / "out") == ["conf"] and (site.project / "validated").read_text() == "new"
    site.apply(task)
    (kept,) = (site.project / "out").glob("conf.*~")
    assert (kept.read_text(), stat.S_IMODE(kept.stat().st_mode)) == ("old", 0o600)


def test_template(site):
    site.write("templates/part.j2", "{{ ansible_system }} {{ lookup('env', 'HOME') }}\n")
    site.write("templates/main.j2", "{% for n in names %}\n{{ n }}\n{% endfor %}\n{% include 'part.j2' %}")
    site.write("crlf.j2", b"\xef\xbb\xbf{{ names | length }}\r\nx\r\n")
    site.converge(
        "- template: {src: main.j2, dest: out, mode: 0755}\n- template: {src: crlf.j2, dest: crlf}",
        play="vars: {names: [a, b]}",
    )
    assert (site.project / "out").read_text() == f"a\nb\nLinux {site.user}"  # an include loses its last newline
    assert (site.project / "crlf").read_bytes() == b"2\r\nx\r\n"
    site.write("bad.j2", "fine\n{{ nmes }}\n")
    assert "bad.j2:2:1: 'nmes' is undefined" in site.refused(
        "- template: {src: bad.j2, dest: out}", play="vars: {names: []}", rc=2
    )


def test_command(site):
    site.write("sub/stale", "")
    tasks = """
        - copy: {content: staged, dest: sub/input}
        - command: {argv: [sh, -c, 'cat input - > made.txt; echo "$A $0" >> made.txt', "a; b"], chdir: sub, creates: made.*, stdin: in, env: {A: 1}}
        - command: rm sub/stale
          args: {removes: sub/stale}
    """
    site.converge(tasks)
    assert (site.project / "sub/made.txt").read_text() == "stagedin\n1 a; b\n"
    assert not (site.project / "sub/stale").exists()


def test_command_answers_prompts(site):
    site.write("ask.py", "print(input('Name? '), input('Pin: '), input('Pin: '), input('Name? '))")
    site.apply(f"""
        - command: {{cmd: '{sys.executable} ask.py', responses: {{'Name\\?': me, 'Pin:': [1, 2]}}}}
          register: asked
        - assert: {{that: "asked.stdout.endswith('me 1 2 me') and asked.rc == 0", quiet: true}}
    """)


def test_debug_and_assert_messages(site):
    run = site.apply("""
        - debug: {msg: "{{ 1 + 1 }} items"}
        - debug: {var: inventory_hostname}
        - assert: {that: inventory_hostname == 'localhost', success_msg: Here}
        - assert: {that: true, quiet: true}
    """)
    assert [task.get("msg") for task in run.host["tasks"]] == [
        "2 items",
        {"inventory_hostname": "localhost"},
        "Here",
        None,
    ]


def test_only_the_end_of_a_command_s_endless_output_is_kept(site):
    site.playbook("""
        - command: sh -c 'head -c 2000000000 /dev/zero; echo; echo last'
          register: ran
        - assert: {that: "ran.stdout_lines[-1] == 'last'"}
    """)
    run = site.start("apply", "play.yml")
    output, (_, status, used) = run.stdout.read(), os.wait4(run.pid, 0)
    assert status == 0 and "only the last 16 MiB" in output and used.ru_maxrss < 400_000


def test_a_command_at_a_terminal_is_answered_after_much_output(site):
    site.write("ask.py", "print('x' * 20_000_000); print(input('Name? '))")
    run = site.apply(f"""
        - command: {{cmd: '{sys.executable} ask.py', responses: {{'Name\\?': me}}}}
          register: asked
        - assert: {{that: "asked.stdout.endswith('Name? me')"}}
    """)
    assert "only the last 16 MiB" in run.stdout
