"""An ssh tunnel to the page of a harness on another host.

Its near end is on 127.0.0.1. The harness accepts a loopback Host header with any port, so nothing is rewritten.
"""

import socket
import ssl
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from dshplay.errors import Problem
from dshplay.fleet.answer import Answer
from dshplay.fleet.ssh import SILENCE, Trip
from dshplay.language.plan import Event
from dshplay.playbook.planner import Target
from dshplay.system.native import WINDOWS
from dshplay.wire.request import Request

_NEAR = "127.0.0.1"
_DEFAULT_PORTS = {"http": 80, "https": 443}
_USUAL_PORTS = range(20_000, 30_000)


def keep_tunnel(
    target: Target, ssh_config: str | None, address: str, port: int | None, ready: Callable[[str], None]
) -> Answer:
    """Forward a port to `address`, as the host knows it, and tell `ready` what it is called here.

    Returns only if the tunnel fails. It ends with this process, however that ends.
    """
    far = urlsplit(address)
    far_host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(far.hostname or "", far.hostname)
    near_port = _free_port(port, f"{target.name} {far.port}")
    has_opened = False

    def hear(_: Event) -> None:
        nonlocal has_opened
        if not has_opened:
            has_opened = True
            _check_it_answers(near_port, far.scheme == "https", target.name)
            ready(far._replace(netloc=f"{_NEAR}:{near_port}").geturl())

    forward = f"{_NEAR}:{near_port}:[{far_host}]:{far.port or _DEFAULT_PORTS[far.scheme]}"
    answer = Trip(target._replace(become_user=None), Request("stay", {}), hear, forward).make(ssh_config)
    return Answer("unreachable", message="the tunnel's link was lost") if answer.status == "unknown" else answer


def _free_port(wanted: int | None, page: str) -> int:
    # The same each time for a page, since the browser keeps a login cookie for each port.
    usual = _USUAL_PORTS[zlib.crc32(page.encode()) % len(_USUAL_PORTS)]
    for port in (wanted,) if wanted else (usual, 0):
        with suppress(OSError), socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, not WINDOWS)  # as ssh does
            probe.bind((_NEAR, port))
            return int(probe.getsockname()[1])
    raise Problem(f"port {wanted} of this machine is not free", "choose another, or leave --port out")


def _check_it_answers(port: int, is_encrypted: bool, host: str) -> None:
    """ssh accepts a connection even if the host will not forward it, and then closes it at once."""
    unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # nothing secret is sent, and the browser checks for itself
    unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
    connect = partial(HTTPSConnection, context=unchecked) if is_encrypted else HTTPConnection
    try:
        with closing(connect(_NEAR, port, timeout=SILENCE)) as page:
            page.request("HEAD", "/")
            page.getresponse()
    except OSError, HTTPException:
        fix = f"check that the sshd of {host} allows it, by AllowTcpForwarding and PermitOpen"
        raise Problem("the page does not answer through the tunnel", fix) from None
