"""Stopping a served home within a fixed time. The service stays `started`, so the next start resumes its work."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.keeper.foreground import children
from dshplay.protocol.messages import Call
from dshplay.service.keeper_session import KeeperSession
from dshplay.service.liveness import keeper_process
from dshplay.service.running_harnesses import running_harnesses
from dshplay.system import locks, processes

HARNESS_EXIT = 6.0  # it gives itself five seconds to write its sessions out
_LOOK_EVERY = 0.1
_KEEPER_EXIT = 0.5


class Deadlines(NamedTuple):
    """When each part of a stop must have ended, on the monotonic clock."""

    change: float  # one that is under way
    drain: float
    harness: float

    @classmethod
    def of(cls, now: float, seconds: float) -> Deadlines:
        for_work = seconds - HARNESS_EXIT - 1  # the last second is for the keeper and the output
        return cls(now + for_work / 3, now + for_work, now + for_work + HARNESS_EXIT)


def _wait(is_done: Callable[[], bool], deadline: float) -> bool:
    while not is_done():
        if time.monotonic() >= deadline:
            return False
        time.sleep(_LOOK_EVERY)
    return True


class Shutdown:
    def __init__(self, layout: Layout, seconds: float, say: Callable[[str], None]) -> None:
        self._layout, self._say = layout, say
        self._deadlines = Deadlines.of(time.monotonic(), seconds)
        self._keeper = KeeperSession(layout, lambda _: None)  # open until we exit, since the drain lasts as long
        self._home, self._switching = (locks.Lock(layout.state / name) for name in ("lock", "switching"))
        self._running: list[str] = []  # the work that a stop would cut off now

    def run(self) -> None:
        self._keep_changes_off()
        if harnesses := [each.pid for each in running_harnesses(self._layout)]:
            # In a thread, since a keeper or a harness that hangs must not use up the time.
            draining = threading.Thread(target=self._drain, daemon=True)
            draining.start()
            draining.join(self._deadlines.drain - time.monotonic())
            for work in self._running:
                self._say(f"did not wait for {work}; its agent is told so at the next start")
            if not self._end(harnesses, self._deadlines.harness):
                self._say("the harness did not end when it was asked to, and was killed")
        if keeper := keeper_process(self._layout):
            self._end([keeper], time.monotonic() + _KEEPER_EXIT)

    def release(self) -> None:
        """Let runs onto the home again."""
        self._switching.release()
        self._home.release()

    def _keep_changes_off(self) -> None:
        """Take the locks that keep runs off the home, and the keeper from starting or resuming anything."""
        home, switching = self._home, self._switching
        if not home.try_acquire():
            self._say("waiting for the change that is under way")
        if not _wait(home.try_acquire, self._deadlines.change) and (run := locks.holder(home.path)):
            self._say("that change was ended; what it has done is undone at the next start")
            children.send(run, signal.SIGKILL)
        _wait(lambda: home.try_acquire() and switching.try_acquire(), self._deadlines.drain)

    def _drain(self) -> None:
        deadline = self._deadlines.drain
        try:
            # A keeper or a harness that has only just started has yet to find the other.
            self._keeper.await_ready((deadline - time.monotonic()) / 4)
            # A forced drain may take twice its timeout. It ends with the gate sealed.
            timeout = max(0, deadline - time.monotonic()) / 2
            self._running = self._keeper.drain("a stop", force=True, timeout=timeout).cut
            # Whatever is overdue can still end by itself in the time that is left.
            while self._running and time.monotonic() < deadline:
                time.sleep(_LOOK_EVERY)
                self._running = self._keeper.ask(Call.WOULD_WAIT_FOR, scope=None)
        except Problem as problem:
            self._say(f"the harness could not be drained: {problem.message}")

    @staticmethod
    def _end(pids: list[int], deadline: float) -> bool:
        """Ask processes to end, and kill them at the deadline. False if that was needed."""
        for pid in pids:
            children.send(pid, signal.SIGTERM)  # once only: a second would keep a harness from saving
            children.send(pid, signal.SIGCONT)
        if _wait(lambda: not any(map(processes.is_alive, pids)), deadline):
            return True
        for pid in pids:
            children.send(pid, signal.SIGKILL)
        return False
