"""dsh_alerts as a user meets it, and its alerts from a real harness to a real webhook."""

import json

import pytest
from support.webhook import TOKEN, Webhook

from dshplay.protocol.alerts import AlertEvent

SERVICE = "- dsh_service: {manager: process, state: stopped}\n"
URL = f"https://chat.example/hooks/{TOKEN}"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("events: [rollback]", "either `url` or `command`"),
        (f"url: 'chat.example/{TOKEN}'", "no http or https address"),
        (f"url: 'https://chat.example/{TOKEN} x'", "percent-encode"),
        (f"state: gone, url: {URL}", "present or absent"),
        ("command: [mail], events: [crashloop]", "crash_loop"),
        ("command: [mail], events: [recovery]", "nothing would ever be sent"),
    ],
)
def test_bad_arguments_are_refused_at_their_line(site, arguments, said):
    output = site.refused(f"{SERVICE}- dsh_alerts: {{{arguments}}}", rc=2)
    assert said in output and "play.yml:5" in output and TOKEN not in output


def test_a_command_must_be_there_and_may_come_from_the_same_play(site):
    assert "no shell reads `command`" in site.refused(f"{SERVICE}- dsh_alerts: {{command: logger -t dshplay}}")
    script = "- copy: {dest: '~/notify', content: '#!/bin/sh', mode: '0700'}\n"
    site.apply(f"{SERVICE}{script}- dsh_alerts: {{command: ['~/notify', now]}}")
    stored = json.loads((site.home / ".dshplay/policy.json").read_text())
    assert stored["alerts"] == {"command": [str(site.user / "notify"), "now"]}


def test_the_module_takes_each_event_that_the_keeper_has(site):
    site.playbook(f"{SERVICE}- dsh_alerts: {{command: [mail], events: [{', '.join(AlertEvent)}]}}")
    site.run("apply", "play.yml", "--syntax-check")


@pytest.mark.slow
def test_the_address_is_in_no_output_and_in_no_file_that_others_can_read(site):
    tasks = f"{SERVICE}- dsh_alerts: {{url: '{URL}'}}"
    outputs = [site.converge(tasks, "-v").output, site.apply(tasks.replace("hooks", "other"), "--diff").output]
    outputs += [
        site.run(*words).output for words in (["status", "--json"], ["history"], ["logs"], ["render", "play.yml"])
    ]
    captured = site.run("capture", "--dsh-bin", site.dsh_bin).output
    assert TOKEN not in "".join([*outputs, captured]) and "lookup('env', 'ALERTS_URL" in captured.replace("''", "'")
    holders = [path for path in site.user.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]
    assert holders and not any(path.stat().st_mode & 0o077 for path in holders)


@pytest.mark.slow
def test_a_real_harness_without_a_key_is_degraded_and_a_failed_play_is_a_rollback(live, version):
    live.site.version = version
    with Webhook(503) as hook:
        live.site.env["no_proxy"] = "127.0.0.1"
        tasks = live.tasks(f"- dsh_alerts: {{url: '{hook.url}'}}\n")
        live.apply(tasks.replace("value: any-key", "state: absent"))
        live.until(
            lambda: "alerts are not getting through" in live.run("status").stdout if hook.attempts else None, 120
        )
        hook.status = 200
        live.apply(tasks)
        live.until(lambda: len(hook.taken) == 2, 180)
        live.apply("- copy: {dest: '~/note', content: a}\n- command: 'false'", rc=1)
        live.until(lambda: len(hook.taken) == 3)
    assert hook.events() == ["degraded", "recovery", "rollback"]
    assert "has no key" in hook.taken[0]["text"] and hook.taken[0]["home"] == str(live.site.home)
    assert TOKEN not in json.dumps(hook.taken) + live.log()
