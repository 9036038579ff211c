"""Keeping a connection open for a short time, so that the next play or run need not log in again.

The connection is OpenSSH's own master process. Its socket is named after all that decided where it goes and whether it
was trusted, so that a change to any of that leads to a new one.
"""

import hashlib
import os
import re
import stat
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import combinations
from pathlib import Path

from dshplay.errors import Problem
from dshplay.fleet import openssh
from dshplay.fleet.openssh import Route
from dshplay.system.native import WINDOWS, filesystem

IDLE_SECONDS = 60
# Each is a process here and one on its host, so a large fleet keeps only its first.
MOST_KEPT = 100

_KEY_FILES = ("userknownhostsfile", "globalknownhostsfile", "revokedhostkeys", "identityfile", "certificatefile")
# A socket's path has at most 104 bytes. Our names take 34 of them, and ssh adds 17 while it binds.
_FIT_DIRECTORY = r"/[A-Za-z0-9_/.-]{1,50}"
# No config has these values, so they come out of `ssh -G` only for a host of which the config says nothing.
_UNSAID = {"controlmaster": "autoask", "controlpath": "/unsaid", "controlpersist": "86399"}

_kept: set[str] = set()
_lock = threading.Lock()


def socket_for(name: str, route: Route) -> Path | None:
    """Where the connection to the inventory's host `name` is kept. None if dshplay keeps none."""
    if WINDOWS or not (directory := _private_directory()):  # Windows' client cannot share a connection
        return None
    host = _digest(name, route.setting("user"), os.getcwd())
    with _lock:
        if host not in _kept and len(_kept) >= MOST_KEPT:
            return None
        _kept.add(host)
    try:
        configs = [Path(path).read_bytes() for path in route.config_files]
        is_ours = not _user_decides(route, configs, directory)
    except OSError:
        return None
    hops = (route, *route.jumps())
    keys = [_version(path) for hop in hops for path in _key_files(hop)]
    proxies = [_proxy_inputs(hop.setting("proxycommand")) for hop in hops if "proxycommand" in hop.settings]
    state = _digest(route.argv(), route.report, configs, keys, proxies, os.environ.get("SSH_AUTH_SOCK"))
    socket = directory / f"{host}-{state}"
    if not socket.exists():
        for outdated in directory.glob(f"{host}-{'?' * len(state)}"):
            _close(route.program, outdated)
    return socket if is_ours else None


def options(socket: Path) -> list[str]:
    return ["-ocontrolmaster=auto", f"-ocontrolpath={socket}", f"-ocontrolpersist={IDLE_SECONDS}"]


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _private_directory() -> Path | None:
    """Find or make a directory that is this user's alone. Whoever can reach a socket can use its login."""
    for parent in (os.environ.get("XDG_RUNTIME_DIR", ""), "/tmp"):
        path = f"{parent}/dshplay-ssh-{os.getuid()}"
        if parent and re.fullmatch(_FIT_DIRECTORY, path):
            with suppress(OSError):
                os.mkdir(path, 0o700)
            with suppress(OSError):
                found = os.lstat(path)
                if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077:
                    return Path(path)
    return None


def _user_decides(route: Route, configs: list[bytes], directory: Path) -> bool:
    """Whether the user's options or config say anything of sharing this host's connection, be it only `no`."""
    if any(re.match(r"-[SM]|(?i:(?:-o\s*)?control(?:master|path|persist))", word) for word in route.options):
        return True
    if not any(re.search(rb"(?im)^\s*control(?:master|path|persist)\b", config) for config in configs):
        return False
    # `ssh -G` prints the same for `no` as for nothing. So ask again, with values of ours after the user's.
    first, *others = route.config_files
    outermost = [first, *(path for path in others if path.endswith("/ssh_config"))]
    lines = [f'Include "{os.path.abspath(path)}"' for path in outermost]
    lines += ["Match final", *(f"{name} {value}" for name, value in _UNSAID.items())]
    probe = directory / f"config-{os.urandom(8).hex()}"
    try:
        probe.write_bytes(os.fsencode("\n".join(lines)))
        probed = Route(route.program, [*route.options, "-F", str(probe)], route.destination)
    except Problem:
        return True
    finally:
        probe.unlink(missing_ok=True)
    return any(probed.setting(name) != value for name, value in _UNSAID.items())


def _key_files(route: Route) -> Iterator[str]:
    """The files that may hold the keys by which this login is made and trusted."""
    tokens = {"%%": "%", "%d": _home(), "%i": str(os.getuid()), "%u": _account(), "%n": route.destination}
    tokens |= {"%h": route.setting("hostname"), "%p": route.setting("port"), "%r": route.setting("user")}
    for value in (value for name in _KEY_FILES for value in route.settings.get(name, ())):
        value = os.path.expandvars(re.sub("%.", lambda token: tokens.get(token[0], token[0]), value))
        # A list is printed with spaces between its paths, which may have spaces too.
        words = value.split(" ")
        for start, end in combinations(range(len(words) + 1), 2):
            path = " ".join(words[start:end])
            yield _home() + path[1:] if path.startswith("~/") else os.path.expanduser(path)


def _proxy_inputs(command: str) -> object:
    """What may decide where a ProxyCommand leads: the files that it names, and variables such as a cloud's profile."""
    files = [_version(os.path.expanduser(word.strip("'\""))) for word in command.split()]
    return files, sorted(item for item in os.environ.items() if item[0] not in ("_", "OLDPWD"))


@cache
def _account() -> str:
    return filesystem.user()


@cache
def _home() -> str:
    """ssh goes by the account's home, whatever $HOME says."""
    return os.path.expanduser(f"~{_account()}")


def _version(path: str) -> tuple[int, ...] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    # What is written to /dev/null changes its times, and no key.
    return (found.st_ino, found.st_size, found.st_ctime_ns) if stat.S_ISREG(found.st_mode) else None


def _close(program: str, socket: Path) -> None:
    """Have a master take no new session, and end after those that it has."""
    nowhere = subprocess.DEVNULL
    argv = [program, "-F", os.devnull, "-S", str(socket), "-O", "stop", "host"]
    process = openssh.start(argv, stdin=nowhere, stdout=nowhere, stderr=nowhere)
    with suppress(subprocess.TimeoutExpired):
        process.wait(2)
    process.kill()
    socket.unlink(missing_ok=True)
