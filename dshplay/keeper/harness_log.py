"""Keeping the harness's log within its limit. A start rotates it too, but a harness may run for months."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from dshplay.harness.layout import Layout
from dshplay.system import disk
from dshplay.system.native import WINDOWS

LIMIT = 10 << 20
_KEPT = 5 << 20


def trim(layout: Layout) -> None:
    """Move the end of a long log to `harness.log.1`, and empty it in place, since the harness has it open."""
    # There a process goes on writing at its old offset, which would fill the file up again with zeros.
    if WINDOWS:
        return
    with suppress(OSError):
        if layout.log.stat().st_size <= LIMIT:
            return
        with open(layout.log, "a+b") as log:
            log.seek(0)
            # `dshplay url` falls back on this line when there is no keeper.
            login = re.findall(rb"(?m)^dsh web: .*\n", log.read(2 * LIMIT))[-1:]
            log.seek(-_KEPT, os.SEEK_END)
            end = log.read(2 * _KEPT).partition(b"\n")[2]  # whole lines, since half a secret could not be masked
            log.truncate(0)  # first, in case it is the log that has filled the disk
            log.writelines(login)
        disk.write_atomic(layout.log.with_suffix(".log.1"), end, disk.PRIVATE)
