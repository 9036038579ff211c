"""One simulated host: a home, its processes, and the moments at which they can be made to crash."""

import asyncio
import json
import time
from types import SimpleNamespace
from unittest.mock import patch

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.keeper import daemon
from dshplay.keeper.rpc.peer import Peer
from dshplay.keeper.workers import body
from dshplay.run.requests import serve
from dshplay.system.locks import Lock
from dshplay.wire.request import MARK, Request
from support.simulator.harness import Harness
from support.simulator.machine import Machine
from support.simulator.sockets import Socket

_REAL_TIME = time.time


class World:
    def __init__(self, root):
        self.root, self.layout = root, Layout(root / ".dsh")
        self.machine = Machine()
        self._epoch = _REAL_TIME() - self.machine.now  # files have real times
        self.protocol = 1  # that the companion speaks
        self.code = "one"  # the version of dshplay that the caller runs
        self.sessions = {}
        self.harnesses = []
        self.commands = []  # the power commands that were run
        self.after_command = lambda: None
        self.steps_on_failed_rows = 0
        self.has_unrecorded_work = False
        self.moments = []  # that a change has passed so far
        self.crashes = {}  # who crashes, by the number of the moment
        self.crashed = []
        self.log, self.exceptions = [], []
        self._server = None

    def time(self):
        return self._epoch + self.machine.now

    # Who is there

    @property
    def harness(self):
        living = [each for each in self.harnesses if each.process.is_alive]
        assert len(living) <= 1, "two harnesses run on one home"
        return living[0] if living else None

    @property
    def keeper(self):
        return self._server.process if self._server and self._server.process.is_alive else None

    @property
    def has_harness_crashed(self):
        return any(victim == "harness" for victim, _ in self.crashed)

    def pass_moment(self, name):
        """Called by whoever makes a change, before each step and before each file is replaced."""
        victims = self.crashes.get(len(self.moments), ())
        self.moments.append(name)
        processes = {"keeper": self.keeper, "harness": self.harness and self.harness.process}
        processes["caller"] = self.machine.current  # last, since it does not come back
        for victim, process in processes.items():
            if victim in victims and process:
                self.crashed.append((victim, name))
                self.machine.kill(process)

    # Programs

    def start(self, argv, env=None, output=None):
        """Start a harness, a keeper or a worker, as its command line says."""
        argv = [str(word) for word in argv]
        if argv[0].endswith("dsh"):
            return self.machine.spawn(Harness(self).run, argv, {"DSH_HOME": str(self.layout.home), **(env or {})})
        code, _home, *work = argv[3:]
        return self.machine.spawn(lambda: self._work(work, output) if work else self._keep(code), argv)

    def open_application(self):
        return self.machine.spawn(Harness(self, is_application=True).run, ["application"])

    def _keep(self, code):
        if Lock(self.layout.state / "keeper.lock").try_acquire():

            async def main():
                with patch.object(daemon, "_CODE", code):
                    keeper = daemon.Keeper(self.layout.home, self._start_worker)
                await keeper.serve(self._listen)

            self.machine.run_async(main())

    async def _start_worker(self, argv):
        keeper, lines = self.machine.current, asyncio.Queue()

        def output(line):
            if keeper.is_alive:
                lines.put_nowait(line)
                self.machine.wake(keeper)

        self.start(argv, output=output).at_exit.append(lambda: output(None))
        while line := await lines.get():
            yield line

    def _work(self, words, output):
        def say(**message):
            if output:
                output(f"{MARK}{json.dumps(message)}\n".encode())

        self.machine.current.say = say
        body.run_worker(self.layout.home, *words)

    # The keeper's socket

    async def _listen(self, _layout, accept):
        server = SimpleNamespace(process=self.machine.current, accept=accept, is_open=True, tasks=[])
        server.close = lambda: setattr(server, "is_open", False)
        self._server = server
        return server

    def connect(self):
        if not (self.keeper and self._server.is_open):
            return None
        ours, theirs = Socket.pair(self.machine, self.machine.current, self.keeper)
        peer = Peer(theirs.stream(), theirs, self.machine.current.pid)
        self._server.tasks.append(self.keeper.loop.create_task(self._server.accept(peer)))
        self.machine.wake(self.keeper)
        return ours

    # What a test does

    def begin(self, name, **arguments):
        """Start what a command of dshplay does on a host. The process's `result` is its answer, or its Problem."""
        place = {} if name == "play" else {"home": str(self.layout.home), "profile": None}

        def run():
            try:
                return serve(Request(name, place | arguments), caller.events.append)
            except Problem as problem:
                return problem

        caller = self.machine.spawn(run, ["dshplay", name])
        caller.events = []
        return caller

    def run(self, name, **arguments):
        caller = self.begin(name, **arguments)
        self.until(lambda: not caller.is_alive, 900)
        return caller

    def until(self, condition, limit=120):
        assert self.machine.run_until(condition, limit), f"still not so after {limit} simulated seconds"

    def wait(self, seconds):
        self.machine.run_until(lambda: False, seconds)
