"""What every service manager must do. launchd and Task Scheduler are the real ones only on their own systems."""

import os
import subprocess
import sys

import pytest
from support import ROOT, UNDER_WINE
from support.desktop import Application
from support.live import CONTINUE
from support.model import say

from dshplay.system import processes

STAND_IN = ROOT / "tests/support/stand-ins/jobs.py"
NATIVE = {"launchd": "darwin", "schtasks": "win32"}


@pytest.fixture(params=["process", "systemd", "launchd", "schtasks", "desktop"])
def service(request):
    if request.param == "systemd":
        host = request.getfixturevalue("host")
        host.log_in_again = host.guest.reboot
        return host
    live = request.getfixturevalue("live")
    live.manager, live.log_in_again, site = request.param, None, live.site
    if request.param == "desktop":
        if sys.platform != "linux":
            pytest.skip("the stand-in application needs Linux")
        application = Application(live)
        live.tasks, live.log_in = (
            lambda: live.runtime() + "- dsh_service: {manager: desktop}",
            lambda: application.open().live,
        )
        request.addfinalizer(lambda: setattr(application, "is_open", False))
    elif request.param in NATIVE and sys.platform == "linux":
        for name in ("launchctl", "schtasks"):
            site.write(f"bin/{name}", f'#!/bin/sh\nexec {sys.executable} {STAND_IN} {name} "$@"\n').chmod(0o755)
        site.env["PATH"] = f"{site.project / 'bin'}{os.pathsep}{site.env['PATH']}"

        def log_in_again():
            site.close()
            subprocess.run([sys.executable, STAND_IN, "login"], env=site.env, check=True)

        live.log_in_again = log_in_again
    elif request.param in NATIVE:
        if sys.platform != NATIVE[request.param] or UNDER_WINE:
            pytest.skip(f"there is no working {request.param} here")
        request.addfinalizer(lambda: site.apply("- dsh_service: {state: absent}"))
    return live


@pytest.mark.slow
def test_a_service_from_start_to_removal(service):
    live, tasks = service, service.tasks()
    assert live.apply(tasks, "--check")["changed"] == 3 and live.status()["state"] == "offline"
    assert live.apply(tasks)["changed"] == 3
    if UNDER_WINE:
        live.apply(live.runtime())  # the harness rewrites its credentials, and wine does not inherit access lists
    assert live.apply(tasks)["changed"] == 0
    live.log_in().goal("goal")
    live.until(lambda: live.status()["state"] == "online")

    # A restart resumes a session between two steps, and the prompt behind it.
    live.session(
        "busy", {"tool": "no_such_tool", "arguments": {}, "until": lambda: live.status()["waiting_for"]}, say()
    )
    live.prompt("busy", "queued")
    before = live.status()
    assert "busy: resumed" in live.run("restart").stdout and live.status()["boot_id"] != before["boot_id"]
    live.until(lambda: live.model.finished("queued"))
    live.goes_on("goal")
    assert live.model.prompts("busy") == ["busy", "queued"] and live.model.heard("busy", CONTINUE) == 1
    assert not live.model.cut

    before = live.status()
    live.end(before["keeper"]["pid"])
    live.until(lambda: (now := live.status())["boot_id"] == before["boot_id"] and now["keeper"] != before["keeper"])
    live.end(before["pid"])
    live.reborn(before)
    live.goes_on("goal")

    if live.log_in_again:
        before = live.status()
        live.log_in_again()
        live.reborn(before)
        live.goes_on("goal")

    if live.manager == "desktop":
        return  # only a person stops the application

    assert live.apply(tasks.replace("port:", "state: stopped, port:"))["tasks"][2]["changed"]
    assert live.status()["state"] == "offline"
    assert live.apply(tasks)["tasks"][2]["changed"]
    live.goes_on("goal")

    live.apply("- dsh_service: {state: absent}")
    assert (live.status()["state"], live.status().get("keeper")) == ("offline", None)
    if live.log_in_again:
        live.log_in_again()
        assert (live.status()["state"], live.status().get("keeper")) == ("offline", None)


@pytest.mark.parametrize("service", ["launchd", "schtasks"], indirect=True)
@pytest.mark.skipif(sys.platform != "linux", reason="it looks inside the stand-in")
@pytest.mark.slow
def test_the_job_owns_the_harness_and_its_loss_is_drift(service):
    live, jobs = service, service.site.user / "jobs"
    live.env["MY_TOKEN"] = "kept-out-of-the-job"
    live.manager, manager = "process", live.manager
    live.start().goal("goal")
    live.manager = manager
    status = live.start().status()
    live.goes_on("goal")
    (pid_file,) = jobs.glob("*.pid")
    parent = subprocess.check_output(["ps", "-o", "ppid=", "-p", str(status["pid"])])
    assert int(pid_file.read_text()) == status["keeper"]["pid"] == int(parent)
    definitions = [*live.site.user.glob("Library/LaunchAgents/*"), *jobs.glob("*.xml")]
    assert len(definitions) == 1 and b"kept-out" not in definitions[0].read_bytes().replace(b"\0", b"")

    pid_file.with_suffix(".xml" if manager == "schtasks" else "").unlink()
    live.apply(live.tasks(), "--check", "--fail-on-drift", rc=3)
    assert live.apply(live.tasks())["changed"] == 1 and live.apply(live.tasks())["changed"] == 0
    assert live.status()["pid"] == status["pid"]

    live.apply(live.tasks().replace("port:", "enabled: false, port:"))
    assert live.status()["pid"] == status["pid"]
    live.log_in_again()
    assert not list(live.site.processes())


on_the_launchd_stand_in = pytest.mark.parametrize("service", ["launchd"] * (sys.platform == "linux"), indirect=True)


def job_pid(live):
    return int(next(live.site.user.glob("jobs/*.pid")).read_text())


@on_the_launchd_stand_in
@pytest.mark.slow
def test_a_keeper_stays_under_launchd_although_bootstrap_fails_for_five_seconds(service):
    live, before = service, service.start().status()
    live.site.write(live.site.user / "jobs/settle", "5")
    label = next(live.site.user.glob("jobs/*.pid")).stem
    subprocess.run(["launchctl", "bootout", f"gui/{os.getuid()}/{label}"], env=live.site.env, check=True)
    live.until(lambda: not processes.is_alive(before["keeper"]["pid"]))
    assert "outside launchd" not in live.site.apply(live.tasks()).output
    live.until(lambda: live.status()["boot_id"] == before["boot_id"])
    assert live.status()["keeper"]["pid"] == job_pid(live)


@pytest.mark.slow
@on_the_launchd_stand_in
def test_a_keeper_that_the_companion_revives_is_under_launchd(service):
    live, before = service, service.start().status()
    live.end(before["keeper"]["pid"])
    live.until(lambda: (now := live.status())["boot_id"] and now["keeper"] != before["keeper"])
    assert live.status()["keeper"]["pid"] == job_pid(live)


@pytest.mark.slow
@on_the_launchd_stand_in
@pytest.mark.parametrize(("obstacle", "said"), [("refusal", "119: Service is disabled"), ("logged-out", "logged in")])
def test_a_keeper_outside_launchd_is_reported_and_moved_in_when_that_can_be(service, obstacle, said):
    live = service
    obstacle = live.site.write(live.site.user / "jobs" / obstacle, "119")
    output = live.site.apply(live.tasks()).output
    assert "outside launchd" in output and said in output
    before = live.status()
    obstacle.unlink()
    repair = live.site.apply(live.tasks())
    assert repair.host["changed"] == 1 and "outside launchd" not in repair.output
    live.until(lambda: live.status()["boot_id"] == before["boot_id"])
    assert live.status()["keeper"]["pid"] == job_pid(live)
