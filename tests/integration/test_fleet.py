import getpass
import json
import os
import pickle
import signal
import subprocess
import sys

import pytest
from support import eventually, free_port, lacking, tool
from support.sshd import Sshd

from dshplay import store
from dshplay.playbook.inventory import Inventory
from dshplay.playbook.planner import Options
from dshplay.playbook.project import Project
from dshplay.playbook.reading import Reader

NAMES = ["one", "two", "three", "four"]


class Fleet:
    def __init__(self, site):
        passed_on = (
            "HOME",
            "PATH",
            "DSHPLAY_STORE",
            "PKG_NATIVE_CACHE_PATH",
            "DEEPSEEK_BASE_URL",
            "DSH_TELEMETRY_DISABLED",
        )
        self.site, self.sshd = (
            site,
            Sshd(site.root / "sshd", {name: site.env[name] for name in passed_on}, round_trip=0),
        )
        self.inventory()

    def inventory(self, **of_host):
        hosts = {name: {"dsh_home": f"~/{name}", **of_host.get(name, {})} for name in NAMES}
        shared = {"dsh_bin": str(self.site.dsh_bin), "ansible_python_interpreter": sys.executable}
        self.site.write("hosts.yml", json.dumps({"all": {"hosts": hosts, "vars": shared}}))

    def arguments(self, tasks, play=""):
        path = self.site.playbook(tasks, play, harness=False)
        path.write_text(path.read_text().replace("hosts: localhost", "hosts: all"))
        return ["apply", path, "--json", "-i", "hosts.yml", "--ssh-config", self.sshd.config]

    def apply(self, tasks, *args, play="", rc=0):
        self.last = self.site.run(*self.arguments(tasks, play), *args, rc=rc)
        return [host["outcome"] for host in self.last.json["hosts"].values()]

    def run(self, *args, rc=0):
        return self.site.run(*args, "-i", "hosts.yml", "--ssh-config", self.sshd.config, rc=rc)

    def env(self):
        paths = (self.site.user / name / ".env" for name in NAMES)
        return [path.read_text().strip() if path.exists() else None for path in paths]


@pytest.fixture
def fleet(site):
    made = Fleet(site)
    yield made
    made.sshd.close()


SET = "- dsh_env: {name: A, value: %s}\n"
FAIL_ON = "- {command: 'false', when: inventory_hostname == '%s'}\n"


@pytest.mark.slow
def test_a_failed_batch_stops_the_rollout_and_a_second_run_goes_on(fleet):
    assert fleet.apply(SET % 1 + FAIL_ON % "two", play="serial: [1, 50%]", rc=1) == [
        "changed",
        "rolled back",
        "changed",
        "not started",
    ]
    assert fleet.env() == ["A=1", None, "A=1", None]
    assert fleet.apply(SET % 1, play="serial: 1") == ["ok", "changed", "ok", "changed"]
    assert fleet.apply(SET % 2, "--check", "--fail-on-drift", "-l", "t*", rc=3) == ["changed"] * 2
    assert fleet.apply(SET % 2 + FAIL_ON % "two", play="serial: 2\nmax_fail_percentage: 50", rc=1) == [
        "changed",
        "rolled back",
        "changed",
        "changed",
    ]
    assert fleet.apply(SET % 3 + FAIL_ON % "three", "--rollback-on-failure", play="serial: 1", rc=1) == [
        "rolled back"
    ] * 3 + ["not started"]
    assert fleet.env() == ["A=2", "A=1", "A=2", "A=2"]
    fleet.run("rollback", "-l", "four")
    assert fleet.env()[3] == "A=1"
    shown = [line.split()[:2] for line in fleet.run("status").stdout.splitlines()[1:5]]
    assert shown == [[name, "offline"] for name in NAMES]
    assert all(each["last_change"] for each in fleet.run("status", "--json").json["hosts"].values())


@pytest.mark.slow
def test_a_host_that_crashes_during_the_soak_is_rolled_back(fleet):
    site = fleet.site
    site.write(
        "late.mjs",
        "export function apply() { if (!process.env.DSH_HOME.includes('scratch')) setTimeout(() => process.exit(1), 5000) }",
    )
    fleet.apply(f"- dsh_service: {{port: {free_port()}}}", "-l", "one")
    assert (
        fleet.apply("- dsh_row: {id: late, plugin: late.mjs}", play="serial: 1\nsoak: 20s", rc=1)
        == ["rolled back"] + ["not started"] * 3
    )
    assert "late" not in (site.user / "one/profiles/web/cordis.patch.yml").read_text()
    assert "has gone" in fleet.run("logs", "-l", "one").stdout and "online" in fleet.run("restart", "-l", "one").stdout


@pytest.mark.slow
def test_a_closed_desktop_application_does_not_fail_the_soak(site):
    site.apply("- dsh_runtime: {version: 0.2.1rc2}")
    site.apply("- dsh_service: {manager: desktop}")
    assert site.apply("- dsh_env: {name: LEVEL, value: 1}", play="soak: 1s").host["outcome"] == "changed"


def test_each_host_s_trouble_is_its_own(fleet):
    site = fleet.site
    noisy = site.write(
        "noisy", f'#!/bin/sh\necho Welcome; printf "no newline"; echo warning >&2; exec {sys.executable} "$@"\n'
    )
    noisy.chmod(0o755)
    fleet.inventory(
        one={"ansible_python_interpreter": str(noisy)},
        two={"ansible_python_interpreter": "/no/python"},
        three={"ansible_port": free_port()},
    )
    assert fleet.apply(SET % 1, rc=4) == ["changed", "failed", "unreachable", "changed"]
    assert "needs Python 3.10 or later as /no/python" in fleet.last.stdout


@pytest.mark.parametrize("jump", [False, True])
@pytest.mark.parametrize("known", ["unknown", "changed"])
def test_host_keys(fleet, known, jump):
    sshd = fleet.sshd
    sshd.config.write_text(f"Host one\nProxyJump hop\nPort {sshd.port}\n" * jump + sshd.config.read_text())
    assert fleet.apply("- debug:", "-l", "one") == ["ok"]
    other = f"[127.0.0.1]:{sshd.relay.port} {(sshd.work / 'key.pub').read_text()}" * (known == "changed")
    trusted = sshd.known_hosts.read_text().splitlines(keepends=True)[0] + other
    sshd.known_hosts.write_text(trusted)
    assert fleet.apply("- debug:", "-l", "one", rc=4) == ["unreachable"]
    whose = f"the host key of {'the jump host ' * jump}127.0.0.1 port {sshd.relay.port}"
    assert f"{whose} {'is not known' if known == 'unknown' else 'has changed'}" in fleet.last.stdout
    assert known == "unknown" or f"-R '[127.0.0.1]:{sshd.relay.port}'" in fleet.last.stdout
    assert sshd.known_hosts.read_text() == trusted


def test_connection_variables_and_the_agent(fleet):
    site, sshd = fleet.site, fleet.sshd
    sshd.config.write_text(f"UserKnownHostsFile {sshd.known_hosts}\n")
    sshd.as_default(site)
    site.write("site.yml", "- hosts: all\n  tasks: [debug: ]")
    variables = f"ansible_user={getpass.getuser()} ansible_python_interpreter={sys.executable}"
    command = (
        "apply",
        "site.yml",
        "-i",
        "named,",
        "-e",
        f"{variables} ansible_host=127.0.0.1 ansible_port={sshd.port}",
    )
    site.env.pop("SSH_AUTH_SOCK", None)
    site.run(*command, rc=4)
    site.run(*command, "-e", f"ansible_ssh_private_key_file={sshd.work}/key")
    site.env["SSH_AUTH_SOCK"] = f"/tmp/dshplay-agent-{os.getpid()}"
    with subprocess.Popen([tool("ssh-agent"), "-D", "-a", site.env["SSH_AUTH_SOCK"]], stdout=subprocess.PIPE) as agent:
        agent.stdout.readline()
        subprocess.run(["ssh-add", "-q", sshd.work / "key"], env=site.env, check=True)
        run = site.run(*command, rc=None)
        agent.terminate()
    assert run.rc == 0, run.output


WAIT = "- command: sh -c 'touch {{ dsh_home }}.began; while ! test -e go; do sleep 0.05; done; exit %d'\n"


@pytest.mark.parametrize("rc", [0, 1])
def test_a_lost_link_is_unknown_and_the_host_ends_its_change_alone(fleet, rc):
    site = fleet.site
    run = site.start(*fleet.arguments(SET % 1 + WAIT % rc + "- dsh_env: {name: B, value: 2}"), "-l", "one")
    eventually((site.user / "one.began").exists)
    fleet.sshd.relay.cut()
    assert (json.loads(run.communicate()[0])["hosts"]["one"]["outcome"], run.returncode) == ("unknown", 4)
    (site.user / "go").touch()
    eventually(lambda: not (site.user / "one/.dshplay/lock").exists())
    assert fleet.env()[0] == (None if rc else "A=1\nB=2")


def test_ctrl_c_starts_no_new_host_and_no_secret_is_on_a_command_line(fleet):
    site = fleet.site
    site.env["MY_TOKEN"] = "s3cr3t-value"
    run = site.start(*fleet.arguments(SET % "\"{{ lookup('env', 'MY_TOKEN') }}\"" + WAIT % 0), "--forks", "1", "--diff")
    eventually((site.user / "one.began").exists)
    assert b"s3cr3t" not in subprocess.check_output(["ps", "-eww", "-o", "args"])
    run.send_signal(signal.SIGINT)
    assert "Starting no new host" in run.stderr.readline() + run.stderr.readline()
    (site.user / "go").touch()
    output = run.communicate()[0]
    assert [host["outcome"] for host in json.loads(output)["hosts"].values()] == ["changed"] + ["not started"] * 3
    assert run.returncode == 1 and "s3cr3t" not in output


@pytest.mark.parametrize("form", ["key-of-%s", "{api_key: key-of-%s}", "\"{{ lookup('env', 'TOKEN_%s') }}\""])
def test_a_host_gets_only_its_own_secrets(site, monkeypatch, form):
    for name in ("one", "two"):
        monkeypatch.setenv(f"TOKEN_{name}", f"key-of-{name}")
    keys = f"{{one: {form % 'one'}, two: {form % 'two'}}}"
    hosts = site.write(
        "hosts.yml",
        "all: {hosts: {one: , two: }, vars: {keys: " + keys + ", unused: unused-secret}}",
    )
    playbook = site.write(
        "site.yml",
        "- hosts: all\n  vars: {mine: '{{ keys[inventory_hostname] }}'}\n  tasks: [dsh_env: {name: A, value: '{{ ansible_system }}{{ mine }}'}]",
    )
    reader = Reader()
    (rollout,) = Project(playbook, reader, Inventory(reader, (str(hosts),)), Options({})).rollouts()
    sent = pickle.dumps(rollout.batches[0][0][1])
    assert b"key-of-one" in sent and b"key-of-two" not in sent and b"unused-secret" not in sent


def test_a_full_disk(fleet):
    if os.geteuid():
        lacking("root")
    home = fleet.site.user / "one"
    home.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "none", home], check=True)
    try:
        fleet.apply(SET % 1)
        subprocess.run(["dd", "if=/dev/zero", f"of={home}/filler"], capture_output=True)
        assert fleet.apply(SET % 2, rc=1) == ["failed", "changed", "changed", "changed"]
        assert "No space left" in fleet.last.stdout and fleet.env()[0] == "A=1"
        assert not list(home.glob("*.lock"))
    finally:
        subprocess.run(["umount", home], check=True)


def test_ansible_s_inventories_and_vaults(site):
    def build(directory):
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "--quiet", "--target", directory, "ansible-core~=2.22"], check=True
        )

    site.write("hosts.ini", "[web]\nlocalhost size=3\n")
    site.write("group_vars/web/vault.yml", "db_pass: whole-file\n")
    site.write("site.yml", "- hosts: web\n  tasks: [copy: {content: '{{ size }} {{ db_pass }}', dest: out}]")
    plain = dict(site.env)
    ansible = store.provide("tools/ansible-for-tests", build)
    site.env |= {
        "PYTHONPATH": str(ansible),
        "ANSIBLE_VAULT_PASSWORD_FILE": str(site.write("password", "pw")),
        "LC_ALL": "C.UTF-8",
    }
    for name in ("vault", "inventory"):
        site.write(f"bin/ansible-{name}", f'#!/bin/sh\nexec {sys.executable} -m ansible.cli.{name} "$@"\n').chmod(0o755)
    site.env["PATH"] = f"{site.project}/bin:{site.env['PATH']}"
    subprocess.run(
        ["bin/ansible-vault", "encrypt", "group_vars/web/vault.yml"],
        cwd=site.project,
        env=site.env,
        check=True,
        capture_output=True,
        input="",
    )
    assert "whole-file" not in site.run("apply", "site.yml", "-i", "hosts.ini", "--diff").output
    assert (site.project / "out").read_text() == "3 whole-file"
    # Away from the playbook, under a name that gives nothing away.
    site.write("staging/hosts.ini", "[web]\nlocalhost\n")
    vault = site.write("staging/group_vars/web.yml", "colour: deep-sea-green\n")
    subprocess.run(
        ["bin/ansible-vault", "encrypt", vault],
        cwd=site.project,
        env=site.env,
        check=True,
        capture_output=True,
        input="",
    )
    site.write("show.yml", "- hosts: web\n  tasks: [debug: {var: colour}, copy: {content: '{{ colour }}', dest: out}]")
    assert "deep-sea-green" not in site.run("apply", "show.yml", "-i", "staging/hosts.ini", "--diff").output
    assert (site.project / "out").read_text() == "deep-sea-green"
    site.env = plain | {"PATH": "/nowhere"}
    assert "needs ansible-inventory" in site.run("apply", "site.yml", "-i", "hosts.ini", rc=2).stderr
    assert (
        "vault.yml:1:1: this is an Ansible vault"
        in site.run("apply", "site.yml", "-i", site.write("hosts.yml", "web: {hosts: {localhost: }}"), rc=2).stderr
    )


def test_a_host_asks_for_what_needs_its_values_and_delegates_over_ssh(fleet):
    fleet.site.write("Linux.yml", SET % "'{{ said.stdout }}'")
    tasks = """
        - {command: "echo {{ inventory_hostname }}", delegate_to: four, register: said}
        - include_tasks: "{{ ansible_system }}.yml"
          when: said.rc == 0
    """
    assert fleet.apply(tasks, "-l", "one,two") == ["changed"] * 2
    assert fleet.env() == ["A=one", "A=two", None, None]
