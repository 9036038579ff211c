import json
import os
import signal

import pytest
from support.live import Mix
from support.trouble import HostUnderSystemd
from support.troubled_home import CHANGES

UNITS = "/home/ops/.config/systemd/user"


def show(host, unit, name):
    return host.guest.ops.check_output(f"systemctl --user show --value -p {name} {unit}")


def test_units_secrets_drift_and_removal(host):
    ops = host.guest.ops
    awkward = 'a "b" $HOME %h \\ `c`'
    host.env["MY_TOKEN"] = awkward
    tasks = host.tasks().replace("port: 3080", "port: 3080, workdir: '~/my %dir', args: [--trusted-host, 'a.example']")
    tasks = "- file: {path: '~/my %dir', state: directory}\n" + tasks
    assert host.apply(tasks, "--check")["changed"] == 4 and not ops.file("/home/ops/.dsh").exists
    assert host.apply(tasks)["changed"] == 4
    assert host.apply(tasks)["changed"] == 0
    for unit in ("dshplay-harness", "dshplay-keeper"):
        assert [show(host, unit, name) for name in ("ActiveState", "Restart", "UnitFileState")] == [
            "active",
            "always",
            "enabled",
        ]
    assert ops.file("/var/lib/systemd/linger/ops").exists and show(host, "dshplay-harness", "StartLimitBurst") == "5"
    pid = show(host, "dshplay-harness", "MainPID")
    assert f"MY_TOKEN={awkward}" in ops.file(f"/proc/{pid}/environ").content_string.split("\0")
    assert ops.file(f"/proc/{pid}/cwd").linked_to == "/home/ops/my %dir"
    assert "MY_TOKEN" not in ops.file(f"{UNITS}/dshplay-harness.service").content_string
    assert ops.file("/home/ops/.dsh/.dshplay/harness.env").mode == 0o600
    assert "token=" not in host.guest.root.check_output("journalctl --no-pager")

    ops.check_output(
        f"sed -i s/Restart=always/Restart=no/ {UNITS}/dshplay-harness.service; systemctl --user daemon-reload"
    )
    host.apply(tasks, "--check", "--fail-on-drift", rc=3)
    host.apply(tasks)
    assert show(host, "dshplay-harness", "Restart") == "always"
    pid = show(host, "dshplay-harness", "MainPID")
    host.apply(tasks.replace("port: 3080", "port: 3080, enabled: false"))
    assert [show(host, "dshplay-harness", name) for name in ("UnitFileState", "MainPID")] == ["disabled", pid]

    host.apply("- dsh_service: {state: absent}")
    assert (
        ops.check_output(f"find {UNITS} -name 'dshplay*'; pgrep -f '[k]eeper/__main__|[d]eepseek-harness' || true")
        == ""
    )


def test_work_comes_back_after_a_reboot(host, version):
    host.site.version = version
    mix = Mix(host.start())
    host.guest.reboot()
    host.until(lambda: host.status()["state"] == "online")
    mix.check(clean=False)


@pytest.mark.slow
def test_work_comes_back_after_someone_s_systemctl_restart(host):
    mix = Mix(host.start())
    host.guest.ops.check_output("systemctl --user restart dshplay-harness")
    host.until(lambda: host.status()["state"] == "online")
    mix.check(clean=False)


@pytest.mark.slow
def test_a_unit_that_someone_starts_in_the_middle_of_a_restart_is_started_again_on_the_new_files(host):
    troubled = HostUnderSystemd(host)
    troubled.start()
    command = troubled.begin(CHANGES["env"], troubled.state | {"env": 1}, remote=True)
    changers = host.until(lambda: "draining" in command.stderr.readline() and [*troubled.changers()])
    host.until(lambda: "stopping" in command.stderr.readline())
    for pid in changers:
        os.kill(pid, signal.SIGSTOP)
    host.file("running").unlink()
    host.guest.ops.check_output("systemctl --user restart dshplay-harness")
    booted_with = host.until(lambda: host.file("running").exists() and host.file("running").read_text())
    for pid in changers:
        os.kill(pid, signal.SIGCONT)
    assert command.wait(120) == 0, command.communicate()
    assert (json.loads(booted_with)["env"], json.loads(host.file("running").read_text())["env"]) == (0, 1)


@pytest.mark.slow
def test_a_user_s_own_unit_is_adopted(host):
    ops = host.guest.ops
    host.apply(host.runtime())
    executable = ops.check_output("ls ~/.local/share/dshplay/runtimes/0.2.1rc2/*/runtime/deepseek*x64")
    unit = f"[Service]\nExecStart={executable} web --no-open\nEnvironment={' '.join(map('='.join, host.env.items()))}\nRestart=always\n"
    ops.check_output(
        f"loginctl enable-linger; mkdir -p {UNITS}; printf %s > {UNITS}/mine.service; systemctl --user start mine", unit
    )
    host.until(lambda: ":0C08 " in ops.file("/proc/net/tcp").content_string)
    assert "adopt it with `unit: mine.service`" in host.apply(host.tasks(), rc=1)["tasks"][-1]["msg"]
    pid = show(host, "mine", "MainPID")
    host.apply("- dsh_service: {unit: mine}")
    assert show(host, "mine", "MainPID") == pid and host.apply("- dsh_service: {unit: mine}")["changed"] == 0
    mix = Mix(host.log_in())
    host.while_draining("restart", *host.reach)
    mix.check(clean=True)
    pid = show(host, "mine", "MainPID")
    host.apply("- dsh_service: {state: absent}")
    assert show(host, "mine", "MainPID") == pid and ops.file(f"{UNITS}/mine.service").content_string == unit
    assert "dshplay" not in ops.file("/home/ops/.dsh/cordis.patch.yml").content_string


@pytest.mark.slow
def test_the_play_that_repairs_a_failed_rollback_also_starts_the_unit(host):
    code = """import fs from "node:fs";
    export function apply() { if (process.env.DSH_HOME.endsWith(".dsh") && fs.existsSync("/home/ops/broken")) process.exit(1) }"""
    host.site.write("fragile.mjs", code)
    host.start("- dsh_row: {id: fragile, plugin: fragile.mjs}").goal("goal")
    host.guest.ops.check_output("touch broken")
    assert "the files are as they were" in host.run("restart", rc=1).stderr
    host.apply("- dsh_row: {id: fragile, state: absent}")
    host.goes_on("goal")
