"""A sandbox host under systemd-nspawn: real systemd, sshd and harness, and the user `ops`. Not a security boundary."""

import ctypes
import http.client
import json
import os
import shlex
import socket
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import testinfra

from dshplay import store
from support import debian_image, eventually, lacking, tool
from support.harness_api import Api
from support.live import Live
from support.model import Model
from support.relay import Relay

_PACKAGES = (
    "systemd,systemd-sysv,dbus,dbus-user-session,libpam-systemd,polkitd,openssh-server,python3,procps,sudo,tzdata"
)
_PREFIX = "dshplay-test-"
_NETWORK_NAMESPACE = 0x40000000


def image(name="guest", more=""):
    if sys.platform != "linux" or os.geteuid():
        lacking("Linux and root, for a sandbox host")

    tool("systemd-nspawn")
    return debian_image(name, "bookworm", "minbase", _PACKAGES + more)


def _remove_cgroup(path):
    (path / "cgroup.kill").write_text("1")
    eventually(lambda: "populated 0" in (path / "cgroup.events").read_text())
    for directory, _, _ in os.walk(path, topdown=False):
        os.rmdir(directory)


class Guest:
    def __init__(self, work, root_image):
        self.name, self.work = f"{_PREFIX}{os.getpid()}-{uuid.uuid4().hex[:6]}", work
        work.mkdir()
        cgroups = Path(
            subprocess.check_output(["findmnt", "-n", "-t", "cgroup2", "-o", "TARGET"], text=True).split()[0]
        )
        for stale in cgroups.glob(f"{_PREFIX}*"):
            if not Path("/proc", stale.name.split("-")[2]).exists():
                _remove_cgroup(stale)
        self._cgroup = cgroups / self.name
        self._cgroup.mkdir()
        subprocess.run([tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", work / "key"], check=True)
        boot = shlex.join(
            map(str, ["bash", Path(__file__).with_name("guest.sh"), root_image, work, self.name, store.root()])
        )
        inner = f"{tool('ip')} link set lo up; exec unshare --mount --cgroup --pid --fork --kill-child --mount-proc --propagation private {boot}"
        outer = f"echo $$ > {self._cgroup}/cgroup.procs; exec unshare --net sh -c {shlex.quote(inner)}"
        self.process = subprocess.Popen(["sh", "-c", outer], stdin=subprocess.DEVNULL)
        eventually(lambda: os.readlink(f"/proc/{self.process.pid}/ns/net") != os.readlink("/proc/self/ns/net"))
        self._network = os.open(f"/proc/{self.process.pid}/ns/net", os.O_RDONLY)
        self.relay = Relay(lambda: self.connect(22))
        key = (root_image / "etc/ssh/ssh_host_ed25519_key.pub").read_text()
        (work / "known_hosts").write_text(f"[127.0.0.1]:{self.relay.port} {key}")
        self.config = work / "ssh_config"
        self.config.write_text(self.ssh_block("guest"))
        self.ops, self.root = (
            testinfra.get_host(f"ssh://{user}@guest", ssh_config=str(self.config), controlpersist=0)
            for user in ("ops", "root")
        )
        self.root.backend.controlpersist = self.ops.backend.controlpersist = 0

    def ssh_block(self, alias):
        settings = f"HostName 127.0.0.1\nPort {self.relay.port}\nUser ops\nIdentityFile {self.work}/key\nUserKnownHostsFile {self.work}/known_hosts\n"
        return f"Host {alias}\n{settings}"

    def inside(self, make):
        """Sockets that `make` opens are on the guest's loopback."""

        def enter():
            assert ctypes.CDLL(None).setns(self._network, _NETWORK_NAMESPACE) == 0
            return make()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(enter).result()

    def connect(self, port):
        return self.inside(lambda: socket.create_connection(("127.0.0.1", port)))

    def boot_id(self):
        argv = [
            "ssh",
            "-q",
            "-F",
            self.config,
            "guest",
            "systemctl is-system-running --wait >/dev/null; cat /proc/sys/kernel/random/boot_id",
        ]
        return subprocess.run(argv, capture_output=True, text=True, timeout=90).stdout.strip()

    def wait(self):
        eventually(self.boot_id, 90)
        return self

    def verify(self):
        """Must hold before anything in this guest is allowed a real power action."""
        facts = self.root.check_output("hostname; systemd-detect-virt; readlink /proc/self/ns/pid").split()
        assert facts[:2] == [self.name, "systemd-nspawn"] and facts[2] != os.readlink("/proc/self/ns/pid")

    def reboot(self):
        before = self.boot_id()
        guard = f'[ "$(hostname)" = {self.name} ] && [ "$(systemd-detect-virt)" = systemd-nspawn ]'
        self.verify()
        subprocess.run(["ssh", "-q", "-F", self.config, "root@guest", f"{guard} && systemctl reboot"], timeout=60)
        eventually(lambda: self.boot_id() not in ("", before), 90)

    def path(self, inside):
        """A file that the guest has written, seen from outside."""
        return self.work / "upper" / str(inside).lstrip("/")

    def close(self):
        self.relay.close()
        _remove_cgroup(self._cgroup)
        self.process.wait()
        os.close(self._network)


class LiveGuest(Live):
    """The same work, on a harness under the guest's systemd."""

    manager = "auto"

    def __init__(self, site, guest):
        self.site, self.guest, self.port, self.cwd = site, guest, 3080, Path("/home/ops")
        self.model = guest.inside(Model)
        self.env = {
            "DEEPSEEK_BASE_URL": self.model.url,
            "DSH_PERMISSION_MODE": "danger-full-access",
            "DSH_TELEMETRY_DISABLED": "1",
        }
        self.reach = ["-i", "guest,", "--ssh-config", guest.config]

    def run(self, *args, rc=0):
        return self.site.run(*args, *self.reach, rc=rc)

    def playbook(self, tasks, play=""):
        path = self.site.playbook(tasks, play, harness=False)
        path.write_text(path.read_text().replace("hosts: localhost", "hosts: all"))
        return path

    def apply(self, tasks, *args, rc=0, play=""):
        return self.run("apply", self.playbook(tasks, play), "--json", *args, rc=rc).json["hosts"]["guest"]

    def end(self, pid):
        self.guest.ops.check_output(f"kill -9 {pid}")

    def _ask(self, call):
        with socket.socket(socket.AF_UNIX) as keeper:
            directory = os.open(
                f"/proc/{self.guest.process.pid}/root{self.guest.work}/root/home/ops/.dsh/.dshplay", os.O_RDONLY
            )
            try:
                keeper.connect(f"/proc/self/fd/{directory}/keeper.sock")
            finally:
                os.close(directory)
            keeper.sendall(json.dumps({"id": 1, "call": call}).encode() + b"\n")
            return json.loads(keeper.makefile().readline())["result"]

    def log_in(self):
        def connect():
            connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
            connection.sock = self.guest.connect(self.port)
            return connection

        self.api = Api(self._ask("url"), connect)
        return self

    def status(self):
        try:
            return self._ask("status")
        except OSError, ValueError:
            return {"state": "offline", "boot_id": None}

    def log(self):
        logs = (self.guest.path(f"/home/ops/.dsh/.dshplay/{name}.log") for name in ("keeper", "harness"))
        return "\n".join(path.read_text()[-6000:] for path in logs if path.exists())

    def file(self, name):
        return self.guest.path(self.cwd / name)

    def go(self):
        self.guest.ops.check_output("touch go")

    def close(self):
        self.model.shutdown()
        self.model.server_close()
