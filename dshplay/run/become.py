"""Serving a request as another user of this host, through sudo."""

from __future__ import annotations

import subprocess
import sys
from contextlib import suppress
from typing import Any

from dshplay.errors import Problem
from dshplay.language.plan import Call, Emit, Event, Plan, Task
from dshplay.run.host import Result
from dshplay.system.native import WINDOWS
from dshplay.wire import client
from dshplay.wire.request import Request


def serve_as(user: str, request: Request, emit: Emit, python: str | None = None) -> dict[str, Any]:
    if WINDOWS:
        raise Problem("`become` does not apply on Windows", f"connect as {user}, or run dshplay as that user")
    # Our own interpreter may sit in a home directory that only root can also read.
    python = python or (sys.executable if user == "root" else "python3")
    argv = client.command(python, user)
    try:
        process = subprocess.Popen(
            argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd="/"
        )
    except OSError:
        raise Problem("`become` needs sudo, which this host lacks", f"install it, or run dshplay as {user}") from None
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
    return reply.result(
        f"cannot become {user}; this needs sudo without a password, and Python 3.10 or later as {python}:"
    )


def run_task(plan: Plan, task: Task, values: dict[str, Any], emit: Emit) -> tuple[Result, Event]:
    """One task as a play of its own, which is therefore not undone with the play around it."""
    alone = task._replace(
        calls=[Call(values, [], {})],
        looped=False,
        host_loop=None,
        register="result",
        notify=[],
        changed_when=[],
        failed_when=[],
        ignore_errors=False,
        become_user=None,
    )
    shown: list[Event] = []

    def collect(event: Event) -> None:
        if event["event"] == "task":
            shown.extend(event["results"])
        elif event["event"] != "start":
            emit(event)

    inner = plan._replace(tasks=[alone], handlers=[], registered={}, become_user=None)
    outcome = serve_as(str(task.become_user), Request("play", {"plan": inner}), collect, plan.python)
    if deferred := outcome.get("deferred"):
        serve_as(str(task.become_user), Request("hand_over", deferred | {"plans": [inner]}), collect, plan.python)
    result = outcome["registered"].get("result", {"changed": False})
    if outcome["failed"] and not result.get("failed"):
        raise Problem(shown[-1]["msg"])
    return result, shown[0]
