"""The steps that a change, or its undoing, is made of, and the phases that they leave in the log."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from dshplay.change.reasons import Reason
from dshplay.protocol.scope import Scope


class Step(Enum):
    # Before anything is touched.
    CHECK_START = auto()  # look for what a trial copy would not notice, such as a second harness
    TRIAL = auto()  # boot a copy of the changed home

    # The way forward.
    CONNECT = auto()  # to the companion, for a change that holds nobody
    DRAIN = auto()  # wait until a stop or a reload would cut nothing off, and hold the agents there
    STOP = auto()
    BACK_UP = auto()  # copy the data that another release may rewrite
    WRITE = auto()  # put the staged files in place
    REFRESH_MANAGER = auto()  # make the service manager follow the files
    UPDATE_KEEPER = auto()  # and the keeper; a drain ends with the keeper that holds it
    START = auto()
    AWAIT_RELOAD = auto()
    AWAIT_COMPANION = auto()  # in a harness that has just been adopted
    VERIFY = auto()  # check the rows of the live harness
    KEEP_RELEASE = auto()  # from here on the new release may hold work, so nothing takes it back by itself
    ADVISE_RESTART = auto()  # tell a person what we may not do ourselves
    RESUME = auto()
    WITHDRAW = auto()  # take away a keeper and a companion that were there only for this change

    # The way back.
    DRAIN_FOR_UNDO = auto()  # as far as the harness allows; an undo cannot be refused
    RESTORE_FILES = auto()
    AWAIT_OLD_ROWS = auto()  # reloading the old files can cut work off, as reloading the new could
    RESTORE_DATA = auto()
    START_PREVIOUS = auto()
    CLOSE_LOG = auto()  # the keeper resumes nothing while a change is logged as unfinished


class Phase(Enum):
    """How far a change has come. Each is logged before the step that enters it, under its value."""

    CONTACTED = "contacted"  # a keeper, and perhaps a companion, may have been brought in
    SWITCHED = "switched"  # a harness may have seen the new files, or have been stopped for them
    STOPPED = "stopped"
    RESTARTED = "restarted"  # a new boot may have begun, with the new files
    FINAL = "final"


class Way(str, Enum):
    """What a change does to the harness's process, for people and for the JSON."""

    LIVE = "live"  # nobody is held
    RELOAD = "reload"
    START = "start"
    STOP = "stop"
    RESTART = "restart"


class ChangePlan(NamedTuple):
    """While `cutover` runs, the keeper neither starts the harness nor resumes its work."""

    checks: tuple[Step, ...] = ()
    cutover: tuple[Step, ...] = ()
    afterwards: tuple[Step, ...] = ()
    if_not_reloaded: tuple[Step, ...] = ()  # what follows AWAIT_RELOAD when it waits in vain
    reason: Reason | None = None  # why the harness is restarted or stopped, or should be
    switches: bool = False  # a harness will see the new files
    scope: Scope | None = None  # the only work that a drain is about, if not all
    needs_drain: bool = False  # the change fails if the harness cannot be drained

    @property
    def steps(self) -> tuple[Step, ...]:
        return (*self.checks, *self.cutover, *self.afterwards)

    @property
    def way(self) -> Way:
        if Step.START in self.cutover:
            return Way.RESTART if Step.DRAIN in self.cutover else Way.START
        if Step.STOP in self.cutover:
            return Way.STOP
        return Way.RELOAD if Step.DRAIN in self.cutover else Way.LIVE


def only(*candidates: tuple[Step, object]) -> tuple[Step, ...]:
    """The steps whose conditions hold, in order."""
    return tuple(step for step, condition in candidates if condition)
