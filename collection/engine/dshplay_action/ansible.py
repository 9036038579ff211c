"""The line to the action plugin that has started us: one JSON value to a line."""

import json
import sys
from typing import Any, NamedTuple

_MARK = "dshplay-call:"


class Job(NamedTuple):
    """One Ansible task on one host."""

    arguments: dict[str, Any]
    host: str
    directory: str  # the playbook's
    search: list[str]  # where Ansible looks for the task's files
    python: str  # on the host
    environment: dict[str, Any]
    check: bool
    diff: bool
    no_log: bool
    verbosity: int
    sources: dict[str, Any]  # what Ansible has made the arguments from


def read() -> Any:
    return json.loads(sys.stdin.buffer.readline() or sys.exit("Ansible has gone"))


def tell(call: str, /, **arguments: Any) -> None:
    print(f"\n{_MARK}{json.dumps([call, arguments], default=repr)}", flush=True)


def ask(call: str, /, **arguments: Any) -> Any:
    tell(call, **arguments)
    return read()
