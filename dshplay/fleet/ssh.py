"""One request to one host, over a connection that pyinfra makes. Imported only when a host is remote."""

from __future__ import annotations

# pyinfra's API leaves this to its user, and it must come before paramiko is imported.
from gevent import events, monkey

# It would search every installed package for plugins once for each module that it patches.
events.notify_and_call_entry_points = events.notify
monkey.patch_all()

import logging
import re
import shlex
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import gevent
from paramiko import SSHException
from pyinfra.api import connectors
from pyinfra.api.config import Config
from pyinfra.api.exceptions import PyinfraError
from pyinfra.api.inventory import Inventory
from pyinfra.api.state import State
from pyinfra.connectors.sshuserclient import client as pyinfra_client

from dshplay.errors import Problem
from dshplay.fleet.answer import Answer
from dshplay.language.plan import Emit
from dshplay.playbook.project import Target
from dshplay.run import server
from dshplay.wire import client
from dshplay.wire.request import Request

CONNECT_WAIT = 20
_PIECE = 1 << 17
# A host that is at work says so every few seconds.
SILENCE = 4 * server.HEARTBEAT

# Its setting for this reaches the host but not a ProxyJump hop, where it would prompt or accept any key.
pyinfra_client.get_missing_host_key_policy = lambda _policy: pyinfra_client.StrictPolicy()
# The same search, twice for each host.
connectors.entry_points = cache(connectors.entry_points)  # type: ignore[attr-defined]
for _name in ("pyinfra", "paramiko"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


def _advice(error: str, address: str) -> str:
    if "No host key" in error:
        return f"its host key is not known. Check the key, then trust it by connecting once: ssh {address}"
    if "does not match" in error:
        return f"its host key has changed. If that is expected, run: ssh-keygen -R {address}, then ssh {address}"
    return error


def _in_time(step: Callable[..., Any], *arguments: Any) -> Any:
    """paramiko's own timeouts go by the wall clock, and so expire when that is set forward."""
    with gevent.Timeout(SILENCE, TimeoutError()):
        return step(*arguments)


def command_line(argv: list[str]) -> str:
    """For sh, cmd and PowerShell alike, since the host's shell is not known. Only sh gets a word that needs more."""

    def word(text: str) -> str:
        if re.fullmatch(r"[\w/.:=-]+|[A-Za-z]:[\w/.\\-]+", text):
            return text
        is_inert = re.fullmatch(r"[\w/.:=,;()'+ -]+|[A-Za-z]:[\w/.\\() -]+", text)
        return f'"{text}"' if is_inert else shlex.quote(text)

    return " ".join(map(word, argv))


class Connection:
    def __init__(self, target: Target, ssh_config: str | None) -> None:
        settings: Any = target.connection
        self.target, self.address = target, settings["host"] or target.name
        data = {
            "ssh_hostname": self.address,
            "ssh_user": settings["user"],
            "ssh_port": settings["port"],
            "ssh_key": settings["ssh_private_key_file"],
            "ssh_config_file": ssh_config,
            "ssh_strict_host_key_checking": "yes",
        }
        inventory = Inventory(([("host", {key: value for key, value in data.items() if value})], {}))
        State(inventory, Config(CONNECT_TIMEOUT=CONNECT_WAIT), check_for_changes=False)
        self.host: Any = inventory.get_host("host")

    def ask(self, request: Request, emit: Emit) -> Answer:
        try:
            with gevent.Timeout(2 * CONNECT_WAIT, TimeoutError(f"no answer within {2 * CONNECT_WAIT} s")):
                self.host.connect(show_errors=False, raise_exceptions=True)
            return self._converse(request, emit)
        except (PyinfraError, SSHException, OSError, EOFError) as error:
            return Answer("unreachable", message=_advice(str(error), self.address))
        except AttributeError as error:
            # pyinfra trips over its own report of a jump host's changed key.
            if not isinstance(error.__context__, SSHException):
                raise
            return Answer("unreachable", message=_advice(str(error.__context__), self.address))
        finally:
            with suppress(AttributeError):
                self.host.connector.client.close()

    def _converse(self, request: Request, emit: Emit) -> Answer:
        transport = self.host.connector.client.get_transport()
        with suppress(AttributeError, OSError):  # a jump host's channel is no socket
            transport.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        reply, status = self._execute(transport, self.target.python or "python3", request, emit)
        if status and not (reply.started or self.target.python):
            # Windows has it under this name alone.
            second = self._execute(transport, "python", request, emit)
            reply, status = second if second[0].started else (reply, status)
        if reply.last is None and status is None:
            message = "the link was lost, so the outcome is unknown. The host finishes or undoes its change by itself"
            return (
                Answer("unknown", message=message)
                if reply.started
                else Answer("unreachable", message="the link was lost")
            )
        python, user = self.target.python or "python3", self.target.become_user
        needs = f"Python 3.10 or later as {python} (see ansible_python_interpreter)" + (
            ", and sudo without a password" if user else ""
        )
        try:
            return Answer(
                "done", reply.result("the run ended early:" if reply.started else f"this host needs {needs}:")
            )
        except Problem as problem:
            return Answer("failed", message=str(problem))

    def _execute(self, transport: Any, python: str, request: Request, emit: Emit) -> tuple[client.Reply, int | None]:
        """With the exit status, or None if the link was lost. pyinfra's own runner keeps the output until the end."""
        channel = transport.open_session(timeout=SILENCE)
        channel.set_combine_stderr(True)

        def send(line: bytes) -> None:
            with suppress(OSError):  # it may have ended already, and will say why
                for start in range(0, len(line), _PIECE):
                    _in_time(channel.sendall, line[start : start + _PIECE])

        reply = client.Reply(emit, send)
        try:
            _in_time(channel.exec_command, command_line(client.command(python, self.target.become_user)))
            send(client.encode(request))
            for line in iter(partial(_in_time, channel.makefile("rb").readline), b""):
                reply.feed(line.decode(errors="replace"))
                if reply.last:
                    return reply, 0
        except (OSError, EOFError, SSHException):
            return reply, None
        channel.status_event.wait(SILENCE)
        return reply, None if channel.exit_status == -1 else int(channel.exit_status)
