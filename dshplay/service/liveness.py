"""Telling a keeper or a harness that hangs from one that is only slow, and ending a keeper that hangs."""

from __future__ import annotations

import itertools
import json
import os
import select
import socket
import time
from collections.abc import Callable
from contextlib import closing, suppress
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import Any

from dshplay.harness.layout import Layout
from dshplay.protocol import address
from dshplay.service import ownership
from dshplay.system import locks, processes
from dshplay.system.native import process_table
from dshplay.system.native.status import Activity

Progress = Callable[[str], None]

# How many seconds of silence mean a hang. A harness gets more, since to replace it cuts its work off.
KEEPER_PATIENCE, HARNESS_PATIENCE = 20.0, 60.0
_BUSY_FACTOR = 3  # on a loaded machine, a process that has work to do may wait long for its turn
_STOPPED_PATIENCE = 1.0  # a tool that limits the use of the processor stops a process only for moments
_LOOK_EVERY, _LONGEST_LOOK = 0.25, 10
_SIGKILL = 9  # on Windows too, it ends that one process


class Condition(Enum):
    ANSWERS = auto()
    ABSENT = auto()
    HUNG = auto()
    NO_COMPANION = auto()  # a harness that has not connected to its keeper


class _Silence:
    """How much of its patience a silent process has used up."""

    def __init__(self, pid: int, patience: float) -> None:
        self._pid, self._identity, self._patience = pid, processes.identity(pid), patience
        self._looked_at = self._ran_at = time.monotonic()
        self._used = 0.0

    def verdict(self) -> Condition | None:
        """Look at the process again. None while it is too early to say."""
        status, now = process_table.status(self._pid), time.monotonic()
        if status is None or status.identity != self._identity:
            return Condition.ABSENT
        # A long gap is our own: the whole machine may have been paused.
        passed, self._looked_at = min(now - self._looked_at, _LONGEST_LOOK), now
        self._used += passed if status.activity is Activity.WAITING else passed / _BUSY_FACTOR
        if status.activity is not Activity.STOPPED:
            self._ran_at = now
        return Condition.HUNG if self._used >= self._patience or now - self._ran_at >= _STOPPED_PATIENCE else None


class _Question:
    """One call on a connection of its own, whose answer can be waited for in short stretches."""

    def __init__(self, layout: Layout, call: str, **args: Any) -> None:
        self._layout, self._received = layout, b""
        self._request = json.dumps({"id": 1, "call": call, "args": args}).encode() + b"\n"
        self._connection: socket.socket | None = None

    def send(self) -> socket.socket | None:
        """Ask, unless that has been done. None if nobody listens."""
        if self._connection is None and (connection := address.connect(self._layout)):
            self._connection = connection
            connection.settimeout(_LOOK_EVERY)
            with suppress(OSError):  # reading tells of it
                connection.sendall(self._request)
        return self._connection

    def answer(self) -> dict[str, Any] | None:
        """Wait one stretch for the answer, which may be an error."""
        try:
            connection = self.send()
            while connection and (data := connection.recv(1 << 16)):
                self._received += data
                if b"\n" in self._received:
                    return dict(json.loads(self._received.partition(b"\n")[0]))
        except TimeoutError:
            return None
        except OSError:
            pass
        self.close()
        time.sleep(_LOOK_EVERY)
        return None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._received = None, b""


def _is_keeper(pid: int, layout: Layout) -> bool:
    """Whether a process runs the keeper's program on this very home. Its jobs have more arguments."""
    with suppress(OSError, ValueError):
        _python, isolated, no_site, program, home = process_table.arguments(pid)
        is_program = Path(program).parts[-3:] == ("dshplay", "keeper", "__main__.py")
        if (isolated, no_site) == ("-I", "-S") and is_program:
            return layout.home.samefile(home) and processes.sees_the_same(pid, Path(home))
    return False


def keeper_process(layout: Layout) -> int | None:
    """Find this home's keeper without asking it. A younger one is about to see the lock, and leave."""
    if not locks.is_held(layout.state / "keeper.lock"):
        return None
    return max((pid for pid in process_table.pids() if _is_keeper(pid, layout)), key=processes.age, default=None)


def _await_answer(answers: Callable[[], object], silence: _Silence, progress: Progress, who: str) -> Condition:
    for looks in itertools.count():
        if answers():
            break
        if verdict := silence.verdict():
            return verdict
        if looks * _LOOK_EVERY == 2:
            progress(f"waiting for {who} to answer")
    return Condition.ANSWERS


def _check_keeper(layout: Layout, progress: Progress) -> tuple[Condition, int | None]:
    """Return the keeper's condition, and its process if it hangs."""
    with closing(_Question(layout, "await_ready", timeout=0)) as question:
        is_listening = question.send() is not None
        if is_listening and question.answer():
            return Condition.ANSWERS, None
        pid = keeper_process(layout)
        if pid is None:
            # What listens, but cannot be shown to be the keeper's process, is left alone.
            return Condition.ANSWERS if question.send() else Condition.ABSENT, None
        condition = _await_answer(question.answer, _Silence(pid, KEEPER_PATIENCE), progress, "the keeper")
    return condition, pid if condition is Condition.HUNG else None


def check_keeper(layout: Layout, progress: Progress) -> Condition:
    return _check_keeper(layout, progress)[0]


def end_hung_keeper(layout: Layout, progress: Progress) -> None:
    """Make room for a new keeper if this one hangs. All that it must remember is on the disk."""
    pid = None if ownership.other_owner(layout) else _check_keeper(layout, progress)[1]
    if pid is None:
        return
    with suppress(OSError):
        os.kill(pid, _SIGKILL)  # it alone: the harness and the jobs that it started go on
    progress(f"ended the keeper, process {pid}, which did not answer")
    deadline = time.monotonic() + KEEPER_PATIENCE
    while processes.is_alive(pid) and time.monotonic() < deadline:
        time.sleep(0.01)


def await_data(layout: Layout, connection: socket.socket, patience: float) -> None:
    """Wait until the keeper has sent something. Raises TimeoutError after `patience`, or as soon as it hangs."""
    deadline = time.monotonic() + patience
    while not select.select([connection], [], [], max(0, min(2, deadline - time.monotonic())))[0]:
        left = deadline - time.monotonic()
        if left > KEEPER_PATIENCE:
            hangs = check_keeper(layout, lambda _: None) is Condition.HUNG
        else:  # the whole check would take longer than the caller waits
            hangs = left <= 0 or is_stopped(keeper_process(layout))
        if hangs:
            raise TimeoutError


def is_stopped(pid: int | None) -> bool:
    """Whether a signal has stopped a process, for more than a moment."""
    deadline = time.monotonic() + _STOPPED_PATIENCE
    while pid and (status := process_table.status(pid)) and status.activity is Activity.STOPPED:
        if time.monotonic() > deadline:
            return True
        time.sleep(0.01)
    return False


def check_harness(layout: Layout, pid: int, companion_wait: float, progress: Progress) -> Condition:
    """Ask a harness something through its keeper. Its companion has `companion_wait` seconds to connect."""
    with closing(_Question(layout, "can_restart")) as question:

        def answers() -> bool:
            answer = question.answer() or {}
            if "error" in answer:  # the keeper has no companion, or has given up waiting for it
                question.close()
                time.sleep(_LOOK_EVERY)
            return "result" in answer

        if answers():
            return Condition.ANSWERS
        if is_stopped(pid):
            return Condition.HUNG
        silence = _Silence(pid, companion_wait)
        condition = _await_answer(partial(_has_companion, layout), silence, progress, "the harness's companion")
        if condition is not Condition.ANSWERS:
            return Condition.NO_COMPANION if condition is Condition.HUNG else condition
        condition = _await_answer(answers, _Silence(pid, HARNESS_PATIENCE), progress, "the harness")
    # The harness is not to blame if it is the keeper that has gone silent.
    is_in_doubt = condition is Condition.HUNG and check_keeper(layout, progress) is not Condition.ANSWERS
    return Condition.ANSWERS if is_in_doubt else condition


def _has_companion(layout: Layout) -> bool:
    """False only when the keeper says that it has none."""
    with closing(_Question(layout, "status")) as question:
        status = (question.answer() or {}).get("result")
    if status and not status["pid"]:
        time.sleep(_LOOK_EVERY)
        return False
    return True
