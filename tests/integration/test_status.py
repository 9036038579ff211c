"""`dshplay status` says whether an agent could work, and why not."""

import os
import signal

import pytest
from support.sick import list_by_hand, stray_log


def test_a_service_without_a_key_starts_and_is_degraded_until_it_has_one(live):
    site = live.site
    tasks = live.tasks().replace("value: any-key", "state: absent")
    started = live.run("apply", site.playbook(tasks)).output
    assert "has no key" in started and "trial" not in started
    shown = live.run("status", "--check", rc=1).stdout
    assert shown.splitlines()[1].split()[1] == "degraded" and "0.2.1-rc.2" in shown.splitlines()[1]
    assert "degraded: the default provider 'deepseek-official' has no key" in shown
    assert "fix: store DEEPSEEK_API_KEY" in shown and "last change: number 1" in shown

    live.apply(live.tasks())
    live.until(lambda: live.run("status", "--json").host["state"] == "online")
    now = live.run("status", "--json", "--check").host
    assert now["findings"] == [] and now["last_change"]["id"] == 2


def test_a_home_that_does_not_exist_is_an_error(site):
    assert "there is no home at" in site.run("status", "--home", site.root / "nowhere", rc=1).stderr


@pytest.mark.slow
def test_a_harness_that_cannot_list_its_sessions_fails_the_play_and_shows_the_rows(live):
    live.site.apply(live.runtime())
    log = stray_log(live.site)
    assert "no agent can work" in live.run("apply", live.site.playbook(live.tasks()), rc=1).output
    shown = live.run("status").stdout
    assert shown.index("the row 'workspace' is failed") < shown.index("degraded: the row 'session-controller'")
    assert str(log) in shown and "dshplay rescue" in shown


@pytest.mark.slow
def test_a_minor_fault_is_shown_without_secrets_and_goes_with_its_cause(live):
    site = live.site
    site.apply(live.runtime() + "- dsh_env: {name: NOTES_TOKEN, value: hunter2hunter2}")
    list_by_hand(site, {"notes": "export function apply() { throw new Error('bad token ' + process.env.NOTES_TOKEN) }"})
    skill = site.write(site.home / "skills/tidy/SKILL.md", "Tidy the desk.\n")
    live.start()
    shown = live.run("status").stdout
    assert " online " in shown and "bundles: notes 1.0.0" in shown
    assert "the row 'notes' is failed: bad token" in shown and "hunter2" not in shown
    assert f"skips the skill {skill}: missing YAML frontmatter" in shown
    site.write(skill, "---\nname: tidy\ndescription: Tidies.\n---\n")
    assert "skill" not in live.run("status").stdout


@pytest.mark.slow
def test_a_harness_that_hangs_is_degraded(live):
    pid = live.start().status()["pid"]
    os.kill(pid, signal.SIGSTOP)
    assert "degraded: the harness did not answer" in live.run("status").stdout
    os.kill(pid, signal.SIGCONT)
    assert live.run("status", "--json").host["state"] == "online"
