"""What tasks ask of the service at the next commit, beyond what the files imply."""

from typing import NamedTuple


class ServiceRequest(NamedTuple):
    running: bool | None = None  # start it, or stop it
    restart: str | None = None  # who asks for a restart
    force: bool = False  # do not wait for running work
    missions: tuple[tuple[str, str], ...] = ()  # a session, and what it is told after the restart
    refresh: bool = False  # the keeper, or the manager's job, needs putting right
    left_down: bool = False  # undoing an earlier change did not bring the harness back

    def __bool__(self) -> bool:
        return self != NO_REQUEST


NO_REQUEST = ServiceRequest()
