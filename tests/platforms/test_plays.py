"""Plays on the system that the tests run on, with the real harness built for it."""

import json
import os
import subprocess
import sys

import pytest
from support import ssh_bridge

from dshplay.stage.entries import look
from dshplay.system.native import WINDOWS
from dshplay.wire import client
from dshplay.wire.request import Request


@pytest.mark.slow
def test_a_play_converges_and_rolls_back(site):
    site.bundle("demo")
    site.write("extra é.mjs", "export function apply() {}")
    site.write("note.j2", "{{ ansible_user_id | length > 0 }} 测\n")
    tasks = """
        - dsh_runtime: {version: 0.2.1rc2}
        - dsh_bundle: {name: demo, source: demo}
        - dsh_row: {id: demo, config: {greeting: 你好}}
        - dsh_row: {id: extra, plugin: extra é.mjs}
        - dsh_credential: {name: DEEPSEEK_API_KEY, value: any-key}
        - dsh_env: {name: PIPED, value: "{{ lookup('pipe', 'echo a&& echo b') }}"}
        - file: {path: "{{ dsh_home }}/my notes", state: directory, mode: 0750}
        - template: {src: note.j2, dest: "{{ dsh_home }}/my notes/é.md", mode: 0644}
        - copy: {content: secret, dest: private, mode: 0600}
    """
    site.converge(tasks)
    assert site.rows()["demo"]["config"]["greeting"] == "你好"
    assert (site.home / "my notes/é.md").read_bytes() == "True 测\n".encode()
    assert [look(path).mode for path in (site.home / ".credentials.yaml", site.project / "private")] == [0o600] * 2
    assert "errors=0" in site.run("validate", site.home, "--boot").stdout
    assert "你好" in site.run("capture").stdout and "你好" in site.run("render", "play.yml").stdout

    site.bundle("demo", "2.0.0")
    failing = json.dumps([sys.executable, "-c", "raise SystemExit(3)"])
    assert "exited with 3" in site.refused(f"{tasks.rstrip(' ')}        - command: {{argv: {failing}}}")
    site.converge(tasks)
    site.run("rollback")
    assert site.rows()["demo"]["config"]["version"] == "1.0.0"


@pytest.mark.slow
def test_a_hand_started_harness_is_taken_over_and_a_power_command_runs(live):
    flush = f"fs.writeFileSync({json.dumps(str(live.file('flushed')))}, String(process.pid))"
    live.site.write(
        "last.mjs", f"import fs from 'node:fs'; export function apply(ctx) {{ ctx.effect(() => () => {flush}) }}"
    )
    live.apply(live.runtime() + "- dsh_row: {id: last, plugin: last.mjs}")
    process = live.start_by_hand()
    live.goal("goal")
    commands = {"sleep": [sys.executable, "-c", "import sys; open(sys.argv[1], 'x')", str(live.file("slept"))]}
    schedule = {"action": "sleep", "cron": "0 4 29 2 *", "timezone": "Asia/Shanghai"}
    live.start(f"- dsh_power_policy: {json.dumps({'commands': commands, 'schedules': [schedule]})}")
    process.wait(10)
    assert live.file("flushed").read_text() == str(process.pid) and not live.model.cut
    live.goes_on("goal")
    assert live.status()["power"]["next"]["time"] % 86400 == 20 * 3600
    live.run("power", "now", "--action", "sleep", "--yes")
    assert live.file("slept").exists()
    live.goes_on("goal")


@pytest.mark.skipif(not WINDOWS, reason="for Windows")
def test_as_an_ssh_target_whose_shell_is_cmd(site):
    """OpenSSH for Windows gives the line to cmd, as this does."""
    ask = "from dshplay.fleet.openssh import command_line; from dshplay.wire import client; import sys; print(command_line(client.command(sys.executable, None)))"
    line = subprocess.check_output([sys.executable, "-c", ask], text=True).strip()
    assert len(line) < 8000
    site.home.mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(
        f'cmd.exe /c "{line}"', env=site.env | {"DSHPLAY_STORE": str(site.root / "new")}, **pipes
    ) as host:
        reply = client.Reply(print, host.stdin.write)
        host.stdin.write(client.encode(Request("status", {"home": None, "profile": None})))
        for each in host.stdout:
            reply.feed(each.decode())
    assert reply.result("no answer")["home"] == str(site.home)


@pytest.mark.skipif("LINUX_HOST_SSH_CONFIG" not in os.environ, reason="it needs a Linux host")
def test_as_the_controller_of_a_linux_host(site):
    if "SSH_BRIDGE" in os.environ:  # wine has no ssh.exe
        ssh_bridge.install(site.root / "ssh")
        site.env["PATH"] = f"{site.root / 'ssh'};{site.env['PATH']}"
        site.env["PYTHONPATH"] += f";{site.root / 'ssh'}"
    site.write("files/folder/é.txt", "text")
    tasks = "[copy: {src: folder, dest: '~/'}, assert: {that: \"ansible_system == 'Linux'\"}, {command: cat folder/é.txt, changed_when: false}]"
    site.write("site.yml", f"- {{hosts: all, tasks: {tasks}}}")
    command = ("apply", "site.yml", "--json", "-i", "linux,", "--ssh-config", os.environ["LINUX_HOST_SSH_CONFIG"])
    assert [site.run(*command).json["hosts"]["linux"]["changed"] for _ in range(2)] == [1, 0]
