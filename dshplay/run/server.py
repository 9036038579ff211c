"""The host's end of the wire."""

from __future__ import annotations

import binascii
import json
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from dshplay import store
from dshplay.errors import Problem
from dshplay.language.plan import Event
from dshplay.run.requests import serve
from dshplay.wire.request import HEARTBEAT, MARK


def serve_standard_streams(sent: bytes) -> NoReturn:
    if hasattr(signal, "SIGHUP"):
        # With the link gone, a change that has begun is still finished or undone.
        signal.signal(signal.SIGHUP, lambda *_: None)
    request = pickle.loads(binascii.a2b_base64(sent))
    out = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    writing = threading.Lock()
    with suppress(OSError):
        os.chdir(Path.home())  # sudo leaves us in the other user's

    def emit(event: Event) -> Any:
        with suppress(OSError), writing:
            out.write(f"{MARK}{json.dumps(event, default=repr)}\n".encode())
        if event["event"] == "ask" and (line := sys.stdin.buffer.readline()).endswith(b"\n"):
            return pickle.loads(binascii.a2b_base64(line))
        return None

    def beat() -> None:
        while True:
            time.sleep(HEARTBEAT)
            emit({"event": "alive"})

    emit({"event": "alive"})
    threading.Thread(target=beat, daemon=True).start()
    store.prune_code(Path(__file__).parents[2])
    if request.name == "stay":  # for a tunnel, which lasts as long as this session
        emit({"event": "progress", "text": "staying"})
        sys.stdin.buffer.read()
        os._exit(0)
    try:
        emit({"event": "result", "result": serve(request, emit)})
    except (Problem, OSError) as problem:
        emit({"event": "problem", "text": str(problem)})
    os._exit(0)  # nothing is left to flush, and taking the interpreter apart costs a tenth of a run
