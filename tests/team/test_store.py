"""Running the home's harness, freeing the store, and the manual's ways to move a home and to leave dshplay."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from support import ROOT, eventually
from support.harness_api import Api
from support.site import DSHPLAY

from dshplay import store


@pytest.fixture
def own_store(site):
    """An empty store in its usual place, since these tests remove things from it."""
    del site.env["DSHPLAY_STORE"]
    return site.user / ".local/share/dshplay"


def release(own_store, version):
    (own_store / "runtimes" / version).mkdir(parents=True)
    (own_store / "runtimes" / version / "harness").write_text(version)
    return own_store / "runtimes" / version / "harness"


def releases(own_store):
    return sorted(os.listdir(own_store / "runtimes"))


def follow_the_manual(site, heading):
    """Run each block of commands under a heading, and yield after each."""
    section = (ROOT / "docs/homes.md").read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    for name, text in re.findall(r"(?ms)^```yaml\n# (\S+)\n(.*?)^```", section):
        site.write(name, text)
    env = site.env | {"PATH": f"{os.path.dirname(DSHPLAY)}{os.pathsep}{site.env['PATH']}"}
    for script in re.findall(r"(?ms)^```bash\n(.*?)^```", section):
        env["HOME"] = site.env["HOME"]
        done = subprocess.run(["sh", "-ec", script], cwd=site.project, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        yield


def test_dsh_runs_the_home_s_harness_with_its_service_s_environment(site):
    site.write("colour.mjs", "export function apply() { console.log(process.env.COLOUR); process.exit(7); }")
    site.apply(f"""
        - dsh_runtime: {{version: {site.version}}}
        - dsh_service: {{manager: process, state: stopped, env: {{COLOUR: teal}}}}
    """)
    overlay = site.write("colour.yml", "- insert: [{id: colour, name: ./colour.mjs}]")
    arguments = ["--profile", "web", "--patch", overlay, "--no-open", "--port", "0"]
    assert "teal" in site.run("dsh", "--", *arguments, rc=7).stdout
    assert site.run("dsh", "--which").stdout.strip() == str(site.dsh_bin)
    assert "has no harness" in site.run("dsh", "--home", "nowhere", "--", "web", rc=2).stderr


def test_clean_keeps_what_a_home_a_history_or_a_process_needs(site, own_store):
    os.utime(release(own_store, "0.0.1").parent, (0, 0))
    other = site.root / "other"
    site.apply("- debug: {msg: hello}", "-e", f"dsh_home={other}")
    pin = {version: json.dumps({"executable": str(release(own_store, version))}) for version in ("0.1.0", "0.2.0")}
    site.write(other / ".dshplay/runtime.json", pin["0.2.0"])
    site.write(other / ".dshplay/history/1/0a1b", pin["0.1.0"])
    release(own_store, "0.3.0")
    with subprocess.Popen(
        [sys.executable, "-c", "input()", release(own_store, "0.4.0")], stdin=subprocess.PIPE
    ) as user:
        assert "would remove runtimes/0.3.0" in site.run("clean", "--check").stdout and len(releases(own_store)) == 5
        said = site.run("clean").stdout
        user.communicate(b"\n")
    assert releases(own_store) == ["0.0.1", "0.1.0", "0.2.0", "0.4.0"]
    assert f"kept runtimes/0.1.0: the history of {other} needs it" in said and "add --unrecorded" in said
    shutil.rmtree(other)
    site.run("clean", "--unrecorded")
    assert releases(own_store) == []


def test_clean_removes_the_copies_of_dshplay_that_no_keeper_and_no_recent_run_needs(site, own_store):
    site.apply("- debug: {msg: hello}")
    os.utime(own_store / "homes/since", (1000, 1000))
    for name, last_run in (("unrecorded", 0), ("old", 2000), ("kept", 2000), ("rolledbackto", 2000), ("recent", None)):
        site.write(own_store / "code" / name / store.KEEPER_MARK, "")
        os.utime(own_store / "code" / name, None if last_run is None else (last_run, last_run))
    for file, name in (("later.json", "kept"), ("history/1/0a1b", "rolledbackto")):
        site.write(site.home / ".dshplay" / file, json.dumps({"keeper": [str(own_store / "code" / name / "dshplay")]}))
    assert "removed code/old" in site.run("clean").stdout
    assert sorted(os.listdir(own_store / "code")) == ["kept", "recent", "rolledbackto", "unrecorded"]


def test_an_absent_runtime_that_nothing_needs_is_removed_from_the_store(site, own_store):
    site.run("apply", site.playbook("- debug: {msg: hello}", harness=False))
    release(own_store, "0.3.0")
    site.converge("- dsh_runtime: {version: 0.3.0, state: absent}")
    assert releases(own_store) == []


def test_a_home_that_stops_using_a_runtime_loses_its_repairs_and_can_roll_back(site):
    site.apply(f"- dsh_runtime: {{version: {site.version}}}")
    repaired = site.manifest()
    site.converge(f"- dsh_runtime: {{version: {site.version}, state: absent}}")
    assert repaired["optionalDependencies"] and not site.manifest()["optionalDependencies"]
    assert not list(site.home.glob(".dshplay/runtime.json*"))
    site.run("rollback")
    assert site.manifest() == repaired and site.run("dsh", "--which").stdout.strip() == str(site.dsh_bin)


@pytest.mark.slow
def test_a_home_moves_to_another_machine_and_its_goal_goes_on(live):
    site = live.site
    live.start().goal("goal")
    assert (
        "the service runs this harness"
        in site.apply(f"- dsh_runtime: {{version: {site.version}, state: absent}}", rc=1).output
    )
    site.playbook(live.tasks(), name="site.yml")
    steps = follow_the_manual(site, "Moving a home to a new machine")
    next(steps)
    assert list(site.processes()) == []
    shutil.rmtree(site.user)
    site.user = site.root / "someone-else"
    site.user.mkdir()
    site.env["HOME"] = str(site.user)
    next(steps)
    live.goes_on("goal")


@pytest.mark.slow
def test_the_home_works_once_dshplay_is_removed(live, own_store):
    site = live.site
    shutil.copytree(store.root() / "runtimes" / site.version, own_store / "runtimes" / site.version)
    live.start().session("before")
    assert len(list(follow_the_manual(site, "Removing dshplay"))) == 1
    assert not own_store.exists() and list(site.processes()) == []
    argv = [site.user / ".local/bin/dsh", "web", "--no-open", "--port", str(live.port)]
    harness = subprocess.Popen(argv, env=site.env | live.env, cwd=site.user, stdout=subprocess.PIPE, text=True)
    live.api = Api(harness.stdout.readline().split()[-1])
    live.prompt("before", "after")
    eventually(lambda: live.model.prompts("before") == ["before", "after"])
