"""The project that `init` writes works as it stands."""

import json
import subprocess
import sys

import pytest
import yaml


def workflow_commands(site):
    workflow = yaml.safe_load((site.project / ".github/workflows/dshplay.yml").read_text())
    return [step["run"] for step in workflow["jobs"]["validate"]["steps"] if "run" in step]


@pytest.mark.slow
def test_the_workflow_passes_with_the_dshplay_that_it_installs(site):
    site.run("init")
    install, *commands = workflow_commands(site)
    # Its dependencies are this environment's, so that the test needs no index.
    target = site.root / "installed"
    env = site.env | {"PIP_TARGET": str(target), "PIP_NO_DEPS": "1", "PIP_NO_INDEX": "1", "PYTHONPATH": str(target)}
    env["PATH"] = f"{target / 'bin'}:{env['PATH']}"
    which = f"{sys.executable} -c 'import dshplay; print(dshplay.__file__)' | grep -q ^{target}"
    for command in (f"{sys.executable} -m {install}", which, *commands):
        done = subprocess.run(["sh", "-ec", command], cwd=site.project, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    assert list(site.processes()) == [] and not site.home.exists()


@pytest.mark.slow
def test_the_smoke_test_fails_when_an_agent_could_not_work(site):
    site.run("init")
    (tasks,) = (path for path in site.project.rglob("*.yml") if "command: python3" in path.read_text())
    tasks.write_text(tasks.read_text().replace("command: python3", "command: no-such-program"))
    assert "no-such-program" in site.run("apply", "smoke.yml", "-i", "inventory.yml", rc=1).output


def test_the_editor_s_schema_has_the_rows_of_the_pinned_release(site):
    def rows():
        task = json.loads((site.project / ".schemas/playbook.json").read_text())["definitions"]["task"]
        return task["properties"]["dsh_row"]["anyOf"][0]["properties"]["id"]["examples"]

    site.write(".gitignore", "mine")
    site.run("init")
    assert "agent-preset-registry" in rows() and (site.project / ".gitignore").read_text() == "mine\n.smoke/\n"
    variables = site.write("group_vars/all.yml", "harness_version: 0.1.5rc1\n")
    site.run("init", "--refresh")
    assert "agent-presets" in rows() and variables.read_text() == "harness_version: 0.1.5rc1\n"
