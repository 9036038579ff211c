"""Sending one request to each of several hosts."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from dshplay.errors import Problem
from dshplay.fleet.answer import Answer
from dshplay.language.facts import user_name
from dshplay.language.plan import Emit, Event
from dshplay.playbook.planner import Target
from dshplay.run.requests import serve
from dshplay.wire.request import Request

if TYPE_CHECKING:
    from dshplay.fleet.crew import Crew

Listener = Callable[[str, Event], object]


class Transport:
    """Each remote host has a thread, which calls the listener. This machine is served in the thread that asks.

    `finished` is told of each host as its answer comes in.
    """

    def __init__(self, listener: Listener, ssh_config: str | None, forks: int) -> None:
        self.listener, self.ssh_config, self.forks = listener, ssh_config, forks
        self.interrupted = False
        self._crew: Crew | None = None

    def ask(
        self, requests: list[tuple[Target, Request]], finished: Callable[[str, Answer], None] = lambda *_: None
    ) -> dict[str, Answer]:
        answers = {target.name: Answer("not started") for target, _ in requests}

        def ask(target: Target, request: Request) -> None:
            answers[target.name] = self.ask_one(target, request, partial(self.listener, target.name))
            finished(target.name, answers[target.name])

        if all(target.connection is None for target, _ in requests):
            for target, request in requests:
                ask(target, request)
            return answers
        from dshplay.fleet.crew import Crew  # start-up cost
        from dshplay.fleet.openssh import make_room_for

        make_room_for(min(self.forks, len(requests)))
        if len(requests) <= self.forks:  # this machine last, since no host starts while it is served
            requests = sorted(requests, key=lambda each: each[0].connection is None)
        with self._interruptible(), Crew(self.forks) as self._crew:
            for target, request in requests:
                self._crew.wait_for_room()
                if self.interrupted:
                    break
                if target.connection is None:
                    ask(target, request)
                else:
                    self._crew.start(partial(ask, target, request))
        return answers

    def ask_one(self, target: Target, request: Request, emit: Emit) -> Answer:
        if target.connection is None:
            return self._ask_here(target, request, emit)
        from dshplay.fleet.ssh import Trip  # start-up cost

        return Trip(target, request, emit).make(self.ssh_config, lambda: self.interrupted)

    def in_main_thread(self, work: Callable[[], Any]) -> Any:
        """For a listener that plans: planning is not made for threads, and its time limits need signals."""
        return self._crew.in_own_thread(work) if self._crew else work()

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

    def _ask_here(self, target: Target, request: Request, emit: Emit) -> Answer:
        try:
            if target.become_user and target.become_user != user_name():
                from dshplay.wire.sudo import serve_as  # start-up cost

                return Answer("done", serve_as(target.become_user, request, emit, target.python))
            return Answer("done", serve(request, emit))
        except (Problem, OSError) as problem:
            return Answer("failed", message=str(problem))
