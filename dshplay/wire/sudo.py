"""Serving a request as another user of this host, through sudo."""

from __future__ import annotations

import select
import subprocess
import sys
from contextlib import suppress
from typing import Any

from dshplay.errors import Problem
from dshplay.language.plan import Emit
from dshplay.system.native import WINDOWS, filesystem
from dshplay.wire import client
from dshplay.wire.request import Request


class CannotBecome(Problem):
    """Nothing has run as the other user."""


def serve_as(user: str, request: Request, emit: Emit, python: str | None = None) -> dict[str, Any]:
    other = None if user == filesystem.user() else user
    if WINDOWS and other:
        raise CannotBecome("`become` does not apply on Windows", f"connect as {user}, or run dshplay as that user")
    # Our own interpreter may sit in a home directory that only root can also read.
    python = python or (sys.executable if other in (None, "root") else "python3")
    argv = client.command(python, other)
    try:
        process = subprocess.Popen(
            argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd="/"
        )
    except OSError:
        raise CannotBecome(
            "`become` needs sudo, which this host lacks", f"install it, or run dshplay as {user}"
        ) from None
    stdin, stdout = process.stdin, process.stdout
    assert stdin and stdout

    def send(line: bytes) -> None:
        with suppress(OSError):  # it may have ended already, and will say why
            stdin.write(line)
            stdin.flush()

    reply = client.Reply(emit, send)
    with suppress(BrokenPipeError), process:
        send(client.encode(request))
        for line in stdout:
            reply.feed(line.decode(errors="replace"))
    if not reply.started:
        needs = f"cannot become {user}; this needs sudo without a password, and Python 3.10 or later as {python}:"
        raise CannotBecome("\n".join([needs, *reply.noise[-6:]]))
    return reply.result(f"the run as {user} ended without an answer")


def caller_has_gone() -> bool:
    """In the other user's process: whether `serve_as` has ended, which closes our input."""
    return bool(select.select([sys.stdin], [], [], 0)[0])
