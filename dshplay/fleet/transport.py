"""Sending one request to each of several hosts."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from dshplay.errors import Problem
from dshplay.fleet.answer import Answer
from dshplay.language.facts import user_name
from dshplay.language.plan import Event
from dshplay.playbook.planner import Target
from dshplay.run.requests import serve
from dshplay.wire.request import Request

Listener = Callable[[str, Event], object]


class Transport:
    def __init__(self, listener: Listener, ssh_config: str | None, forks: int) -> None:
        self.listener, self.ssh_config, self.forks = listener, ssh_config, forks
        self.interrupted = False

    def ask(self, requests: list[tuple[Target, Request]]) -> dict[str, Answer]:
        if all(target.connection is None for target, _ in requests):
            return {target.name: self._ask_here(target, request) for target, request in requests}
        from dshplay.fleet import ssh  # isort: skip

        from gevent.pool import Pool

        def ask(pair: tuple[Target, Request]) -> Answer:
            target, request = pair
            if self.interrupted:
                return Answer("not started")
            if target.connection is None:
                return self._ask_here(target, request)
            return ssh.Connection(target, self.ssh_config).ask(request, partial(self.listener, target.name))

        with self._interruptible():
            answers = Pool(self.forks).map(ask, requests)
        return {target.name: answer for (target, _), answer in zip(requests, answers, strict=True)}

    @contextmanager
    def _interruptible(self) -> Iterator[None]:
        """The first Ctrl-C starts no new host, and lets the others end. A second leaves them to end by themselves."""

        def interrupt(*_: object) -> None:
            self.interrupted = True
            os.write(2, b"\nStarting no new host, and waiting for those under way.\n")
            signal.signal(signal.SIGINT, signal.default_int_handler)

        earlier = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def _ask_here(self, target: Target, request: Request) -> Answer:
        emit = partial(self.listener, target.name)
        try:
            if target.become_user and target.become_user != user_name():
                from dshplay.wire.sudo import serve_as  # start-up cost

                return Answer("done", serve_as(target.become_user, request, emit, target.python))
            return Answer("done", serve(request, emit))
        except (Problem, OSError) as problem:
            return Answer("failed", message=str(problem))
