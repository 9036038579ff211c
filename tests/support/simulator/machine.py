"""A machine whose processes take turns on one thread, and whose clock jumps to whatever is due next."""

import asyncio
import itertools
import math
from contextlib import suppress
from types import SimpleNamespace

from greenlet import GreenletExit, greenlet


class Process:
    def __init__(self, pid, argv, env, parent, started):
        self.pid, self.argv, self.env, self.parent, self.started = pid, argv, env, parent, started
        self.is_alive, self.due, self.result = True, started, None
        self.at_exit = []  # what the system takes back: its sockets and locks
        self.on_sigterm = None
        self.thread = self.loop = self.task = None


class Machine:
    """A process runs until it waits. One that is killed never runs again, not even its `finally` blocks."""

    def __init__(self):
        self.now = 1000.0
        self.processes = {}
        self.current = None
        self._pids = itertools.count(5_000_000)  # above any real one
        self._scheduler = None
        self._is_off = False

    def spawn(self, body, argv, env=None):
        parent = self.current.pid if self.current else 0
        process = Process(next(self._pids), [str(word) for word in argv], dict(env or {}), parent, self.now)

        def run():
            process.result = body()
            self._end(process)

        process.run = run
        self.processes[process.pid] = process
        return process

    def living(self):
        return [process for process in self.processes.values() if process.is_alive]

    def wait(self, seconds=math.inf):
        """Let the others run, until that time has passed or someone calls `wake`."""
        if self._is_off:
            raise GreenletExit
        self.current.due = self.now + seconds
        self._scheduler.switch()

    def wake(self, process):
        process.due = min(process.due, self.now)

    def sleep(self, seconds):
        until = self.now + seconds
        while True:
            self.wait(until - self.now)
            if self.now >= until:
                return

    def kill(self, process):
        self._end(process)
        if process is self.current:
            self.wait()

    def terminate(self, process):
        if process.on_sigterm:
            process.on_sigterm()
            self.wake(process)
        else:
            self.kill(process)

    def _end(self, process):
        if process.is_alive:
            process.is_alive = False
            for release in process.at_exit:
                release()

    def run_until(self, condition, limit):
        """Run the processes, and say whether the condition came true within `limit` simulated seconds."""
        self._scheduler, deadline = greenlet.getcurrent(), self.now + limit
        while not condition():
            process = min(self.living(), key=lambda each: each.due, default=None)
            if process is None or process.due > deadline:
                self.now = deadline
                return False
            # A turn takes a moment, so that a process which never waits for long cannot stop the clock.
            self.now = max(self.now + 1e-5, process.due)
            process.thread = process.thread if process.thread is not None else greenlet(process.run)
            self._as(process, process.thread.switch)
        return True

    def _as(self, process, step):
        """asyncio has one running loop and task for each thread, so a process brings its own and takes them away."""
        self.current = process
        asyncio._set_running_loop(process.loop if process.loop and process.loop.is_running() else None)
        _swap_task(process.task)
        try:
            step()
        finally:
            self.current, process.task = None, _swap_task(None)
            asyncio._set_running_loop(None)

    def switch_off(self):
        """Unwind every process, so that nothing of it runs later, outside the simulation."""
        self._is_off = True
        for process in self.living():
            self._end(process)
        for process in list(self.processes.values()):
            if process.thread is not None:
                self._as(process, lambda process=process: _unwind(process))

    def run_async(self, main):
        """Run a coroutine in the current process, on an event loop that follows this machine's clock."""
        self.current.loop = _Loop(self)
        return self.current.loop.run_until_complete(main)


def _swap_task(task):
    loop = asyncio._get_running_loop()
    return loop and asyncio.tasks._swap_current_task(loop, task)


def _unwind(process):
    with suppress(Exception):  # its clean-up meets a machine that is off
        process.thread.throw()
    for task in asyncio.all_tasks(process.loop) if process.loop else ():
        task._log_destroy_pending = False
        with suppress(Exception, GreenletExit):
            task.get_coro().close()


class _Loop(asyncio.BaseEventLoop):
    def __init__(self, machine):
        super().__init__()
        self._selector = SimpleNamespace(select=lambda timeout: machine.wait(math.inf if timeout is None else timeout))
        self.time = lambda: machine.now

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass

    def __del__(self):
        pass
