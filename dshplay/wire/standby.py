"""Keeps a loaded Python beside a kept ssh connection, so that the next request over it need not import dshplay again.

Imports are three quarters of a run that changes nothing. The standby is forked before any request is served, and forks
again for each, so no request sees anything of another. It serves only its own connection, and only a session whose
surroundings are the same as its own. It ends with that connection, or when it has been idle. Linux only.
"""

from __future__ import annotations

import _socket  # `socket` takes as long to import as Python takes to start
import os
import sys

TYPE_CHECKING = False  # `typing` is a start-up cost too
if TYPE_CHECKING:
    from collections.abc import Callable

_TAKEN, _CRASHED = b"t", b"c"
_STREAMS = (0, 1, 2)
_INT = 4  # bytes, in the kernel's messages
_LONGEST_DESCRIPTION = 1 << 17


def _connection_of(pid: int) -> int:
    """The sshd process behind a command. It starts each command as the leader of a session."""
    with open(f"/proc/{os.getsid(pid)}/stat", "rb") as file:
        return int(file.read().rpartition(b")")[2].split()[1])


def _surroundings(code: str) -> bytes:
    """All that a fork would get from the standby, and a new process from its login."""
    umask = os.umask(0o077)
    os.umask(umask)
    python = os.stat(sys.executable)
    identity = os.getuid(), os.getgid(), os.getgroups()
    return ascii((code, sys.executable, python.st_ctime_ns, os.environ, os.getcwd(), umask, identity)).encode()


def use_standby(store: str, code: str, idle_seconds: int, load: Callable[[], None], may_hand_over: bool) -> bool:
    """Have this connection's standby serve the session, and exit. If there is none, `load` and leave one behind.

    Returns False in this process, and True in each fork that the standby makes for a later session.
    """
    try:
        standby = _Standby(store, code)
    except OSError:
        return False
    if may_hand_over:
        standby.hand_over()
    load()
    return standby.start(idle_seconds)


class _Standby:
    """Raises OSError if this session cannot have one."""

    def __init__(self, store: str, code: str) -> None:
        self._connection = _connection_of(os.getpid())
        if self._connection <= 1:
            raise OSError("no sshd is behind this session")
        self._surroundings = _surroundings(code)
        # In the store, so that whoever could put a socket there could as well change the code.
        self._folder = os.path.join(store, "standby")
        os.makedirs(self._folder, 0o700, exist_ok=True)
        self._name = f"{self._connection}-{os.path.basename(code)}"
        # A socket's path has at most 108 bytes, which the store's may exceed.
        self._address = f"/proc/self/fd/{os.open(self._folder, os.O_RDONLY)}/{self._name}"

    def hand_over(self) -> None:
        """Have the standby serve this session, and exit once it has. Returns if there is none, or if it declines."""
        peer = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        try:
            peer.connect(self._address)
            streams = b"".join(number.to_bytes(_INT, sys.byteorder) for number in _STREAMS)
            peer.sendmsg([self._surroundings], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
            is_taken = peer.recv(1) == _TAKEN
        except ConnectionRefusedError:
            self._withdraw()  # it was killed
            is_taken = False
        except OSError:
            is_taken = False
        if is_taken:
            # As ssh reports a command that was killed. One that has given its answer is not asked for its status.
            os._exit(1 if peer.recv(1) == _CRASHED else 255)
        peer.close()

    def start(self, idle_seconds: int) -> bool:
        listener = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        try:
            listener.bind(self._address)
            listener.listen(16)
            is_standby = os.fork() == 0
        except OSError:
            is_standby = False
        if is_standby:
            try:
                self._wait(listener, idle_seconds)
            except BaseException:
                os._exit(0)  # never on into serving the request of the process that it was forked from
        listener.close()
        return is_standby

    def _wait(self, listener: _socket.socket, idle_seconds: int) -> None:
        """Return in a fork that has taken on a session. The standby itself leaves by an exception."""
        import signal
        import time

        nowhere = os.open(os.devnull, os.O_RDWR)
        for number in _STREAMS:
            os.dup2(nowhere, number)
        os.close(nowhere)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # which reaps the forks
        self._sweep()
        listener.settimeout(1)
        last_used = time.monotonic()
        while time.monotonic() - last_used < idle_seconds and os.path.exists(f"/proc/{self._connection}"):
            try:
                peer = _socket.socket(fileno=listener._accept()[0])  # type: ignore[attr-defined]
            except TimeoutError:
                continue
            last_used = time.monotonic()
            if self._is_from_our_connection(peer):
                surroundings, rights, _, _ = peer.recvmsg(_LONGEST_DESCRIPTION, _socket.CMSG_SPACE(3 * _INT))
                if surroundings != self._surroundings:
                    break  # the session starts a standby of its own
                streams = memoryview(rights[0][2]).cast("i").tolist()
                if os.fork() == 0:
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    return self._take_on(peer, streams)
                for stream in streams:
                    os.close(stream)
            peer.close()
        self._withdraw()
        raise SystemExit

    def _is_from_our_connection(self, peer: _socket.socket) -> bool:
        """The user's other processes are not served, since an agent's sandbox may be among them."""
        credentials = peer.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 3 * _INT)
        pid, user, _ = memoryview(credentials).cast("i")
        try:
            return pid > 0 and user == os.getuid() and _connection_of(pid) == self._connection
        except OSError:
            return False

    def _take_on(self, peer: _socket.socket, streams: list[int]) -> None:
        import atexit

        os.setsid()
        for number, stream in zip(_STREAMS, streams, strict=True):
            os.dup2(stream, number)
            os.close(stream)
        # The session serves itself unless it gets this, so a request is served once.
        peer.send(_TAKEN)
        atexit.register(peer.send, _CRASHED)  # a server that has answered ends without exit handlers

    def _withdraw(self) -> None:
        self._remove(self._name)

    def _sweep(self) -> None:
        """Remove the sockets of standbys that were killed, as by a reboot."""
        for name in os.listdir(self._folder):
            if not os.path.exists(f"/proc/{name.partition('-')[0]}"):
                self._remove(name)

    def _remove(self, name: str) -> None:
        try:  # noqa: SIM105  # contextlib is a start-up cost
            os.unlink(os.path.join(self._folder, name))
        except OSError:
            pass
