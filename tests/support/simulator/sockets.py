"""Connections between simulated processes."""

import asyncio


class Socket:
    """One end of a connection. It has what the keeper's clients use of a socket, and the keeper of a stream."""

    def __init__(self, machine, owner):
        self.machine, self.owner = machine, owner
        self.other = None
        self.is_closed = False
        self.received = b""
        self._timeout = None
        self._reader = None
        owner.at_exit.append(self.close)

    @classmethod
    def pair(cls, machine, first, second):
        one, other = cls(machine, first), cls(machine, second)
        one.other, other.other = other, one
        return one, other

    def write(self, data):
        if not (self.is_closed or self.other.is_closed):
            self.other._receive(data)

    def sendall(self, data):
        if self.is_closed or self.other.is_closed:
            raise BrokenPipeError
        self.write(data)

    def _receive(self, data):
        if self._reader is None:
            self.received += data
        elif data:
            self._reader.feed_data(data)
        else:
            self._reader.feed_eof()
        self.machine.wake(self.owner)

    def close(self):
        if not self.is_closed:
            self.is_closed = True
            self._receive(b"")
            self.other._receive(b"")

    def is_closing(self):
        return self.is_closed

    # For a process that blocks

    def settimeout(self, seconds):
        self._timeout = seconds

    def makefile(self, *_, **__):
        return self

    def _wait_for(self, condition, timeout):
        deadline = self.machine.now + (float("inf") if timeout is None else timeout)
        while not (condition() or self.other.is_closed):
            if self.machine.now >= deadline:
                raise TimeoutError
            self.machine.wait(deadline - self.machine.now)

    def await_data(self, seconds):
        self._wait_for(lambda: self.received, seconds)

    def recv(self, _size):
        self._wait_for(lambda: self.received, self._timeout)
        data, self.received = self.received, b""
        return data

    def readline(self):
        self._wait_for(lambda: b"\n" in self.received, self._timeout)
        line, newline, self.received = self.received.partition(b"\n")
        return line + newline

    def read(self):
        self._wait_for(lambda: False, self._timeout)
        data, self.received = self.received, b""
        return data

    # For a process with an event loop

    def stream(self):
        self._reader = asyncio.StreamReader(loop=self.owner.loop)
        self._reader.feed_data(self.received)
        if self.other.is_closed:
            self._reader.feed_eof()
        return self._reader
