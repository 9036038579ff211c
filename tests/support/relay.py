"""A TCP relay on loopback, for reaching a guest, slowing a link down, or cutting it."""

import queue
import socket
import threading
import time
from contextlib import suppress


def _thread(target, *args):
    threading.Thread(target=target, args=args, daemon=True).start()


class Relay:
    def __init__(self, connect, round_trip=0):
        self._connect, self._delay, self._open = connect, round_trip / 2, []
        self._server = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.port = self._server.getsockname()[1]
        _thread(self._accept)

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._server.accept()
                try:
                    far = self._connect()
                except OSError:
                    near.close()
                    continue
                self._open += [near, far]
                for source, sink in ((near, far), (far, near)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    line = queue.SimpleQueue()
                    _thread(self._read, source, line)
                    _thread(self._write, sink, line)

    def _read(self, source, line):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                line.put((time.monotonic() + self._delay, data))
        line.put((0, b""))

    def _write(self, sink, line):
        with suppress(OSError):
            while (item := line.get())[1]:
                time.sleep(max(0, item[0] - time.monotonic()))
                sink.sendall(item[1])
            sink.shutdown(socket.SHUT_RDWR)

    def cut(self):
        while self._open:
            with suppress(OSError), self._open.pop() as each:
                each.shutdown(socket.SHUT_RDWR)

    def close(self):
        # Closing alone leaves the thread in accept(), where it can take connections from the descriptor's next owner.
        with suppress(OSError):
            self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()
        self.cut()
