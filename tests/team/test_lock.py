"""`dshplay.lock` keeps what a ref or a range stood for, until `--update` moves it."""

import json
import shutil
import subprocess

import pytest
from support import tool
from support.registry import Registry
from support.team_tasks import skill


@pytest.fixture
def registry():
    with Registry() as server:
        yield server
        server.shutdown()


def commit(directory):
    git = [tool("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "change"]):
        subprocess.run([*git, *step], cwd=directory, check=True, capture_output=True)


def outdated(site):
    return {row.pop("name"): row for row in site.run("outdated", "play.yml", "--json").json["outdated"]}


def installed(site, name):
    return json.loads((site.profile / "node_modules" / name / "package.json").read_text())["version"]


def test_a_new_commit_changes_nothing_until_the_lock_is_updated(site):
    def publish(number):
        skill(site, "review", "library/skills/review", f"Edition {number}.")
        commit(site.project / "library")
        commit(site.bundle("demo", f"1.0.{number}"))

    def on_host():
        return installed(site, "demo"), (site.home / "skills/review/SKILL.md").read_text().split("Edition ")[1][0]

    tasks = f"""
        - dsh_bundle: {{name: demo, source: 'git+file://{site.project}/demo#main'}}
        - dsh_skill: {{name: review, src: 'git+file://{site.project}/library#main', path: skills/review}}
    """
    lock = site.project / "dshplay.lock"
    publish(1)
    site.apply(tasks, "--check")
    assert not lock.exists()
    site.apply(tasks)
    assert outdated(site) == {} and [path.name for path in (site.home / "skills/review").iterdir()] == ["SKILL.md"]
    locked = lock.read_text()
    publish(2)
    assert site.apply(tasks).host["changed"] == 0
    assert outdated(site).keys() == {"demo", "review"} and lock.read_text() == locked
    assert "did you mean 'review'" in site.refused(tasks, "--update", "reveiw", rc=2)
    site.apply(tasks, "--update", "review")
    assert on_host() == ("1.0.1", "2") and outdated(site).keys() == {"demo"}
    site.apply(tasks, "--update")
    assert on_host() == ("1.0.2", "2")
    for source in ("library", "demo"):
        shutil.rmtree(site.project / source)
    lock.write_bytes(b"\xef\xbb\xbf" + lock.read_bytes().replace(b"\n", b"\r\n"))
    assert site.apply(tasks).host["changed"] == 0


@pytest.mark.slow
def test_a_later_host_gets_the_locked_version_of_a_range_and_of_its_dependencies(site, registry):
    def publish(name, version, **manifest):
        registry.publish(site.tarball(name, version=version, **manifest))

    publish("leaf", "1.0.0")
    publish("helper", "1.0.0", dependencies={"leaf": "^1"})
    publish("demo", "1.0.0", dependencies={"helper": "^1"})
    tasks = f"""
        - dsh_runtime: {{version: {site.version}}}
        - dsh_bundle: {{name: demo, version: ^1, registry: '{registry.url}'}}
    """
    site.apply(tasks)
    publish("leaf", "1.1.0")
    publish("demo", "1.1.0", dependencies={"helper": "^1"})
    publish("demo", "2.0.0", engines={"dsh": ">=9"})
    shutil.rmtree(site.home)
    shutil.rmtree(site.user / ".cache", ignore_errors=True)  # pnpm's memory of the registry
    site.apply(tasks)
    assert [installed(site, name) for name in ("demo", "leaf")] == ["1.0.0", "1.0.0"]
    site.run("dsh", "--", "plugin", "--profile", "web", "install", "--frozen-lockfile")
    assert site.apply(tasks).host["changed"] == 0
    fits = "1.1.0: yes; 2.0.0: no, needs >=9"
    assert outdated(site) == {"demo": {"locked": "1.0.0", "update": "1.1.0", "latest": "2.0.0", "fits": fits}}
    site.apply(tasks, "--update")
    assert [installed(site, name) for name in ("demo", "leaf")] == ["1.1.0", "1.1.0"]


def test_other_bytes_under_a_locked_version_are_refused(site, registry):
    registry.publish(site.tarball("helper"))
    site.bundle("demo", dependencies={"helper": "^1"})
    task = f"- dsh_bundle: {{name: demo, source: demo, registry: '{registry.url}'}}"
    site.apply(task)
    registry.publish(site.tarball("helper", code="export const other = 1;\n"))
    shutil.rmtree(site.home)
    shutil.rmtree(site.user / ".cache", ignore_errors=True)
    assert "helper@1.0.0 has the checksum" in site.refused(task)


def test_a_token_in_an_address_is_not_locked_with_it(site, registry):
    registry.files["/demo.tgz?token=tk-8b1d47e2a9"] = site.tarball("demo").read_bytes()
    site.apply(f"- dsh_bundle: {{name: demo, source: '{registry.url}/demo.tgz?token=tk-8b1d47e2a9'}}")
    locked = (site.project / "dshplay.lock").read_text()
    assert "sha256:" in locked and "tk-8b1d47e2a9" not in locked


def test_a_link_out_of_a_skill_s_repository_is_refused(site):
    (skill(site, "review", "library") / "notes.md").symlink_to(site.write("private.md", "mine"))
    commit(site.project / "library")
    said = site.refused(f"- dsh_skill: {{name: review, src: 'git+file://{site.project}/library'}}", rc=2)
    assert "notes.md is a link that leads out of the repository" in said


@pytest.mark.parametrize(
    "text",
    [
        "<<<<<<< HEAD\n",
        '{"format": 2}',
        '{"format": 1, "skills": {"a": {"b": {"commit": "--upload-pack=x"}}}}',
        '{"format": 1, "bundles": {"a": {"^1": {"dependencies": {"a@1.0.0>b": "latest"}}}}}',
    ],
)
def test_a_damaged_lock_is_refused(site, text):
    site.write("dshplay.lock", text)
    said = site.refused("- debug: {msg: hello}", rc=2)
    assert "dshplay.lock" in said and "version control" in said
