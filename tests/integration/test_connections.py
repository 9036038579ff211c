"""Connections to hosts: kept for reuse, dropped by a busy server, and lost."""

import json
import os
import socket
import sys
import tempfile
from pathlib import Path

import pexpect
import pytest
from support import eventually, kill, tool
from support.relay import Relay
from support.site import DSHPLAY
from support.sshd import Sshd

from dshplay.fleet import reuse, ssh
from dshplay.fleet.openssh import Route
from dshplay.playbook.inventory import Connection
from dshplay.playbook.planner import Target
from dshplay.wire.request import Request

QUICK = {"KexAlgorithms": "curve25519-sha256"}


class Server:
    def __init__(self, site, **settings):
        self.site = site
        env = {name: site.env[name] for name in ("HOME", "DSHPLAY_STORE")}
        self.sshd = Sshd(site.root / "sshd", env, round_trip=0, **QUICK | settings)
        self.variables = {"ansible_python_interpreter": sys.executable, "dsh_home": "~/{{ inventory_hostname }}"}

    def arguments(self, task="debug: ", hosts=("one",), plays=1, play=""):
        self.site.write("hosts.yml", json.dumps({"all": {"hosts": dict.fromkeys(hosts), "vars": self.variables}}))
        self.site.write("site.yml", f"- {{hosts: all, {play} tasks: [{{{task}}}]}}\n" * plays)
        return ["apply", "site.yml", "-i", "hosts.yml", "--ssh-config", self.sshd.config]

    def apply(self, *args, rc=0, **options):
        return self.site.run(*self.arguments(*args, **options), rc=rc)

    def shell(self, script):
        run = self.site.run(*self.arguments(f"shell: '{script} > said'"))
        return (self.site.user / "said").read_text().strip() if run.rc == 0 else None

    def configure(self, lines):
        self.sshd.config.write_text(f"{lines}\n{self.sshd.config.read_text()}")

    def ask(self):
        """In this process."""
        target = Target("one", Connection("one"), sys.executable, None)
        request = Request("history", {"home": str(self.site.home), "profile": None})
        return ssh.Trip(target, request, print).make(str(self.sshd.config))


@pytest.fixture
def serve(site):
    made = []
    yield lambda **settings: made.append(Server(site, **settings)) or made[-1]
    for each in made:
        each.sshd.close()


@pytest.fixture
def server(serve):
    return serve()


def test_one_login_serves_several_plays_and_runs(server):
    server.apply(plays=2)
    server.apply()
    assert server.sshd.logins() == 1


def test_a_change_of_config_inventory_or_keys_ends_the_kept_connection(server):
    site, sshd = server.site, server.sshd
    included, revoked = site.write("included", ""), site.write("revoked", "")
    server.configure(f"Include {included}\nRevokedHostKeys {revoked}")
    server.apply()
    included.write_text("Host a-jump-host\nPort 2\n")
    server.apply()
    server.variables["ansible_ssh_common_args"] = "-C"
    server.apply()
    assert sshd.logins() == 3
    eventually(lambda: len(sshd.connections()) == 1)
    revoked.write_text((sshd.work / "host_key.pub").read_text())
    assert "is revoked" in server.apply(rc=4).stdout
    eventually(lambda: not sshd.connections())


@pytest.mark.slow
def test_a_jump_host_whose_key_is_revoked_is_not_used_again(server):
    revoked = server.site.write("revoked", "")
    server.configure(f"Host one\nProxyJump hop\nHost hop\nRevokedHostKeys {revoked}")
    server.apply()
    revoked.write_text((server.sshd.work / "host_key.pub").read_text())
    assert "jump host 127.0.0.1 port" in server.apply(rc=4).stdout


@pytest.mark.parametrize(
    ("config", "options", "is_kept"),
    [
        ("", [], True),
        ("ControlMaster no", [], False),
        ("Host one\nControlPath none", [], False),
        ("controlpersist=no", [], False),
        ("ControlMaster auto\nControlPath ~/.ssh/%C", [], False),
        ("Host other\nControlMaster no", [], True),
        ("", ["-o", "ControlMaster=no"], False),
        ("", ["-Snone"], False),
    ],
)
def test_what_the_user_says_of_sharing_stands(tmp_path, config, options, is_kept):
    (tmp_path / "config").write_text(config + "\n")
    route = Route(tool("ssh"), ["-F", str(tmp_path / "config"), *options], "one")
    assert bool(reuse.socket_for("one", route)) == is_kept


def test_a_proxy_that_may_lead_elsewhere_gets_a_new_connection(tmp_path, monkeypatch):
    script = tmp_path / "proxy"
    script.write_text("one")
    route = Route(tool("ssh"), ["-F", os.devnull, f"-oProxyCommand={script} %h"], "one")
    sockets = [reuse.socket_for("one", route), reuse.socket_for("one", route)]
    monkeypatch.setenv("CLOUD_PROFILE", "production")
    sockets.append(reuse.socket_for("one", route))
    script.write_text("another")
    sockets.append(reuse.socket_for("one", route))
    assert sockets[0] == sockets[1] and len(set(sockets)) == 3


def test_a_pattern_is_not_taken_for_an_address_when_there_is_no_inventory(site):
    site.run("validate", site.write("site.yml", "- {hosts: 'web:&live, db', tasks: [debug: ]}"))


def test_sockets_are_not_put_where_others_can_reach_them(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as runtime:
        monkeypatch.setenv("XDG_RUNTIME_DIR", runtime)
        route = Route(tool("ssh"), ["-F", os.devnull], "one")
        directory = reuse.socket_for("one", route).parent
        assert (directory.parent, directory.stat().st_mode & 0o777) == (Path(runtime), 0o700)
        directory.chmod(0o755)
        assert reuse.socket_for("one", route).parent != directory


@pytest.mark.slow
def test_a_kept_connection_that_has_died_is_replaced(server):
    server.apply()
    server.sshd.relay.cut()
    server.apply()
    assert server.sshd.logins() == 2


@pytest.mark.slow
def test_a_standby_serves_later_runs_and_ends_with_its_connection(server):
    def parent_of_the_run():
        return int(server.shell("ps -o ppid= -p $PPID"))

    first, standby, again = parent_of_the_run(), parent_of_the_run(), parent_of_the_run()
    assert first != standby == again and standby in server.site.processes()
    kill(standby)
    eventually(lambda: standby not in server.site.processes())
    parent_of_the_run()
    successor = parent_of_the_run()
    assert successor != standby and successor in server.site.processes()
    server.sshd.disconnect()
    eventually(lambda: successor not in server.site.processes())


def test_a_standby_does_not_serve_a_session_with_other_variables(serve):
    server = serve(AcceptEnv="LEVEL")
    server.configure("SendEnv LEVEL")
    for level in ("1", "2"):
        server.site.env["LEVEL"] = level
        assert server.shell("echo $LEVEL") == level
    assert server.sshd.logins() == 1


def test_a_standby_does_not_serve_a_process_from_outside_its_connection(server):
    connection = int(server.shell("ps -o ppid= -p $PPID"))
    (path,) = Path(server.site.env["DSHPLAY_STORE"], "standby").glob(f"{connection}-*")
    folder = os.open(path.parent, os.O_RDONLY)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as peer:
        peer.settimeout(60)
        peer.connect(f"/proc/self/fd/{folder}/{path.name}")
        assert peer.recv(1) == b""  # it did not even wait to hear what we want
    os.close(folder)


def test_a_run_that_a_standby_serves_and_that_is_killed_is_unknown_and_not_repeated(server):
    server.apply()
    run = server.apply("shell: 'echo once >> ran; kill -9 $PPID'", rc=4)
    assert "UNKNOWN" in run.stdout and (server.site.user / "ran").read_text() == "once\n"


def test_a_dropped_connection_is_tried_again_and_the_play_runs_once(server):
    drops = iter(range(2))

    def connect():
        if next(drops, None) is not None:
            raise OSError
        return socket.create_connection(("127.0.0.1", server.sshd.port))

    busy = Relay(connect)
    server.configure(f"Port {busy.port}\nHostKeyAlias [127.0.0.1]:{server.sshd.port}")
    server.apply("shell: 'echo once >> ran'")
    busy.close()
    assert next(drops, None) is None and (server.site.user / "ran").read_text() == "once\n"


@pytest.mark.slow
def test_25_hosts_get_through_a_jump_host_that_takes_3_at_a_time(site, server):
    bastion = Sshd(site.root / "bastion", {"HOME": site.user}, MaxStartups=3, LogLevel="VERBOSE", **QUICK)
    try:
        server.configure(bastion.config.read_text().replace("Host *", "Host bastion") + "Host h*\nProxyJump bastion")
        server.apply("shell: 'echo {{ inventory_hostname }} >> ran'", hosts=[f"h{number}" for number in range(25)])
        assert "MaxStartups" in (bastion.work / "log").read_text()
    finally:
        bastion.close()
    ran = (site.user / "ran").read_text().split()
    assert len(ran) == len(set(ran)) == 25


def test_a_refused_login_is_not_tried_again(server):
    server.configure("User no-such-user")
    server.apply(rc=4)
    assert (server.sshd.work / "log").read_text().count("Invalid user no-such-user") == 1


def test_a_link_that_is_lost_before_the_host_answers_is_unknown_and_not_tried_again(server):
    site = server.site
    python = site.write("python", "#!/bin/sh\nread request; echo once >> ~/ran; exec sleep 600\n")
    python.chmod(0o755)
    server.variables["ansible_python_interpreter"] = str(python)
    run = site.start(*server.arguments())
    eventually((site.user / "ran").exists)
    server.sshd.relay.cut()
    assert "UNKNOWN" in run.communicate()[0] and (site.user / "ran").read_text() == "once\n"


def test_a_server_that_never_greets_is_given_up(server, monkeypatch):
    monkeypatch.setattr(Route, "seconds_to_connect", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        server.configure(f"Port {mute.getsockname()[1]}")
        assert server.ask() == ("unreachable", {}, "no answer within 0.3 s")


@pytest.mark.slow
def test_a_host_that_falls_silent_is_unknown(server, monkeypatch):
    monkeypatch.setattr(ssh, "SILENCE", 0.3)
    python = server.site.write("python", """#!/bin/sh\necho 'dshplay-event:{"event": "alive"}'; exec sleep 600\n""")
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    assert server.ask().status == "unknown"


def test_without_sharing_as_on_windows_each_request_logs_in(serve, site, monkeypatch):
    site.env["DSHPLAY_STORE"] = str(site.root / "empty")
    server = serve()
    monkeypatch.setattr(reuse, "WINDOWS", True)
    assert [server.ask().status for _ in range(2)] == ["done"] * 2 and server.sshd.logins() == 2


@pytest.mark.slow
def test_what_a_config_asks_for_a_person_s_sessions_is_left_out(server):
    server.configure("RemoteCommand tmux\nRequestTTY force\nPermitLocalCommand yes\nLocalCommand touch local")
    server.apply()
    assert not (server.site.project / "local").exists()


def test_jump_hosts_in_a_circle_are_refused(server):
    server.configure("Host one\nProxyJump two\nHost two\nProxyJump one\nPort 2")
    assert "lead in a circle" in server.apply(rc=4).stdout


def test_a_controller_without_ssh_is_told_so(server):
    server.site.env["PATH"] = "/nowhere"
    assert "needs OpenSSH's client" in server.apply(rc=4).stdout


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"ansible_host": "-V"}, "would read as an option"),
        ({"ansible_host": "one two"}, "would read as an option"),
        ({"ansible_user": "a;b"}, "would read as an option"),
        ({"ansible_ssh_common_args": "-o 'Port=1"}, "hosts.yml:1:"),
        ({"ansible_ssh_common_args": "-o ProxyCommand=nc two 22"}, "'two' is not a whole option"),
        ({"ansible_ssh_extra_args": "-C -o"}, "'-o' is not a whole option"),
        ({"ansible_ssh_common_args": "-o SetEnv=A={{ api_token }}", "api_token": "s3cr3t-v4lue-1"}, "holds a secret"),
    ],
)
def test_a_connection_variable_that_ssh_would_misread_is_refused(site, variables, message):
    site.write("hosts.yml", json.dumps({"all": {"hosts": {"one": {"ansible_ssh_executable": "false"} | variables}}}))
    site.write("site.yml", "- {hosts: all, tasks: [debug: ]}")
    said = site.run("apply", "site.yml", "-i", "hosts.yml", rc=2).stderr
    assert message in said and "s3cr3t" not in said


@pytest.mark.slow
def test_a_rollout_at_a_terminal_shows_its_batches_and_hosts(server):
    site = server.site
    wait = "shell: 'test {{ inventory_hostname }} != b && until test {{ inventory_hostname }} != c -o -e go; do sleep 0.05; done'"
    play = "serial: 2, max_fail_percentage: 50,"
    arguments = [str(word) for word in server.arguments(wait, hosts="abcd", play=play)]
    terminal = pexpect.spawn(DSHPLAY, arguments, cwd=site.project, env=site.env, encoding="utf-8", timeout=60)
    terminal.expect_exact("batch 2 of 2, 3 of 4 hosts done, 1 failed")
    (site.user / "go").touch()
    assert "hosts done" not in terminal.read().partition("PLAY RECAP")[2]
    assert "hosts done" not in site.run(*arguments, rc=1).output
