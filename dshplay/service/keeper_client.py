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
from dshplay.service import liveness, ownership

_KEEPER_WAIT = 20


class KeeperGone(Problem):
    def __init__(self) -> None:
        super().__init__("the keeper stopped answering", "see `dshplay logs`, then run this again")


class Client:
    """One connection to the keeper. A drain that it asked for lasts only as long as the connection."""

    def __init__(self, layout: Layout, connection: socket.socket, progress: Callable[[str], None]) -> None:
        self._layout, self._connection, self.progress = layout, connection, progress
        self._received = bytearray()

    @classmethod
    def connect(cls, layout: Layout, progress: Callable[[str], None] = lambda _: None) -> Client | None:
        connection = address.connect(layout)
        return cls(layout, connection, progress) if connection else None

    @classmethod
    def reach(
        cls, layout: Layout, start_keeper: Callable[[int], None], progress: Callable[[str], None] = lambda _: None
    ) -> Client:
        """Connect, starting or replacing the keeper if need be. `start_keeper` is told how often it has been tried."""
        liveness.end_hung_keeper(layout, progress)
        client = cls.connect(layout, progress)
        attempts, started, deadline = 0, None, time.monotonic() + _KEEPER_WAIT
        while client is None:
            ownership.refuse_another_user_s(layout)
            if time.monotonic() > deadline:
                raise Problem("the keeper does not start", f"see {layout.state / 'keeper.log'}")
            if started is None or time.monotonic() > started + 2:
                start_keeper(attempts)
                if not attempts:
                    deadline = time.monotonic() + _KEEPER_WAIT  # launchd can take most of that to load its job
                attempts, started = attempts + 1, time.monotonic()
            time.sleep(0.02)
            client = cls.connect(layout, progress)
        return client

    def _read_line(self, patience: float) -> bytes:
        while b"\n" not in self._received:
            liveness.await_data(self._layout, self._connection, patience)
            if not (data := self._connection.recv(1 << 20)):
                raise ConnectionResetError
            self._received += data
        line, _, self._received = self._received.partition(b"\n")
        return bytes(line)

    def ask(self, call: str, patience: float = 30, **args: Any) -> Any:
        """Make one call. `patience` is the longest silence that is put up with."""
        self._connection.settimeout(patience)
        try:
            self._connection.sendall(json.dumps({"id": 1, "call": call, "args": args}).encode() + b"\n")
            while "progress" in (message := json.loads(self._read_line(patience))):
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
            while True:
                self._read_line(_KEEPER_WAIT)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
