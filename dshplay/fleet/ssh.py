"""One request to one host, through the system's OpenSSH client."""

import os
import time
from collections.abc import Callable
from typing import NamedTuple

from dshplay.errors import Problem
from dshplay.fleet import openssh, refusals, reuse
from dshplay.fleet.answer import Answer
from dshplay.fleet.link import Link
from dshplay.fleet.openssh import Route
from dshplay.language.plan import Emit
from dshplay.playbook.planner import Target
from dshplay.wire import client
from dshplay.wire.request import HEARTBEAT, Request

# A host that is at work says so every few seconds.
SILENCE = 4 * HEARTBEAT
# The longest pause before each new try at a server that drops connections, in seconds.
BACK_OFF = (0.2, 0.4, 0.8, 1.6, 3, 3, 3, 3, 3, 3)
_SSH_FAILED = 255
_UNKNOWN = "the link was lost, so the outcome is unknown. The host finishes or undoes its change by itself"


class _Attempt(NamedTuple):
    reply: client.Reply
    status: int | None  # the remote command's. None if the link failed
    was_sent: bool  # some of the request may have reached the host
    is_timed_out: bool
    said: str  # on standard error


class Trip:
    """`forward` is a port forwarding, as `ssh -L` takes it, which lasts as long as the request."""

    def __init__(self, target: Target, request: Request, emit: Emit, forward: str | None = None) -> None:
        self.target, self.emit, self.forward = target, emit, forward
        self.request = client.encode(request)

    def make(self, ssh_config: str | None, is_cancelled: Callable[[], bool] = lambda: False) -> Answer:
        assert self.target.connection
        try:
            route = Route.to(self.target.connection, ssh_config)
            route.jumps()  # ssh itself would follow a circle of them without end
            attempt = self._get_through(route, self.target.python or "python3", is_cancelled)
            if attempt.status and not (attempt.reply.started or self.target.python):
                # Windows has it under this name alone.
                second = self._get_through(route, "python", is_cancelled)
                attempt = second if second.reply.started else attempt
            return self._answer(route, attempt)
        except Problem as problem:
            return Answer("unreachable", message=str(problem))

    def _get_through(self, route: Route, python: str, is_cancelled: Callable[[], bool]) -> _Attempt:
        """Run the request. It is tried again only while none of it has left this machine."""
        socket = None if self.forward else reuse.socket_for(self.target.name, route)
        was_open = bool(socket and socket.exists())
        attempt = self._attempt(route, python, reuse.options(socket) if socket else [])
        # A kept connection may have died, and one that is to be kept silences its proxy. A plain one has neither fault.
        is_in_doubt = bool(socket) and (was_open or "unix_listener" in attempt.said)
        for longest in BACK_OFF:
            if attempt.was_sent or attempt.status is not None or is_cancelled():
                break
            if not (is_in_doubt or refusals.is_dropped(attempt.said)):
                break
            # At random, so that the hosts that were dropped together do not come back together.
            time.sleep(longest * (0.5 + os.urandom(1)[0] / 510))
            attempt, is_in_doubt = self._attempt(route, python, []), False
        return attempt

    def _attempt(self, route: Route, python: str, sharing: list[str]) -> _Attempt:
        standby = reuse.IDLE_SECONDS if sharing else 0
        command = openssh.command_line(client.command(python, self.target.become_user, standby))
        link = Link([*route.argv(*route.unattended(), *self._forwarding(route), *sharing), command])
        reply = client.Reply(self.emit, link.send)
        status, is_timed_out = None, False
        try:
            link.send(self.request)
            while not reply.last and (line := link.read_line(SILENCE if reply.started else route.seconds_to_connect)):
                reply.feed(line.decode(errors="replace"))
            status = 0 if reply.last else link.wait(SILENCE)
        except TimeoutError:
            link.wait(0)
            is_timed_out = True
        finally:
            # By the user's config, this client may be carrying other sessions.
            if route.setting("controlmaster") == "false" or self.forward:
                link.hang_up()
            was_sent = link.close()
        said = list(link.errors)
        reply.noise += said
        has_failed = status is None or not 0 <= status < _SSH_FAILED
        return _Attempt(reply, None if has_failed else status, was_sent, is_timed_out, "\n".join(said))

    def _forwarding(self, route: Route) -> list[str]:
        if not self.forward:
            return ["-oclearallforwardings=yes"]
        # On a connection of its own, with which it ends. The config's forwardings may be in use by another session.
        strict = "no" if route.has_forwardings else "yes"
        own = ["-ocontrolpath=none", "-oclearallforwardings=no", f"-oexitonforwardfailure={strict}"]
        return [*own, "-L", self.forward]

    def _answer(self, route: Route, attempt: _Attempt) -> Answer:
        reply = attempt.reply
        if attempt.status is None:
            if attempt.was_sent:
                return Answer("unknown", message="\n  ".join([_UNKNOWN, *attempt.said.splitlines()[-2:]]))
            if attempt.is_timed_out:
                return Answer("unreachable", message=f"no answer within {route.seconds_to_connect:g} s")
            return Answer("unreachable", message=refusals.explain(route, attempt.said))
        needs = f"Python 3.10 or later as {self.target.python or 'python3'} (see ansible_python_interpreter)"
        needs += ", and sudo without a password" if self.target.become_user else ""
        try:
            return Answer(
                "done", reply.result("the run ended early:" if reply.started else f"this host needs {needs}:")
            )
        except Problem as problem:
            return Answer("failed", message=str(problem))
