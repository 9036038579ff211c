import socket

import pytest
from support import snapshot
from support.desktop import Application
from support.live import Mix

SERVICE = "- dsh_service: {manager: desktop}\n"
ROW = "- dsh_row: {id: system-prompt, config: {personaPrefix: Changed.}}\n"


@pytest.fixture
def application(live):
    live.apply(live.runtime())
    made = Application(live)
    yield made
    made.is_open = False


def manage(live):
    live.apply(SERVICE)
    live.until(lambda: live.status()["state"] == "online")
    return live.status()


@pytest.mark.slow
def test_a_restart_and_a_change_go_through_the_application(live, application):
    application.open()
    mix, before = Mix(live), manage(live)
    assert live.apply(SERVICE)["changed"] == 0
    assert "asking the application to restart" in live.while_draining("restart")
    mix.check(clean=True)
    assert live.file("asked").read_text() == "x" and live.status()["boot_id"] != before["boot_id"]

    application.has_page = False
    live.site.bundle("demo")
    live.apply(SERVICE + ROW + "- dsh_bundle: {name: demo, source: demo}")
    live.goes_on("goal")
    live.run("restart", "--session", "busy", "--mission", "look around")
    live.until(lambda: live.model.heard("busy", "look around"))
    live.goes_on("goal")
    assert socket.socket().connect_ex(("127.0.0.1", live.port)) and live.file("asked").read_text() == "xxx"
    assert not live.model.cut

    pid = live.status()["pid"]
    live.apply("- dsh_service: {state: absent}")
    assert pid in live.site.processes() and live.status()["keeper"] is None
    live.goes_on("goal")


@pytest.mark.slow
def test_a_declined_restart_releases_the_agents_and_undoes_the_change(live, application):
    application.open()
    live.goal("goal")
    before, files = manage(live), snapshot(live.site.profile)
    live.file("decline").touch()
    assert "declined" in live.site.apply(SERVICE + ROW, rc=1).stdout
    assert snapshot(live.site.profile) == files
    live.goes_on("goal")
    assert "declined" in live.run("restart", rc=1).stderr
    live.goes_on("goal")
    assert live.status()["boot_id"] == before["boot_id"] and not live.model.cut


def test_without_the_service_a_manual_restart_is_asked_for_and_work_resumes(live, application):
    live.file("no-service").touch()
    application.open()
    live.session("idle")
    mix, before = Mix(live), manage(live)
    assert "a manual restart is needed" in live.run("restart", "--session", "idle", "--mission", "look around").stdout
    assert "a manual restart" in live.run("status").stdout
    live.goes_on("goal")
    assert not live.model.heard("idle", "look around")
    live.file("quit").touch()
    live.reborn(before)
    live.until(lambda: application.boots == 2)
    mix.check(clean=False)
    live.until(lambda: live.model.heard("idle", "look around") == 1)
    assert "a manual restart" not in live.run("status").stdout


@pytest.mark.slow
def test_the_reserved_profile_is_tried_on_a_copy_and_never_repaired_or_started(site):
    play = "vars: {dsh_profile: desktop}"
    tasks = "- dsh_runtime: {version: 0.2.1rc2}\n- dsh_profile: {template: web}\n- dsh_service:\n"
    site.converge(tasks, play=play)
    assert site.run("status", "--json").host["manager"] == "desktop" and not list(site.home.glob("**/repairs"))
    site.write("bad.mjs", "export function apply() { throw new Error('boom') }")
    assert "in the trial boot" in site.apply("- dsh_row: {id: bad, plugin: bad.mjs}", play=play, rc=1).stdout
    assert "decides `port` itself" in site.apply("- dsh_service: {port: 1}", play=play, rc=1).stdout
    assert "not running" in site.run("restart").stdout
