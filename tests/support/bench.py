"""The real keeper in this process, with a stand-in for the companion and for its workers. No harness is booted."""

import asyncio
import inspect
import json
import os
import socket
import threading
from contextlib import suppress

import pytest

from dshplay.harness.layout import Layout
from dshplay.keeper.daemon import Keeper
from dshplay.protocol import address
from dshplay.protocol.service_spec import ServiceSpec
from dshplay.service.keeper_client import Client
from dshplay.system import disk
from dshplay.wire.request import MARK
from support import eventually

_FLAGS = ["running", "parked", "streaming", "compacting", "asking", "stopped", "unsaved"]
IDLE = {"parent": None, "goal": None, "queued": 0, "tools": [], "jobs": []} | dict.fromkeys(_FLAGS, False)


def report(session, **fields):
    return {"session": session, **IDLE, **fields}


def job(command, kind="bash"):
    return {"kind": kind, "label": command}


class Companion:
    """Says what the test tells it to, answers from `answers`, and notes the keeper's calls."""

    def __init__(self, layout, boot_id, protocol, sessions):
        self.calls, self.sessions = [], sessions
        self.answers = {"gate": lambda **_: self._state(), "exists": lambda **_: True}
        self._socket = eventually(lambda: address.connect(layout), 10)
        self._socket.settimeout(None)
        self._writing = threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()
        self.tell("hello", protocol=protocol, pid=os.getpid(), boot_id=boot_id)
        self.report(*sessions)

    def _state(self):
        return {"ready": True, "sessions": self.sessions}

    def _send(self, **message):
        with self._writing:
            self._socket.sendall(json.dumps(message).encode() + b"\n")

    def _listen(self):
        with self._socket.makefile("rb") as lines, suppress(OSError):
            for message in map(json.loads, lines):
                if call := message.get("call"):
                    self.calls.append((call, message["args"]))
                    self._send(id=message["id"], result=self.answers.get(call, lambda **_: None)(**message["args"]))
                else:
                    self._answer = message

    def tell(self, call, **args):
        self._send(call=call, args=args)

    def ask(self, call, **args):
        self._answer = None
        self._send(id=1, call=call, args=args)
        return eventually(lambda: self._answer, 10)

    def report(self, *sessions):
        self.sessions = list(sessions)
        self.tell("state", **self._state())

    def leave(self):
        if self._socket.fileno() >= 0:
            self._socket.shutdown(socket.SHUT_RDWR)
            self._socket.close()


class Bench:
    """`work(kind, *arguments)` stands in for a worker's body, and returns its answer."""

    def __init__(self, home, policy=None, **service):
        self.layout, self.workers, self._companions = Layout(home), [], []
        self.work = lambda *_: {}
        disk.make_private_directory(self.layout.state)
        spec = ServiceSpec(**{"manager": "desktop", "running": True, "keeper": ["false"], **service})
        disk.write_state(self.layout.service, spec.stored())
        disk.write_state(self.layout.policy, policy or {})
        self.start()

    def start(self):
        async def serve():
            self._loop, self._keeper = asyncio.get_running_loop(), Keeper(self.layout.home, self._run_worker)
            await self._keeper.serve()

        self._thread = threading.Thread(target=lambda: asyncio.run(serve()), daemon=True)
        self._thread.start()
        eventually(self.connect, 10).close()

    async def _run_worker(self, argv):
        words = argv[argv.index(str(self.layout.home)) + 1 :]
        self.workers.append(words)
        answer = self.work(*words)
        yield f"{MARK}{json.dumps(await answer if inspect.isawaitable(answer) else answer)}\n".encode()

    def boot(self, *sessions, boot_id="first", protocol=1):
        self._companions.append(Companion(self.layout, boot_id, protocol, list(sessions)))
        eventually(lambda: (now := self.status())["ready"] and now["boot_id"] == boot_id, 10)
        return self._companions[-1]

    def connect(self, progress=lambda _: None):
        return Client.connect(self.layout, progress)

    def ask(self, call, progress=lambda _: None, **args):
        with self.connect(progress) as client:
            return client.ask(call, **args)

    def status(self):
        return self.ask("status")

    def drain(self, timeout=0, force=False, **more):
        return self.ask("drain", why="a test", timeout=timeout, force=force, **more)

    def restart(self, **more):
        return self.ask("restart", **{"force": False, "session": None, "mission": None, "wait": True} | more)

    def stop(self):
        for companion in self._companions:
            companion.leave()
        self._loop.call_soon_threadsafe(self._keeper.stop)
        self._thread.join(10)


@pytest.fixture
def benches(tmp_path, monkeypatch):
    """Makes a bench from a policy and a service's fields."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    made = []

    def make(policy=None, **service):
        made.append(Bench(tmp_path / f"home{len(made)}", policy, **service))
        return made[-1]

    yield make
    for bench in made:
        bench.stop()
