"""Sending one request to each of several hosts."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

from dshplay.errors import Problem
from dshplay.host.facts import user_name
from dshplay.host.plan import Event
from dshplay.host.requests import Request, serve
from dshplay.playbook.project import Target

Listener = Callable[[str, Event], None]


class Answer(NamedTuple):
    """`unknown` is a link that was lost after the host had begun."""

    status: Literal["done", "failed", "unreachable", "unknown", "not started"]
    result: dict[str, Any] = {}
    message: str = ""


class Transport:
    def __init__(self, listener: Listener) -> None:
        self.listener = listener

    def ask(self, requests: list[tuple[Target, Request]]) -> dict[str, Answer]:
        return {target.name: self._ask_here(target, request) for target, request in requests}

    def _ask_here(self, target: Target, request: Request) -> Answer:
        emit = partial(self.listener, target.name)
        if target.connection is not None:
            return Answer("unreachable", message="only this machine can be a host; use `ansible_connection: local`")
        try:
            if target.become_user and target.become_user != user_name():
                from dshplay.host.become import serve_as

                return Answer("done", serve_as(target.become_user, request, emit, target.python))
            return Answer("done", serve(request, emit))
        except (Problem, OSError) as problem:
            return Answer("failed", message=str(problem))
