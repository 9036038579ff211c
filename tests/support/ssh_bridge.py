"""A stand-in for ssh.exe under wine. It hands its arguments and streams to Linux's real client, over loopback."""

import json
import os
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

_HEADER = struct.Struct("!BI")  # a stream and a length; or 0 and the exit status


def _thread(target, *args):
    thread = threading.Thread(target=target, args=args, daemon=True)
    thread.start()
    return thread


def serve(to_linux_path):
    """Start the Linux end. Returns its port, for $SSH_BRIDGE."""
    server = socket.create_server(("127.0.0.1", 0))

    def run(peer):
        line = b""
        while not line.endswith(b"\n"):
            line += peer.recv(1)
        argv, sending = ["ssh", *map(to_linux_path, json.loads(line))], threading.Lock()
        ssh = subprocess.Popen(argv, stdin=peer.fileno(), stdout=subprocess.PIPE, stderr=subprocess.PIPE)

        def forward(number, stream):
            with suppress(OSError):
                while data := stream.read1():
                    with sending:
                        peer.sendall(_HEADER.pack(number, len(data)) + data)

        for each in [_thread(forward, 1, ssh.stdout), _thread(forward, 2, ssh.stderr)]:
            each.join()
        with suppress(OSError), peer:
            peer.sendall(_HEADER.pack(0, ssh.wait() % 256))

    def accept():
        while True:
            _thread(run, server.accept()[0])

    _thread(accept)
    return server.getsockname()[1]


def install(directory):
    """On Windows: make ssh.exe there, as pip makes a package's commands."""
    from pip._vendor.distlib.scripts import ScriptMaker

    directory.mkdir()
    (directory / "ssh_bridge.py").write_bytes(Path(__file__).read_bytes())
    maker = ScriptMaker(None, str(directory))
    maker.variants = {""}
    maker.make("ssh = ssh_bridge:main")


def main():
    peer = socket.create_connection(("127.0.0.1", int(os.environ["SSH_BRIDGE"])))
    peer.sendall(json.dumps(sys.argv[1:]).encode() + b"\n")

    def forward_input():
        with suppress(OSError):
            while data := os.read(0, 1 << 16):
                peer.sendall(data)
            peer.shutdown(socket.SHUT_WR)

    _thread(forward_input)
    incoming = peer.makefile("rb")
    while True:
        number, size = _HEADER.unpack(incoming.read(_HEADER.size))
        if number == 0:
            os._exit(size)
        stream = (sys.stdout if number == 1 else sys.stderr).buffer
        stream.write(incoming.read(size))
        stream.flush()
