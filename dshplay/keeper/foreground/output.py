"""Copying the keeper's and the harness's logs to standard output, without secrets."""

from __future__ import annotations

import os
import queue
import threading
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from dshplay.harness.layout import Layout
from dshplay.keeper.masking import HomeSecrets

_LOOK_EVERY = 0.2
_PIECE = 1 << 16
_LONGEST_LINE = 1 << 20


class Tail:
    """The lines that a log gains from now on. It may not exist yet, and may be rotated or emptied."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._unfinished = b""
        self._file = self._open()
        if self._file:
            self._file.seek(0, os.SEEK_END)

    def _open(self) -> BinaryIO | None:
        try:
            return self._path.open("rb", buffering=0)
        except OSError:
            return None

    def _is_replaced(self, file: BinaryIO) -> bool:
        try:
            now = self._path.stat()
        except OSError:
            return False
        return not os.path.samestat(now, os.fstat(file.fileno())) or now.st_size < file.tell()

    def _read(self) -> bytes:
        if self._file:
            is_replaced = self._is_replaced(self._file)  # asked first, so that the old file's last lines are read
            if (data := self._file.read(_PIECE)) or not is_replaced:
                return data
            self._file.close()
        self._file = self._open()
        return self._file.read(_PIECE) if self._file else b""

    def lines(self) -> str:
        """Return some whole lines, or nothing. Half a line could hold half a secret, which no mask would find."""
        while data := self._read():
            whole, newline, self._unfinished = (self._unfinished + data).rpartition(b"\n")
            if newline:
                return (whole + newline).decode(errors="replace")
            if len(self._unfinished) > _LONGEST_LINE:
                whole, self._unfinished = self._unfinished, b""
                return whole.decode(errors="replace")
        return ""


class Output:
    """Writes in a thread of its own, so that a reader who has stopped reading cannot delay a stop."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._secrets = HomeSecrets(layout)
        self._tails: dict[str, Tail] = {}
        self._said: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._is_closing = threading.Event()
        self._thread = threading.Thread(target=self._copy, daemon=True)
        self._thread.start()

    def follow_logs(self) -> None:
        self._tails = {"keeper": Tail(self._layout.state / "keeper.log"), "harness": Tail(self._layout.log)}

    def say(self, text: str) -> None:
        if text:
            self._said.put(text)

    def close(self, patience: float) -> None:
        self._is_closing.set()
        self._thread.join(patience)

    def _copy(self) -> None:
        while True:
            is_last = self._is_closing.wait(_LOOK_EVERY)
            while self._copy_some():
                pass
            if is_last:
                return

    def _copy_some(self) -> bool:
        said = [self._said.get() for _ in range(self._said.qsize())]
        fresh = [("serve", text) for text in said] + [(name, tail.lines()) for name, tail in self._tails.items()]
        for name, text in fresh:
            if text:
                _write("".join(f"{name}: {line}\n" for line in self._secrets.mask(text).splitlines()))
        return any(text for _, text in fresh)


def _write(text: str) -> None:
    # Not through sys.stdout, whose lock a blocked thread would hold when Python exits.
    data = text.encode(errors="replace")
    with suppress(OSError):
        while data:
            data = data[os.write(1, data) :]
