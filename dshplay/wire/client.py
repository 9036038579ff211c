"""A request and its events, across standard input and output: to another user here, or to another host.

Requests are pickled, since a host runs the controller's code anyway. What comes back is only ever JSON.
"""

from __future__ import annotations

import base64
import json
import pickle
import threading
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.language.plan import Emit, Event
from dshplay.wire import payload
from dshplay.wire.request import MARK

# Hosts are served by threads. The first to need the code reads or packs it, and the others wait for that.
_packing = threading.Lock()


@cache
def _bootstrap() -> str:
    """On one line, and with no character that sh, cmd or PowerShell would read inside double quotes."""
    packed = zlib.compress(Path(__file__).with_name("bootstrap.py").read_bytes(), 9)
    return f"import zlib,binascii;exec(zlib.decompress(binascii.a2b_base64('{base64.b64encode(packed).decode()}')))"


def command(python: str, user: str | None, standby_seconds: int = 0) -> list[str]:
    """With `standby_seconds`, the host keeps dshplay loaded that long for the same ssh connection."""
    sudo = ["sudo", "--non-interactive", "--set-home", f"--user={user}", "--"] if user else []
    standby = [str(standby_seconds)] if standby_seconds and not user else []
    with _packing:
        digest = payload.digest()
    # -I and -S keep the host's own packages and current directory out of the way.
    return [*sudo, python, "-I", "-S", "-c", _bootstrap(), digest, MARK, *standby]


def encode(request: object) -> bytes:
    return base64.b64encode(pickle.dumps(request, protocol=5)) + b"\n"


class Reply:
    """Reads a server's output line by line. A login shell's chatter is kept only to explain a failure."""

    def __init__(self, emit: Emit, send: Callable[[bytes], object]) -> None:
        self.emit, self.send = emit, send
        self.noise: list[str] = []
        self.last: Event | None = None
        self.started = False

    def feed(self, line: str) -> None:
        _, marked, text = line.partition(MARK)
        try:
            event = json.loads(text) if marked else None
        except ValueError:
            event = None  # cut off by a lost link
        if event is None:
            self.noise.append(line.rstrip())
            return
        if event["event"] == "needs code":
            with _packing:
                archive = payload.archive(event["bytecode"])
            self.send(archive)
            return
        self.started = True
        if event["event"] in ("result", "problem"):
            self.last = event
        elif event["event"] == "ask":
            self.send(encode(self.emit(event)))
        elif event["event"] != "alive":
            self.emit(event)

    def result(self, otherwise: str) -> dict[str, Any]:
        if self.last is None:
            raise Problem("\n".join([otherwise, *self.noise[-6:]]))
        if self.last["event"] == "problem":
            raise Problem(self.last["text"])
        result: dict[str, Any] = self.last["result"]
        return result
