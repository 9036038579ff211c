"""`dsh_power` acts only for a play that has succeeded. The policy's commands stand in for the machine's."""

import json

import pytest

ARM = "- dsh_power: {action: sleep, grace: 0, even_if_idle: true}\n"
NOW = "- dsh_power: {state: now, action: sleep}\n"
ARM_FOR_LATER = ARM.replace("grace: 0", "grace: 30m")


def start(live):
    commands = {action: ["touch", str(live.file("fired"))] for action in ("sleep", "shutdown", "reboot")}
    return live.start(f"- dsh_power_policy: {{commands: {json.dumps(commands)}}}")


def test_power_waits_for_the_play_to_succeed(live):
    start(live)
    for tasks, rc in (
        (ARM + "- command: sh -c 'sleep 1; false'", 1),
        (NOW + "- command: 'false'", 1),
        (ARM + "- command: sh -c 'kill -9 $PPID'", -9),
        (ARM + "- dsh_power: {state: cancelled}", 0),
    ):
        live.site.apply(tasks, rc=rc)
        assert live.status()["power"]["state"] == "off" and not live.file("fired").exists()
    live.site.apply(ARM + "- command: sh -c 'sleep 1; test ! -e fired'")
    live.until(live.file("fired").exists)


@pytest.mark.slow
def test_an_arm_is_cancelled_when_its_play_is_taken_back(live):
    start(live)
    live.site.write(
        "two.yml", "".join(f"- hosts: localhost\n  tasks:\n  {each}" for each in (ARM_FOR_LATER, "- command: 'false'"))
    )
    live.run("apply", "two.yml", "--rollback-on-failure", rc=1)
    assert live.status()["power"]["state"] == "off"


def test_an_arm_that_cannot_be_set_fails_its_play_in_time(site):
    assert "has no service" in site.apply("- copy: {content: x, dest: out}\n" + ARM, rc=1).stdout
    assert not (site.project / "out").exists()
