"""A task with its own `become` stands or falls with its play."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from support import lacking, tool

AS_NOBODY = ", become: true, become_user: nobody}\n"


class Shared:
    """A directory that is also the home of `nobody`, whose account has none."""

    def __init__(self, site, directory):
        self.site, self.directory = site, directory
        shutil.chown(directory, "nobody")
        self.python = site.write(
            directory / "python", f'#!/bin/sh\nHOME={directory} exec {tool("/usr/bin/python3")} "$@"\n'
        )
        self.python.chmod(0o755)
        self.file = site.write(directory / "file", "original")
        shutil.chown(self.file, "nobody", 65534)

    def write(self, content, name="file"):
        return f"- {{copy: {{content: {content}, dest: {self.directory / name}}}" + AS_NOBODY

    def apply(self, tasks, *args, rc=0):
        playbook = shutil.copy(self.site.playbook(tasks), self.directory)
        return self.site.run(
            "apply", playbook, "--json", "-e", f"ansible_python_interpreter={self.python}", *args, rc=rc
        )


@pytest.fixture
def shared(site):
    if os.geteuid():
        lacking("root")
    tool("sudo")
    with tempfile.TemporaryDirectory() as directory:
        yield Shared(site, Path(directory))


def test_it_is_undone_in_order_with_the_play_s_own_tasks(shared):
    own = f"- copy: {{content: second, dest: {shared.file}}}\n"
    run = shared.apply(shared.write("first") + own + shared.write("third") + "- command: 'false'", rc=1)
    assert (shared.file.read_text(), run.host["outcome"]) == ("original", "rolled back")
    assert not (shared.directory / ".dsh").exists() and not shared.site.home.exists()


def test_it_is_undone_by_the_next_run_if_its_own_was_killed(shared):
    shared.apply(shared.write("changed") + "- command: sh -c 'kill -9 $PPID'", rc=-9)
    assert shared.file.read_text() == "changed"
    shared.apply("- debug:")
    assert shared.file.read_text() == "original"


def test_it_is_rolled_back_with_its_play(shared):
    shared.site.home.mkdir()
    tasks = shared.write("changed") + shared.write("new", "other")
    assert [shared.apply(tasks).host["changed"] for _ in range(2)] == [2, 0]
    assert "ran tasks as nobody" in shared.site.run("history").stdout
    shared.site.run("rollback")
    assert shared.file.read_text() == "original" and not (shared.directory / "other").exists()


def test_it_leaves_no_home_behind_just_for_its_log(shared):
    shared.apply(shared.write("changed") + shared.write("new", "other"))
    assert shared.file.read_text() == "changed" and not (shared.directory / ".dsh").exists()


def test_it_can_make_its_user_s_home(shared):
    home = shared.directory / "harness"
    shared.apply("- {dsh_env: {name: A, value: 1}" + AS_NOBODY, "-e", f"dsh_home={home}")
    assert (home / ".env").owner() == home.owner() == "nobody"


def test_a_user_that_cannot_be_become_leaves_nothing_to_undo(shared):
    run = shared.apply(shared.write("changed").replace("nobody}", "no-such-user}"), rc=1)
    assert "cannot become no-such-user" in run.stdout and run.host["leftovers"] == []


def test_another_user_s_home_from_an_include_keeps_its_secrets_and_falls_with_the_play(shared):
    shared.site.write(
        shared.directory / "person.yml", "- dsh_env: {name: WHO, value: '{{ made }}'}\n- debug: {var: made}"
    )
    tasks = (
        "- {set_fact: {made: '{{ api_key | upper }}'}, vars: {api_key: pl4nt3d-become}}\n"
        "- {shell: 'echo \"$A\" | base64; exit 1', environment: {A: '{{ made }}'}, ignore_errors: true"
        + AS_NOBODY
        + "- include_tasks: {file: person.yml, apply: {become: true, become_user: '{{ item }}'}}\n"
        + f"  vars: {{dsh_home: '{shared.directory}/{{{{ item }}}}'}}\n  loop: [nobody]\n"
    )
    stored = shared.directory / "nobody" / ".env"
    shared.apply(tasks + "- fail:", rc=1)
    assert not stored.exists()
    output = shared.apply(tasks, "--diff", "-v").output
    assert "pl4nt3d" not in output.lower() and "UEw0TlQz" not in output
    assert stored.owner() == "nobody" and "PL4NT3D-BECOME" in stored.read_text()
