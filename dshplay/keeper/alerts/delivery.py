"""Handing one alert to the webhook or the command."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

from dshplay.errors import Problem
from dshplay.protocol.alerts import AlertPolicy
from dshplay.system import programs

PATIENCE = 30
_EX_DATAERR = 65
_POST = [sys.executable, "-I", "-S", str(Path(__file__).with_name("post.py"))]


class Failure(NamedTuple):
    why: str
    blames_alert: bool = False  # the receiver works, and will not take this one


def deliver(policy: AlertPolicy, alert: dict[str, Any]) -> Failure | None:
    """Make one attempt. It blocks for up to PATIENCE seconds."""
    # On standard input, since other users can read a command line.
    given = {"url": policy.url, "alert": alert, "seconds": PATIENCE} if policy.url else alert
    argv = _POST if policy.url else policy.command
    try:
        finished = programs.run(argv, stdin=json.dumps(given) + "\n", cwd=Path.home(), timeout=PATIENCE)
    except Problem as problem:
        return Failure(problem.message.replace(argv[0], "the call of the webhook") if policy.url else problem.message)
    if not finished.rc:
        return None
    ended = f"{os.path.basename(argv[0])} exited with {finished.rc}"
    why = (finished.stdout.strip() or ended) if policy.url else f"{ended}: {finished.tail(3)}".removesuffix(": ")
    return Failure(why, blames_alert=finished.rc == _EX_DATAERR)
