"""Where the keeper listens. Only its user can enter the directory."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from dshplay.harness.layout import Layout

_LONGEST = 100


@contextmanager
def socket_path(layout: Layout) -> Iterator[str]:
    path = str(layout.state / "keeper.sock")
    if len(os.fsencode(path)) <= _LONGEST:
        yield path
        return
    # A socket's address is short, and a home can be deep.
    directory = os.open(layout.state, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{directory}/keeper.sock"
    finally:
        os.close(directory)
