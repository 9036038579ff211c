"""Starting and following workers. As processes of their own they outlive their caller, and the keeper too."""

from __future__ import annotations

import asyncio
import json
import logging
import sys
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.keeper.events import Events
from dshplay.keeper.failures import Failure
from dshplay.system.native import launcher
from dshplay.wire.request import MARK

log = logging.getLogger("keeper")
StartProcess = Callable[[list[str]], AsyncIterator[bytes]]


async def start_process(argv: list[str]) -> AsyncIterator[bytes]:
    """Run a program, and yield the lines of its output until it has ended."""
    process = await asyncio.create_subprocess_exec(
        *argv,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        limit=1 << 24,
        **launcher.APART,
    )
    assert process.stdout
    async for line in process.stdout:
        yield line
    await process.wait()


class Worker:
    def __init__(self, events: Events, kind: str, output: AsyncIterator[bytes]) -> None:
        self._kind = kind
        self._listeners: list[Callable[[str], None]] = []
        self._task = events.spawn(self._follow(output))
        self._task.add_done_callback(lambda _: events.changed())

    @property
    def is_running(self) -> bool:
        return not self._task.done()

    @property
    def succeeded(self) -> bool:
        return self._task.done() and "error" not in self._task.result()

    def failure(self) -> Failure:
        """Return the error with which it has ended, as a value."""
        result = self._task.result()
        return result.get("failure") or Failure(message=result["error"], fix=result.get("fix", ""))

    def tell_progress_to(self, listener: Callable[[str], None]) -> None:
        self._listeners.append(listener)

    async def outcome(self) -> dict[str, Any]:
        """Wait for its answer, or raise its error."""
        result = await asyncio.shield(self._task)
        if "error" in result:
            raise Problem(result["error"], result.get("fix", ""))
        return result

    async def _follow(self, output: AsyncIterator[bytes]) -> dict[str, Any]:
        fix = "see `dshplay logs`, or apply the playbook again"
        result = {"error": f"the {self._kind} ended without an answer", "fix": fix}
        try:
            async for line in output:
                if (answer := self._hear(line)) is not None:
                    result = answer
        except OSError as error:
            result = {"error": f"the {self._kind} could not be run: {error}", "fix": fix}
        if "error" in result:
            log.error("%s failed: %s", self._kind, result["error"])
        return result

    def _hear(self, line: bytes) -> dict[str, Any] | None:
        """Deal with one line of output, and return the answer if that is what it is."""
        said, marked, event = line.partition(MARK.encode())
        if said.strip():
            log.warning("%s: %s", self._kind, said.decode(errors="replace").rstrip())
        if not marked:
            return None
        message: dict[str, Any] = json.loads(event)
        if "progress" not in message:
            return message
        log.info("%s: %s", self._kind, message["progress"])
        for listener in self._listeners:
            listener(message["progress"])
        return None


class Workers:
    def __init__(self, events: Events, code: str, home: Path, start: StartProcess) -> None:
        self._events, self._start = events, start
        self._command = [sys.executable, "-I", "-S", code, str(home)]
        self._started: list[Worker] = []

    @property
    def any_running(self) -> bool:
        return any(each.is_running for each in self._started)

    def start(self, kind: str, *arguments: str, command: list[str] | None = None) -> Worker:
        """Start a worker of one of the kinds in body.py. `command` runs another release's code in place of ours."""
        worker = Worker(self._events, kind, self._start([*(command or self._command), kind, *arguments]))
        self._started = [*(each for each in self._started if each.is_running), worker]
        return worker
