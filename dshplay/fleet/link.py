"""One run of the ssh client: bytes in, lines out, a deadline, and whether any of the input was taken.

Each pipe has a thread, since Windows cannot wait on several pipes at once.
"""

import os
import subprocess
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread

from dshplay.fleet import openssh
from dshplay.system.native import launcher

_PIECE = 1 << 16
# How long an ended client's last words are waited for. A proxy that it started may hold the pipe open.
_LAST_WORDS = 2


def _thread(target: Callable[[], None]) -> Thread:
    thread = Thread(target=target, daemon=True)
    thread.start()
    return thread


class Link:
    def __init__(self, argv: list[str]) -> None:
        # We keep the reading end too. What is left in it at the end was never sent.
        self._unsent, self._input = os.pipe()
        try:
            self._process = openssh.start(argv, stdin=self._unsent, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        except BaseException:
            os.close(self._unsent)
            os.close(self._input)
            raise
        self.errors: deque[str] = deque(maxlen=50)  # the client's, and the remote command's
        self._outgoing: SimpleQueue[bytes | None] = SimpleQueue()
        self._incoming: SimpleQueue[bytes] = SimpleQueue()
        self._queued = 0
        self._last_active = time.monotonic()
        _thread(self._write)
        _thread(self._read)
        self._error_reader = _thread(self._read_errors)

    def send(self, data: bytes) -> None:
        self._queued += len(data)
        self._outgoing.put(data)

    def read_line(self, silence: float) -> bytes:
        """The next line, or nothing at the end. Raises TimeoutError once nothing has moved for `silence` seconds."""
        self._last_active = time.monotonic()
        while (left := self._last_active + silence - time.monotonic()) > 0:
            with suppress(Empty):
                return self._incoming.get(timeout=left)
        raise TimeoutError

    def wait(self, seconds: float) -> int | None:
        """The client's exit status. One that has not ended in time is killed, with its proxies, and has None."""
        try:
            status: int | None = self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            launcher.kill(self._process.pid)
            status = None
        self._error_reader.join(_LAST_WORDS)
        return status

    def hang_up(self) -> None:
        """End the client, which would otherwise wait for whatever the play has left running on the host."""
        self._process.terminate()

    def close(self) -> bool:
        """Take back the input that the client has not read. Returns whether it had read any."""
        self._outgoing.put(None)
        left = 0
        while True:
            try:
                if not (piece := os.read(self._unsent, _PIECE)):
                    break
                left += len(piece)
            except BlockingIOError:  # ssh has made its input so, and this is the same open file
                time.sleep(0.001)
        os.close(self._unsent)
        return left < self._queued

    def _write(self) -> None:
        with open(self._input, "wb") as pipe:
            for data in iter(self._outgoing.get, None):
                for start in range(0, len(data), _PIECE):
                    pipe.write(data[start : start + _PIECE])
                    pipe.flush()
                    self._last_active = time.monotonic()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            for line in pipe:
                self._incoming.put(line)
        self._incoming.put(b"")
        self._process.wait()

    def _read_errors(self) -> None:
        assert self._process.stderr
        with self._process.stderr as pipe:
            for line in pipe:
                if text := line.decode(errors="replace").strip():
                    self.errors.append(text)
