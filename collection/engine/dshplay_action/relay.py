"""Runs on the host, and carries one turn of a conversation with dshplay there.

Ansible runs a command to its end, but a host may have to ask the controller something in the middle of a play. So a
turn ends at each question. A copy of this process stays behind, and the next turn finds it through a private socket.

It is sent as text, and must start on any Python 3: dshplay's bootstrap is what says that one is too old.
"""

import base64
import contextlib
import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import zlib
from typing import IO, Any, Iterable, Iterator, Optional  # noqa: UP035

MARK = "dshplay-turn:"
PATIENCE = 900  # how long a question waits for its answer, before the play fails and is rolled back
_QUESTIONS = ("ask", "needs code")
_ENDS = ("result", "problem")


def scramble(data: bytes, key: str) -> bytes:
    """Encrypt or decrypt, with a key that is used once. With -vvv, Ansible prints all that a command has written."""
    stream = hashlib.shake_256(key.encode()).digest(len(data))
    return (int.from_bytes(data, "big") ^ int.from_bytes(stream, "big")).to_bytes(len(data), "big")


def _event(line: bytes, mark: str) -> Any:
    try:
        return json.loads(line.partition(mark.encode())[2].decode())["event"]
    except ValueError:
        return None


def _exchange(server: "tuple[IO[bytes], IO[bytes]]", sent: bytes, mark: str) -> Iterator[bytes]:
    """Give the server its input, and yield its lines up to its next question or its end."""
    stdin, stdout = server
    with contextlib.suppress(OSError):  # it may have ended already, and will say why
        stdin.write(sent)
        stdin.flush()
    for line in stdout:
        yield line
        if _event(line, mark) in _QUESTIONS + _ENDS:
            return


def _stay_behind(server: "tuple[IO[bytes], IO[bytes]]", mark: str) -> str:
    """Leave a process that holds the server's pipes for the later turns. Returns the directory of its socket."""
    directory = tempfile.mkdtemp(prefix="dshplay-")
    os.chdir(directory)  # a socket's address is short
    listener = socket.socket(socket.AF_UNIX)
    listener.bind("socket")
    listener.listen(1)
    listener.settimeout(PATIENCE)
    if os.fork():
        return directory
    try:
        os.setsid()
        for descriptor in (0, 1, 2):  # Ansible waits until these have closed
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        line = b""
        while not line or _event(line, mark) in _QUESTIONS:
            with listener.accept()[0] as turn:
                with turn.makefile("rb") as sent:
                    answer = sent.read()
                line = b"\n"
                for line in _exchange(server, answer, mark):
                    turn.sendall(line)
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        os._exit(0)


def _continue(directory: str, sent: bytes) -> Iterator[bytes]:
    with socket.socket(socket.AF_UNIX) as connection, contextlib.suppress(OSError):
        os.chdir(directory)
        connection.connect("socket")
        connection.sendall(sent)
        connection.shutdown(socket.SHUT_WR)
        yield from connection.makefile("rb")


def _gather(lines: Iterable[bytes]) -> "list[bytes]":
    gathered = []
    for line in lines:
        gathered.append(line)
        print(flush=True)  # a link that is silent through a long drain may be dropped
    return gathered


def take_turn(turn: "dict[str, Any]") -> None:
    sent, mark = sys.stdin.buffer.read(), turn["mark"]
    waits_at: Optional[str] = turn["waits_at"]  # noqa: UP045
    if waits_at:
        lines = _gather(_continue(waits_at, sent))
    else:
        process = subprocess.Popen(
            [sys.executable, *turn["arguments"]],
            env=dict(os.environ, **turn["environment"]),
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # with the link gone, a change that has begun is still finished or undone
        )
        assert process.stdin and process.stdout
        server = process.stdin, process.stdout
        lines = _gather(_exchange(server, sent, mark))
        if lines and _event(lines[-1], mark) in _QUESTIONS:
            waits_at = _stay_behind(server, mark)
    said = json.dumps({"lines": [line.decode(errors="replace") for line in lines], "waits_at": waits_at})
    print(MARK + base64.b64encode(scramble(zlib.compress(said.encode()), turn["key"])).decode(), flush=True)
