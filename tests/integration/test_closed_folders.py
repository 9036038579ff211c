"""A folder that the user may not enter stops a command. It never counts as empty."""

import sys

import pytest
from support.places import unprivileged

PLAYBOOK = """
- hosts: all
  vars_files: [[closed/vars.yml, fallback.yml]]
  roles: [team]
  tasks:
    - copy: {content: "{{ size | default('none') }}", dest: "{{ playbook_dir }}/out"}
"""
FILES = {
    "inventory/hosts.yml": "web: {hosts: {localhost: }}",
    "inventory/more/hosts.yml": "db: {hosts: {localhost: }}",
    "group_vars/web/deep/size.yml": "size: 1",
    "host_vars/localhost.yml": "colour: blue",
    "roles/team/defaults/main.yml": "size: 2",
    "roles/team/tasks/main.yml": "- debug:",
    "closed/vars.yml": "shape: round",
    "fallback.yml": "shape: square",
    "modules/unused.py": "",
    "site.yml": PLAYBOOK,
}
FOLDERS = [
    *("inventory", "inventory/more", "group_vars", "group_vars/web", "group_vars/web/deep", "host_vars"),
    *("roles", "roles/team", "roles/team/defaults", "roles/team/tasks", "closed", "modules"),
]


def run(site, *args):
    return unprivileged([sys.executable, "-m", "dshplay", *args], cwd=site.project, env=site.env)


@pytest.fixture
def project(site):
    for path, text in FILES.items():
        site.write(path, text)
    return site.project


def test_the_project_runs_with_every_folder_open(site, project):
    finished = run(site, "apply", "site.yml", "-i", "inventory")
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert (project / "out").read_text() == "1"


@pytest.mark.parametrize("mode", [0o000, 0o600], ids=oct)
@pytest.mark.parametrize("folder", FOLDERS)
def test_a_play_is_refused(site, project, folder, mode):
    (project / folder).chmod(mode)
    finished = run(site, "apply", "site.yml", "-i", "inventory")
    (project / folder).chmod(0o700)
    assert finished.returncode and not (project / "out").exists()
    assert "Permission denied" in finished.stderr and folder in finished.stderr and "Traceback" not in finished.stderr


@pytest.mark.parametrize(("command", "folder"), [("status", "."), ("validate", ".dsh/profiles/web")])
def test_a_closed_home_is_not_taken_for_a_missing_or_a_sound_one(site, command, folder):
    site.apply("- dsh_row: {id: timer, disabled: true}")
    (site.user / folder).chmod(0)
    finished = run(site, command, *["--home"] * (command == "status"), site.home)
    (site.user / folder).chmod(0o700)
    output = finished.stdout + finished.stderr
    assert finished.returncode and "Permission denied" in output and "Traceback" not in output, output
