"""The system's OpenSSH client: its command line for a host, and what it makes of the user's config."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from dshplay.errors import Problem
from dshplay.playbook.inventory import Connection
from dshplay.system.native import launcher

CONNECT_WAIT = 20
_MAX_JUMPS = 20

# What a config may ask for a person's own sessions, and which has no place in a run. scp turns off the same.
# Each is overridden only if the config sets it, since an older client refuses a name that it does not know.
_FOR_PEOPLE = {
    "remotecommand": "none",
    "sessiontype": "default",
    "stdinnull": "no",
    "forkafterauthentication": "no",
    "permitlocalcommand": "no",
    "forwardx11": "no",
}


@cache
def _environment() -> dict[str, str]:
    # BatchMode does not reach a jump host's client. This has it ask a program that declines.
    return {**os.environ, "SSH_ASKPASS": "false", "SSH_ASKPASS_REQUIRE": "force"}


def start(argv: Sequence[str], **streams: Any) -> subprocess.Popen[bytes]:
    """Start a client apart from the terminal, so that it cannot prompt and Ctrl-C does not cut its link."""
    try:
        return launcher.start(argv, env=_environment(), **streams)
    except FileNotFoundError:
        raise Problem(
            f"reaching a host needs OpenSSH's client, and there is no '{argv[0]}'",
            "install it: the package openssh-client, or on Windows the optional feature OpenSSH Client",
        ) from None
    except OSError as error:
        raise Problem(f"cannot run {argv[0]}: {error.strerror}") from None


def make_room_for(clients: int) -> None:
    """Raise the limit on open files, if this many clients' pipes need it. On macOS it starts at 256."""
    if sys.platform != "win32":
        import resource

        needed, (soft, hard) = 100 + 12 * clients, resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < needed:
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (min(needed, hard) if hard >= 0 else needed, hard))


def command_line(argv: list[str]) -> str:
    """Quote a command for sh, cmd and PowerShell alike. Only sh gets a word that needs more than double quotes."""

    def word(text: str) -> str:
        if re.fullmatch(r"[\w/.:=-]+|[A-Za-z]:[\w/.\\-]+", text):
            return text
        is_inert = re.fullmatch(r"[\w/.:=,;()'+ -]+|[A-Za-z]:[\w/.\\() -]+", text)
        return f'"{text}"' if is_inert else shlex.quote(text)

    return " ".join(map(word, argv))


class Route:
    """The way to one host, as `ssh -G` reports it. dshplay interprets no config itself."""

    def __init__(self, program: str, options: Sequence[str], destination: str) -> None:
        self.program, self.options, self.destination = program, tuple(options), destination
        pipe = subprocess.PIPE
        process = start(self.argv("-G", "-v"), stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe)
        try:
            report, log = map(os.fsdecode, process.communicate(timeout=2 * CONNECT_WAIT))
        except subprocess.TimeoutExpired:
            launcher.kill(process.pid)
            process.wait()
            raise Problem("ssh did not finish reading its config", "check its `Match exec` commands") from None
        if process.returncode:
            said = [line for line in log.splitlines() if not line.startswith(("debug", "OpenSSH_"))]
            raise Problem("\n".join(["ssh refuses its settings:", *said[:6]]))
        self.report = report
        self.config_files: list[str] = list(dict.fromkeys(re.findall(r"Reading configuration data ([^\r\n]+)", log)))
        self.settings: dict[str, list[str]] = {}
        for line in report.splitlines():
            name, _, value = line.partition(" ")
            self.settings.setdefault(name, []).append(value)

    @classmethod
    def to(cls, connection: Connection, ssh_config: str | None) -> Route:
        named = {"-F": ssh_config, "-l": connection.user, "-p": connection.port, "-i": connection.key_file}
        options = [word for flag, value in named.items() if value for word in (flag, str(value))]
        return cls(connection.program, [*options, *connection.options], connection.host)

    def setting(self, name: str, default: str = "") -> str:
        return self.settings.get(name, [default])[0]

    def argv(self, *ours: str) -> list[str]:
        """The client's command line. Of two values for a setting, ssh takes the first."""
        return [self.program, *ours, *self.options, "-T", "--", self.destination]

    def unattended(self) -> list[str]:
        """The options for a run that nobody types into. None of them touches keys, trust or algorithms."""
        ours = {name: value for name, value in _FOR_PEOPLE.items() if self.setting(name, value) != value}
        ours["batchmode"] = "yes"
        ours["loglevel"] = "INFO"  # a failure is explained by what ssh says
        if self.setting("connecttimeout") == "none":
            ours["connecttimeout"] = str(CONNECT_WAIT)
        if self.setting("serveraliveinterval") == "0":
            ours["serveraliveinterval"] = "5"
        return [f"-o{name}={value}" for name, value in ours.items()]

    @property
    def seconds_to_connect(self) -> float:
        """How long the client may take before the host first answers, logging in included."""
        timeout = self.setting("connecttimeout")
        each = int(timeout) if timeout.isdigit() else CONNECT_WAIT
        return each * int(self.setting("connectionattempts", "1")) + CONNECT_WAIT

    @property
    def is_proxied(self) -> bool:
        return "proxyjump" in self.settings or "proxycommand" in self.settings

    @property
    def has_forwardings(self) -> bool:
        return bool(self.settings.keys() & {"localforward", "remoteforward", "dynamicforward"})

    def jumps(self) -> list[Route]:
        """The jump hosts, including those by which a jump host is reached."""
        # ssh hands its -F on to them, and no other option.
        has_own_config = any(word.startswith("-F") for word in self.options)
        options = ("-F", next(iter(self.config_files), "none")) if has_own_config else ()
        found = [self]
        for route in found:
            if len(found) > _MAX_JUMPS:
                raise Problem("its jump hosts lead in a circle", "give each jump host `ProxyJump none`")
            hops = filter(None, route.setting("proxyjump").split(","))
            found += [_jump(self.program, options, hop.removeprefix("ssh://")) for hop in hops]
        return found[1:]


@cache
def _jump(program: str, options: tuple[str, ...], hop: str) -> Route:
    """Resolve a jump host, which many hosts may share. It is written [user@]host[:port]."""
    user, _, address = hop.rpartition("@")
    with_port = re.fullmatch(r"(.+):(\d+)", address)
    host, port = with_port.groups() if with_port else (address, "")
    named = [word for flag, value in (("-l", user), ("-p", port)) if value for word in (flag, value)]
    return Route(program, [*options, *named], host.strip("[]"))
