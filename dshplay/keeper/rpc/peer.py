"""One connection to the keeper: one JSON object per line, calls in both directions."""

from __future__ import annotations

import asyncio
import inspect
import itertools
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from dshplay.errors import Problem

log = logging.getLogger("keeper")
_ANSWER_WAIT = 120
# Enough for an order, which a harness that hangs still carries out if it ever goes on.
SILENCE = 5
# Takes the peer and the call's arguments, and returns the answer or something that awaits it.
Handler = Callable[..., Any]


class NoAnswer(Problem):
    pass


class Peer:
    """Works over any reader and writer. `pid` is the process at the other end."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, pid: int) -> None:
        self._reader, self._writer, self.pid = reader, writer, pid
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._serving: set[asyncio.Task[None]] = set()

    def send(self, **message: Any) -> None:
        if not self._writer.is_closing():
            self._writer.write(json.dumps(message).encode() + b"\n")

    def progress(self, text: str) -> None:
        self.send(progress=text)

    def close(self) -> None:
        self._writer.close()

    async def ask(self, call: str, patience: float = _ANSWER_WAIT, **args: Any) -> Any:
        number = next(self._ids)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self.send(id=number, call=call, args=args)
        try:
            return await asyncio.wait_for(self._waiting[number], patience)
        except asyncio.TimeoutError:
            raise NoAnswer(
                f"the harness did not answer within {patience:g} s", "try `dshplay restart --force`"
            ) from None
        finally:
            del self._waiting[number]

    async def listen(self, handler_for: Callable[[str], Handler]) -> None:
        """Serve calls until the other end goes. Whatever it had asked for is then cancelled."""
        with suppress(OSError, ValueError):
            while line := await self._reader.readline():
                message = json.loads(line)
                if "call" in message:
                    task = asyncio.create_task(self._serve(handler_for, message))
                    self._serving.add(task)
                    task.add_done_callback(self._serving.discard)
                elif (waiter := self._waiting.get(message["id"])) and not waiter.done():
                    if "error" in message:
                        waiter.set_exception(Problem(message["error"]))
                    else:
                        waiter.set_result(message["result"])
        await asyncio.sleep(0)  # what has arrived is still heard
        self.close()
        for waiter in self._waiting.values():
            if not waiter.done():
                waiter.set_exception(Problem("the harness has gone"))
        for task in self._serving:
            task.cancel()

    async def _serve(self, handler_for: Callable[[str], Handler], message: dict[str, Any]) -> None:
        try:
            result = handler_for(message["call"])(self, **message.get("args", {}))
            answer = {"result": await result if inspect.isawaitable(result) else result}
        except Problem as problem:
            answer = {"error": problem.message, "fix": problem.fix}
        except Exception as error:
            log.exception("%s failed", message["call"])
            answer = {"error": f"the keeper failed: {error!r}", "fix": "see `dshplay logs`"}
        if "id" in message:
            self.send(id=message["id"], **answer)
