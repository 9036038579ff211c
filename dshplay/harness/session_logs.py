"""Finding the stored sessions' logs, and the header with which each begins."""

from __future__ import annotations

from pathlib import Path

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_HEADER_BYTES = 64 << 10  # a header is about 200


def logs_in(root: Path) -> list[Path]:
    """Every log, also those of an old layout, which lie directly in a project's folder."""
    return sorted(path for pattern in ("*/*.jsonl*", "*/*/*.jsonl*") for path in root.glob(pattern) if path.is_file())


def header_of(log: Path) -> bytes:
    """The log of the same session before anything was said in it. A damaged beginning stays as it is."""
    with open(log, "rb") as file:
        start = file.read(_HEADER_BYTES)
    if start.startswith(_ZSTD_MAGIC):
        return start[: _frame_length(start)]  # the harness compresses the header by itself
    line, newline, _ = start.partition(b"\n")
    return line + newline


def _frame_length(data: bytes) -> int:
    """Walk the blocks of the first Zstandard frame (RFC 8878, 3.1.1), which needs no decompressing."""
    flags = int.from_bytes(data[4:5], "little")
    is_single_segment, has_checksum = bool(flags & 0x20), bool(flags & 0x04)
    content_size = (int(is_single_segment), 2, 4, 8)[flags >> 6]
    at = 5 + (not is_single_segment) + (0, 1, 2, 4)[flags & 3] + content_size
    while at < len(data):
        block = int.from_bytes(data[at : at + 3], "little")
        is_last, is_one_byte_repeated = block & 1, block >> 1 & 3 == 1
        at += 3 + (1 if is_one_byte_repeated else block >> 3)
        if is_last:
            return at + 4 * has_checksum
    return len(data)
