"""The keeper's end of its address. It lets in only its own user, and learns which process is calling."""

from __future__ import annotations

import asyncio
import hmac
import os
import socket
import struct
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

from dshplay.harness.layout import Layout
from dshplay.keeper.rpc.peer import Peer
from dshplay.protocol import address
from dshplay.system import disk, processes


class Listening(Protocol):
    def close(self) -> None: ...


Serve = Callable[[Peer], Awaitable[None]]
Listen = Callable[[Layout, Serve], Awaitable[Listening]]
_LONGEST_LINE = 1 << 28
_KNOCK_WAIT = 10


def _caller(connection: socket.socket) -> int | None:
    if sys.platform == "linux":
        pid, uid, _ = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        return int(pid) if uid in (os.geteuid(), 0) else None
    return connection.getsockopt(0, 2)  # SOL_LOCAL, LOCAL_PEERPID; the directory keeps other users out


async def _on_socket_file(layout: Layout, serve: Serve) -> asyncio.Server:
    async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if (pid := _caller(writer.get_extra_info("socket"))) is not None:
            await serve(Peer(reader, writer, pid))
        writer.close()

    with address.socket_path(layout) as path:
        server = await asyncio.start_unix_server(accept, path, limit=_LONGEST_LINE)
        os.chmod(path, disk.PRIVATE)
    address.port_record(layout).unlink(missing_ok=True)
    return server


async def _on_port(layout: Layout, serve: Serve) -> asyncio.Server:
    knock, answer = (os.urandom(address.SECRET_LENGTH // 2).hex() for _ in range(2))

    async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        shown = b""
        with suppress(OSError, EOFError, asyncio.TimeoutError):
            shown = await asyncio.wait_for(reader.readexactly(len(knock) + address.PID_LENGTH), _KNOCK_WAIT)
        if hmac.compare_digest(shown[: len(knock)], knock.encode()):
            writer.write(f"{answer}\n".encode())
            await serve(Peer(reader, writer, int(shown[len(knock) :])))
        writer.close()

    server = await asyncio.start_server(accept, "127.0.0.1", 0, limit=_LONGEST_LINE)
    keeper = {"pid": os.getpid(), "identity": processes.identity(os.getpid())}
    secrets = {"knock": knock, "answer": answer}
    disk.write_state(address.port_record(layout), {"port": server.sockets[0].getsockname()[1], **keeper, **secrets})
    return server


async def listen(layout: Layout, serve: Serve) -> asyncio.Server:
    return await (_on_socket_file if address.has_socket_file(layout) else _on_port)(layout, serve)
