import os
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright
from support import CURRENT, OLDER, ROOT, free_port, tool
from support.harness_api import Api

from dshplay.store import runtime


def service(version=CURRENT, **more):
    extra = "".join(f", {key}: {value}" for key, value in more.items())
    return f"- dsh_runtime: {{version: {version}}}\n- dsh_service: {{manager: process, port: {free_port()}{extra}}}\n"


@pytest.mark.parametrize("version", [CURRENT, OLDER])
def test_each_wheel_boots_and_opens_a_session(site, version):
    site.converge(service(version))
    api = Api(site.run("url").stdout.strip())
    assert api.create(site.user) in api.sessions()


def test_repairs_survive_dsh_plugin_and_follow_the_release(site):
    site.env["PATH"] = runtime.search_path(site.env["PATH"])
    task = "- dsh_runtime: {version: %s}"
    site.converge(task % OLDER)
    site.converge(task % "0.2.1-rc.2")
    assert sorted(os.listdir(site.profile / "node_modules/@deepseek-ai")) == [
        "dsh-api-workspace-controller",
        "dsh-host-directory-picker",
        "dsh-session-persistence-jsonl",
    ]
    assert site.dsh("plugin", "--profile", "web", "add", str(site.tarball("demo"))).returncode == 0
    assert site.apply(task % CURRENT).host["changed"] == 0


def test_a_version_that_does_not_exist(site):
    assert "not an exact release" in site.refused("- dsh_runtime: {version: latest}", rc=2)
    assert "pip could not install" in site.refused("- dsh_runtime: {version: 0.0.999}")


def test_a_run_that_changes_nothing_starts_no_program(site):
    site.bundle("demo")
    tasks = service() + "- dsh_bundle: {name: demo, source: demo}\n- dsh_row: {id: demo, config: {a: 1}}"
    site.apply(tasks)
    watch = "import sys; from dshplay.cli import main; sys.addaudithook(lambda event, args: event in "
    watch += "('subprocess.Popen', 'os.exec', 'os.posix_spawn', 'os.fork') and print('STARTED', args)); main()"
    run = subprocess.run(
        [sys.executable, "-c", watch, "apply", "play.yml"],
        cwd=site.project,
        env=site.env,
        capture_output=True,
        text=True,
    )
    assert "changed=0" in run.stdout and "STARTED" not in run.stdout


@pytest.mark.slow
def test_the_quickstart_s_page_loads_in_chromium(site):
    command = ("apply", ROOT / "playbooks/quickstart.yml", "-e", f"dsh_home={site.home} port={free_port()}")
    site.run(*command)
    assert "changed=0" in site.run(*command).stdout
    url = site.run("url").stdout.strip()
    assert Api(url).rows()["hello"]["fiberPhase"] == "active"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=tool("chromium")).new_page()
        page.goto(url)
        page.get_by_text("New Session").first.wait_for()


@pytest.mark.parametrize("origin", ["wheel", "git"])
@pytest.mark.slow_but("wheel")
def test_installed_outside_the_checkout(site, origin):
    listed = subprocess.run(
        [tool("git"), "ls-files", "-co", "--exclude-standard"], cwd=ROOT, capture_output=True, text=True, check=True
    )
    source = site.root / "source"
    for name in filter(lambda name: (ROOT / name).is_file(), listed.stdout.splitlines()):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    if origin == "git":
        subprocess.run(
            "git init -q && git add . && git -c user.name=t -c user.email=t@example.invalid commit -qm t",
            shell=True,
            cwd=source,
            check=True,
        )
        package = f"git+file://{source}"
    else:
        subprocess.run([sys.executable, "-m", "build", "--wheel", source], check=True, capture_output=True)
        (package,) = source.glob("dist/*.whl")
    subprocess.run([sys.executable, "-m", "venv", site.root / "venv"], check=True)
    subprocess.run([site.root / "venv/bin/pip", "install", "--quiet", "--no-compile", package], check=True)
    shutil.rmtree(source)
    site.playbook(service() + "- dsh_row: {id: session-title, config: {maxTitleBytes: 60}}")
    subprocess.run([site.root / "venv/bin/dshplay", "apply", "play.yml"], cwd=site.project, env=site.env, check=True)
    assert site.rows()["session-title"]["config"]["maxTitleBytes"] == 60
    status = site.run("status", "--json").host
    assert status["ready"] and [each["rule"] for each in status["findings"]] == ["missing-credential"]
