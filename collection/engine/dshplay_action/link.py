"""dshplay's requests to a host, over Ansible's connection. All that they hold travels on standard input."""

import base64
import json
import re
import secrets
import shlex
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.fleet.answer import Answer
from dshplay.language.plan import Emit
from dshplay.wire import client
from dshplay.wire.request import MARK, Request
from dshplay_action import relay

Execute = Callable[[str, str], Mapping[str, Any]]  # a command and its input, to what Ansible makes of them
_START = "import sys,json; turn = json.loads(sys.stdin.buffer.readline()); exec(turn['relay']); take_turn(turn)"
_UNKNOWN = "If the host had begun, it finishes or undoes its change by itself."


class _LinkLost(Exception):
    pass


class Link:
    def __init__(self, execute: Execute, python: str, environment: Mapping[str, Any]) -> None:
        self._execute, self._python = execute, python
        self._environment = {name: str(value) for name, value in environment.items()}

    def ask(self, request: Request, emit: Emit) -> Answer:
        to_send = [client.encode(request)]
        reply, waits_at = client.Reply(emit, to_send.append), None
        try:
            while to_send:
                lines, waits_at = self._turn(to_send.pop(), waits_at)
                for line in lines:
                    reply.feed(line)
            return Answer("done", reply.result("the run ended early:" if reply.started else self._needs()))
        except _LinkLost as error:
            return Answer("unknown", message=f"{error}".strip() + f"\n{_UNKNOWN}")
        except Problem as problem:
            return Answer("failed", message=str(problem))

    def _needs(self) -> str:
        return f"dshplay needs Python 3.10 or later as {self._python} (see ansible_python_interpreter):"

    def _turn(self, sent: bytes, waits_at: str | None) -> tuple[list[str], str | None]:
        """Run the relay once. Returns what the host has said, and where it waits if it has asked something."""
        key = secrets.token_hex(32)
        turn = {
            "relay": Path(relay.__file__).read_text("utf-8"),
            "arguments": client.command("python", None)[1:],
            "environment": self._environment,
            "mark": MARK,
            "key": key,
            "waits_at": waits_at,
        }
        # Not quoted, since Ansible lets it be a command, such as `/usr/bin/env python3`.
        done = self._execute(f"{self._python} -I -S -c {shlex.quote(_START)}", f"{json.dumps(turn)}\n{sent.decode()}")
        if "unreachable" in done:
            raise _LinkLost(done["unreachable"])
        if found := re.search(rf"{relay.MARK}(\S+)\r?\n", done["stdout"]):
            said = json.loads(zlib.decompress(relay.scramble(base64.b64decode(found[1]), key)))
            return said["lines"], said["waits_at"]
        complaint = "\n".join(f"{done['stdout']}\n{done['stderr']}".strip().splitlines()[-6:])
        if done["rc"] in (126, 127):
            raise Problem(f"{self._needs()}\n{complaint}")
        raise Problem(f"the host's command ended with {done['rc']}. {_UNKNOWN}\n{complaint}")
