"""A file's text, and places in it."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import cached_property
from pathlib import Path

from dshplay.errors import Position, Problem

MAX_BYTES = 4 * 1024 * 1024


def read_limited(path: Path) -> bytes:
    """Read just enough for `Source` to refuse an oversized file."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Problem(f"cannot read {path}: {error.strerror}", "check the path", rule="unreadable-file") from None


class Source:
    """`private` keeps the file's lines out of error messages."""

    def __init__(self, name: str, content: bytes, private: bool = False) -> None:
        self.name = name
        self.private = private
        if len(content) > MAX_BYTES:
            raise Problem(f"the file is larger than {MAX_BYTES >> 20} MiB", "split it", Position(name), "too-large")
        if b"\0" in content:
            message = "the file holds NUL bytes, as UTF-16 and UTF-32 text does"
            raise Problem(message, "save it as UTF-8", Position(name), "encoding")
        # Bytes that are not UTF-8 must survive an edit.
        text = content.decode(errors="surrogateescape")
        self.text = text.removeprefix("\ufeff")
        self.bom = text[: len(text) - len(self.text)]

    def encode(self, text: str) -> bytes:
        return (self.bom + text).encode(errors="surrogateescape")

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer(r"\r\n?|\n", self.text))]

    @cached_property
    def newline(self) -> str:
        found = re.search(r"\r\n?|\n", self.text)
        return found[0] if found else "\n"

    def line_span(self, offset: int) -> tuple[int, int]:
        """The line that holds `offset`, with its line break."""
        starts = self._line_starts
        line = bisect_right(starts, offset)
        return starts[line - 1], starts[line] if line < len(starts) else len(self.text)

    def offset(self, line: int) -> int:
        return self._line_starts[line - 1]

    def position(self, offset: int) -> Position:
        offset = min(offset, max(0, len(self.text) - 1))
        start, end = self.line_span(offset)
        shown = "" if self.private else self.text[start:end].rstrip("\r\n").encode(errors="replace").decode()
        return Position(self.name, bisect_right(self._line_starts, offset), offset - start + 1, shown)

    def undecodable(self) -> Problem | None:
        found = None if self.text.isascii() else re.search("[\udc80-\udcff]", self.text)
        if not found:
            return None
        return Problem("the file is not UTF-8 text", "save it as UTF-8", self.position(found.start()), "encoding")
