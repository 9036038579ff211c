"""A request and its events, across standard input and output: to another user here, or to another host.

Requests are pickled, since a host runs the controller's code anyway. What comes back is only ever JSON.
"""

from __future__ import annotations

import base64
import json
import os
import pickle
import signal
import sys
import threading
import time
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.host import bootstrap, payload, store
from dshplay.host.plan import Emit, Event
from dshplay.host.requests import Request, serve

HEARTBEAT = 5
_MARK = "dshplay-event:"


@cache
def _bootstrap() -> str:
    """On one line and without quotes, for whatever shell the host has."""
    packed = zlib.compress(Path(bootstrap.__file__).read_bytes(), 9)
    return f'import zlib,base64;exec(zlib.decompress(base64.b64decode("{base64.b64encode(packed).decode()}")))'


def command(python: str, user: str | None) -> list[str]:
    sudo = ["sudo", "--non-interactive", "--set-home", f"--user={user}", "--"] if user else []
    # -I and -S keep the host's own packages and current directory out of the way.
    return [*sudo, python, "-I", "-S", "-c", _bootstrap(), payload.digest()]


def encode(request: Request, with_code: bool) -> bytes:
    parts = payload.archive() if with_code else b"", pickle.dumps(request, protocol=5)
    return b"".join(base64.b64encode(part) + b"\n" for part in parts)


class Reply:
    """Reads a server's output line by line. A login shell's chatter is kept only to explain a failure."""

    def __init__(self, emit: Emit) -> None:
        self.emit = emit
        self.noise: list[str] = []
        self.last: Event | None = None
        self.started = False

    def feed(self, line: str) -> None:
        _, marked, text = line.partition(_MARK)
        try:
            event = json.loads(text) if marked else None
        except ValueError:
            event = None  # cut off by a lost link
        if event is None:
            self.noise.append(line.rstrip())
            return
        self.started = True
        if event["event"] in ("result", "problem"):
            self.last = event
        elif event["event"] != "alive":
            self.emit(event)

    def result(self, otherwise: str) -> dict[str, Any]:
        if self.last is None:
            raise Problem("\n".join([otherwise, *self.noise[-6:]]))
        if self.last["event"] == "problem":
            raise Problem(self.last["text"])
        result: dict[str, Any] = self.last["result"]
        return result


def serve_standard_streams() -> None:
    # With the link gone, a change that has begun is still finished or undone.
    signal.signal(signal.SIGHUP, lambda *_: None)
    request = pickle.loads(base64.b64decode(sys.stdin.buffer.readline()))
    out = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    writing = threading.Lock()
    with suppress(OSError):
        os.chdir(Path.home())  # sudo leaves us in the other user's

    def emit(event: Event) -> None:
        with suppress(OSError), writing:
            out.write(f"{_MARK}{json.dumps(event, default=repr)}\n".encode())

    def beat() -> None:
        while True:
            time.sleep(HEARTBEAT)
            emit({"event": "alive"})

    emit({"event": "alive"})
    threading.Thread(target=beat, daemon=True).start()
    store.prune_code(Path(__file__).parents[2])
    try:
        emit({"event": "result", "result": serve(request, emit)})
    except (Problem, OSError) as problem:
        emit({"event": "problem", "text": str(problem)})
