"""Restarts and recoveries run as processes of their own: they outlive their caller, and keep the keeper small."""

from __future__ import annotations

import asyncio
import json
import logging
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dshplay.errors import Problem
from dshplay.system.native import launcher
from dshplay.wire.request import MARK

if TYPE_CHECKING:
    from dshplay.keeper.daemon import Keeper

log = logging.getLogger("keeper")


class Job:
    def __init__(self, keeper: Keeper, *arguments: str, command: list[str] | None = None) -> None:
        self.listeners: list[Callable[[str], None]] = []
        command = command or [sys.executable, "-I", "-S", keeper.code, str(keeper.layout.home)]
        self._task = keeper.spawn(self._run(keeper, command, arguments))
        keeper.jobs.add(self._task)
        self._task.add_done_callback(keeper.jobs.discard)

    @property
    def is_running(self) -> bool:
        return not self._task.done()

    @property
    def succeeded(self) -> bool:
        return self._task.done() and not self._task.exception() and "error" not in self._task.result()

    async def outcome(self) -> dict[str, Any]:
        result: dict[str, Any] = await asyncio.shield(self._task)
        if "error" in result:
            raise Problem(result["error"], result.get("fix", ""))
        return result

    async def _run(self, keeper: Keeper, command: list[str], arguments: tuple[str, ...]) -> dict[str, Any]:
        process = await asyncio.create_subprocess_exec(
            *command,
            *arguments,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            limit=1 << 24,
            **launcher.APART,
        )
        assert process.stdout
        result = {
            "error": f"the {arguments[0]} ended without an answer",
            "fix": "see `dshplay logs`, or apply the playbook again",
        }
        async for line in process.stdout:
            said, marked, event = line.partition(MARK.encode())
            if said.strip():
                log.warning("%s: %s", arguments[0], said.decode(errors="replace").rstrip())
            if not marked:
                continue
            message = json.loads(event)
            if "progress" not in message:
                result = message
                continue
            log.info("%s: %s", arguments[0], message["progress"])
            for listener in self.listeners:
                listener(message["progress"])
        await process.wait()
        if "error" in result:
            log.error("%s failed: %s", arguments[0], result["error"])
        keeper.changed()
        return result
