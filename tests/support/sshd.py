"""A real sshd on loopback, for the current user. Any number of host names lead to it."""

import getpass
import os
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from support import eventually, free_port, lacking, tool
from support.relay import Relay


class Sshd:
    def __init__(self, work, env, round_trip=None, **more):
        self.work, self.port = work, free_port()
        work.mkdir()
        for name in ("host_key", "key"):
            subprocess.run([tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", work / name], check=True)
        if not Path("/usr/sbin/sshd").exists():
            lacking("sshd")
        with suppress(PermissionError):
            os.makedirs("/run/sshd", exist_ok=True)
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": work / "host_key",
            "AuthorizedKeysFile": work / "key.pub",
            "PidFile": "none",
            "StrictModes": "no",
            "PermitUserEnvironment": "DSHPLAY_STORE",
            "UsePAM": "no",
            "MaxStartups": 500,
            "Subsystem": "sftp internal-sftp",
            "SetEnv": " ".join(f'"{name}={value}"' for name, value in env.items()),
        } | more
        (work / "sshd_config").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
        self.process = subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", work / "sshd_config", "-E", work / "log"])
        eventually(lambda: socket.socket().connect_ex(("127.0.0.1", self.port)) == 0)
        self.relay = Relay(lambda: socket.create_connection(("127.0.0.1", self.port)), round_trip or 0)
        self.known_hosts, self.config = work / "known_hosts", work / "ssh_config"
        self.known_hosts.write_text(
            "".join(
                f"[127.0.0.1]:{port} {(work / 'host_key.pub').read_text()}" for port in (self.port, self.relay.port)
            )
        )
        port = self.port if round_trip is None else self.relay.port
        self.config.write_text(
            f"Host *\nHostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\nIdentityFile {work}/key\nUserKnownHostsFile {self.known_hosts}\n"
        )

    def give_own_store(self, name, store):
        """The host `name` logs in with a key of its own, which sets the variable."""
        key = self.work / f"key-{name}"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        with (self.work / "key.pub").open("a") as authorized:
            authorized.write(f'environment="DSHPLAY_STORE={store}" {key.with_suffix(".pub").read_text()}')
        shared = self.config.read_text().replace(f"IdentityFile {self.work}/key\n", "")
        self.config.write_text(f"Host {name}\nIdentityFile {key}\n{shared}")

    def logins(self):
        return (self.work / "log").read_text().count("Accepted publickey")

    def as_default(self, site):
        """Have the site's `ssh` read our config unasked. ssh looks in the account's home, whatever $HOME says."""
        site.write(site.root / "ssh/ssh", f'#!/bin/sh\nexec {tool("ssh")} -F {self.config} "$@"\n').chmod(0o755)
        site.env["PATH"] = f"{site.root / 'ssh'}{os.pathsep}{site.env['PATH']}"

    def connections(self):
        """The server's process for each."""
        listing = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "ppid="], text=True).splitlines()
        return [int(pid) for pid, parent in map(str.split, listing) if int(parent) == self.process.pid]

    def disconnect(self):
        """End every connection, and so the clients that were kept for reuse."""
        for pid in self.connections():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)

    def close(self):
        self.relay.close()
        self.disconnect()
        self.process.terminate()
        self.process.wait()
