"""Where the keeper listens, and how to get through to it.

That is a socket file in a directory which only its user can enter. Where there can be none, it is a loopback port,
and each side shows the other a secret from a private file, so that neither another user nor a later owner of the port
gets anywhere.
"""

from __future__ import annotations

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.system import disk, processes
from dshplay.system.native import WINDOWS

_LONGEST = 100
SECRET_LENGTH, PID_LENGTH = 32, 10


def _is_short(layout: Layout) -> bool:
    return len(os.fsencode(layout.state / "keeper.sock")) <= _LONGEST


def has_socket_file(layout: Layout) -> bool:
    return not WINDOWS and (_is_short(layout) or sys.platform == "linux")


def port_record(layout: Layout) -> Path:
    return layout.state / "keeper-port.json"


@contextmanager
def socket_path(layout: Layout) -> Iterator[str]:
    if _is_short(layout):
        yield str(layout.state / "keeper.sock")
        return
    # A socket's address is short, and a home can be deep.
    directory = os.open(layout.state, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{directory}/keeper.sock"
    finally:
        os.close(directory)


def _knock(layout: Layout, connection: socket.socket) -> None:
    record = disk.read_state(port_record(layout))
    # Windows takes seconds to refuse a closed port.
    if not record or processes.identity(record["pid"]) != record["identity"]:
        raise ConnectionRefusedError
    connection.connect(("127.0.0.1", record["port"]))
    connection.sendall(f"{record['knock']}{os.getpid():{PID_LENGTH}}".encode())
    with connection.makefile("rb", buffering=0) as answer:
        if answer.readline(SECRET_LENGTH + 1) != f"{record['answer']}\n".encode():
            raise ConnectionRefusedError


def connect(layout: Layout) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX if has_socket_file(layout) else socket.AF_INET)
    connection.settimeout(10)  # the backlog of a stopped keeper fills up
    try:
        if has_socket_file(layout):
            with socket_path(layout) as path:
                connection.connect(path)
        else:
            _knock(layout, connection)
    except (FileNotFoundError, ConnectionError, BlockingIOError, TimeoutError, Problem):
        connection.close()
        return None
    return connection
