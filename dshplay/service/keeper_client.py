"""Talking to the keeper from a command, a play or a worker."""

from __future__ import annotations

import json
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.protocol import address
from dshplay.service import ownership

_KEEPER_WAIT = 20


class KeeperGone(Problem):
    def __init__(self) -> None:
        super().__init__("the keeper stopped answering", "see `dshplay logs`, then run this again")


class Client:
    """A drain that this connection asked for lasts only as long as the connection."""

    def __init__(self, connection: socket.socket, progress: Callable[[str], None]) -> None:
        self._connection, self._lines, self.progress = connection, connection.makefile("rb"), progress

    @classmethod
    def connect(cls, layout: Layout, progress: Callable[[str], None] = lambda _: None) -> Client | None:
        connection = address.connect(layout)
        return cls(connection, progress) if connection else None

    @classmethod
    def reach(
        cls, layout: Layout, start_keeper: Callable[[int], None], progress: Callable[[str], None] = lambda _: None
    ) -> Client:
        """Connect, starting the keeper if need be. `start_keeper` is told how often it has been tried."""
        client = cls.connect(layout, progress)
        attempts, started, deadline = 0, None, time.monotonic() + _KEEPER_WAIT
        while client is None:
            ownership.refuse_another_user_s(layout)
            if time.monotonic() > deadline:
                raise Problem("the keeper does not start", f"see {layout.state / 'keeper.log'}")
            if started is None or time.monotonic() > started + 2:
                start_keeper(attempts)
                attempts, started = attempts + 1, time.monotonic()
            time.sleep(0.02)
            client = cls.connect(layout, progress)
        return client

    def ask(self, call: str, patience: float = 30, **args: Any) -> Any:
        """`patience` is the longest silence that is put up with."""
        self._connection.settimeout(patience)
        try:
            self._connection.sendall(json.dumps({"id": 1, "call": call, "args": args}).encode() + b"\n")
            while "progress" in (message := json.loads(self._lines.readline())):
                if message["progress"]:
                    self.progress(message["progress"])
        except (OSError, ValueError):
            raise KeeperGone from None
        if "error" in message:
            raise Problem(message["error"], message.get("fix", ""))
        return message["result"]

    def quit(self) -> None:
        """End the keeper, and wait until it has gone."""
        with suppress(OSError, KeeperGone):
            self.ask("quit")
            self._lines.read()

    def close(self) -> None:
        self._lines.close()
        self._connection.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
