"""Real suspend and wake, which a container cannot do, in a qemu guest under software emulation."""

import json
import shutil
import socket
import subprocess
import time
import uuid

import pytest
from support import CURRENT, ROOT, eventually, free_port, guest, tool
from support.harness_api import Api
from support.model import Model, say

from dshplay import store


class Machine:
    def __init__(self, work):
        self.name, self.port, self.monitor_port = f"dshplay-vm-{uuid.uuid4().hex[:6]}", free_port(), free_port()
        root = self._prepare(work)
        subprocess.run([tool("mke2fs"), "-q", "-t", "ext4", "-d", root, work / "disk.raw", "2500M"], check=True)
        self.config = work / "ssh_config"
        self.config.write_text(
            f"Host vm\nHostName 127.0.0.1\nPort {self.port}\nUser ops\nIdentityFile {work}/key\nUserKnownHostsFile {work}/known_hosts\n"
        )
        (work / "known_hosts").write_text(
            f"[127.0.0.1]:{self.port} {(root / 'etc/ssh/ssh_host_ed25519_key.pub').read_text()}"
        )
        options = f"""-accel tcg -machine pc -cpu qemu64 -smp 1 -m 2048 -nodefaults -display none -serial file:{work}/serial.log
            -kernel {next(root.glob("boot/vmlinuz-*"))} -initrd {next(root.glob("boot/initrd.img-*"))}
            -drive file={work}/disk.raw,format=raw,if=virtio,cache=unsafe -device virtio-rng-pci -device virtio-net-pci,netdev=n
            -netdev user,id=n,restrict=on,hostfwd=tcp:127.0.0.1:{self.port}-:22 -qmp tcp:127.0.0.1:{self.monitor_port},server=on,wait=off"""
        self.process = subprocess.Popen(
            [
                tool("qemu-system-x86_64"),
                *options.split(),
                "-append",
                "root=/dev/vda rw console=ttyS0 quiet mitigations=off",
            ]
        )

    def _prepare(self, work):
        root = work / "root"
        subprocess.run(["cp", "-a", guest.image("vm", ",linux-image-amd64,udev,kmod"), root], check=True)
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", work / "key"], check=True)
        subprocess.run(
            ["chroot", root, "useradd", "--create-home", "--shell", "/bin/bash", "--password", "*", "ops"], check=True
        )
        for home in ("root", "home/ops"):
            (root / home / ".ssh").mkdir(exist_ok=True)
            shutil.copy(work / "key.pub", root / home / ".ssh/authorized_keys")
        shutil.copytree(store.root() / "runtimes" / CURRENT, root / "home/ops/.local/share/dshplay/runtimes" / CURRENT)
        (root / "etc/hostname").write_text(self.name)
        (root / "etc/systemd/network/10-lan.network").write_text("[Match]\nName=en*\n[Network]\nAddress=10.0.2.15/24\n")
        subprocess.run(
            [
                "chroot",
                root,
                "sh",
                "-c",
                "chown -R ops: /home/ops; systemctl enable systemd-networkd; systemctl mask systemd-networkd-wait-online",
            ],
            check=True,
        )
        return root

    def ssh(self, command, user="ops"):
        argv = ["ssh", "-q", "-F", self.config, "-o", "ConnectTimeout=20", f"{user}@vm", command]
        return subprocess.run(argv, capture_output=True, text=True, timeout=120).stdout.strip()

    @property
    def guard(self):
        return f'[ "$(hostname)" = {self.name} ] && [ "$(cat /sys/class/dmi/id/sys_vendor)" = QEMU ]'

    def monitor(self, command):
        with socket.create_connection(("127.0.0.1", self.monitor_port)) as connection:
            connection.sendall(
                b"".join(json.dumps({"execute": each}).encode() for each in ("qmp_capabilities", command))
            )
            answers = (message["return"] for message in map(json.loads, connection.makefile()) if "return" in message)
            return (next(answers), next(answers))[1]

    def sleeps_and_wakes(self):
        eventually(lambda: self.monitor("query-status")["status"] == "suspended", 300)
        time.sleep(4)
        self.monitor("system_wakeup")
        eventually(lambda: self.ssh("hostname") == self.name, 300)


@pytest.fixture
def machine(site):
    made = Machine(site.root)
    yield made
    made.process.kill()
    made.process.wait()
    shutil.rmtree(site.root / "root")
    (site.root / "disk.raw").unlink()


def test_suspend_and_wake(site, machine):
    eventually(lambda: machine.ssh(f"{machine.guard} && echo the guest") == "the guest", 600)
    model, port, reach = Model(), free_port(), ["-i", "vm,", "--ssh-config", machine.config]
    site.timeout = 1200

    def status():
        return site.run("status", "--json", *reach).json["hosts"]["vm"]

    site.run("apply", ROOT / "playbooks/power-permission.yml", *reach, "-e", "power_user=ops ansible_user=root")
    site.write(
        "site.yml",
        f"""
        - hosts: all
          tasks:
            - dsh_runtime: {{version: {CURRENT}}}
            - dsh_credential: {{name: DEEPSEEK_API_KEY, value: any-key}}
            - dsh_service: {{port: {port}, boot_timeout: 10m, env: {{DEEPSEEK_BASE_URL: "{model.url}", DSH_TELEMETRY_DISABLED: "1"}}}}
            - dsh_power_policy: {{default_action: sleep, grace: 2s}}
    """,
    )
    site.run("apply", "site.yml", *reach)
    forwards = ["-L", f"{port}:127.0.0.1:{port}", "-R", f"{model.server_port}:127.0.0.1:{model.server_port}"]
    tunnel = subprocess.Popen(
        ["ssh", "-F", machine.config, *forwards, "vm", "echo up; cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    tunnel.stdout.readline()
    api, pid = Api(site.run("url", *reach).stdout.strip()), status()["pid"]
    api.create("/home/ops", "work")

    site.run("power", "arm", *reach)
    api.prompt("work", model.script("before", say(3)))
    machine.sleeps_and_wakes()
    assert model.finished("before") and not model.cut
    api.prompt("work", model.script("after"))
    eventually(lambda: model.finished("after"), 50)  # sooner than the gate would open without a wake
    assert (status()["pid"], status()["power"]["state"]) == (pid, "off")

    site.run("power", "arm", "--grace", "1h", *reach)
    machine.ssh(f"{machine.guard} && systemctl suspend", user="root")
    machine.sleeps_and_wakes()
    eventually(lambda: status()["power"]["detail"] == "the machine has rebooted or slept")
    tunnel.kill()
    tunnel.communicate()
