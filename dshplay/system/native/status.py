"""What each operating system tells of a process."""

from enum import Enum, auto
from typing import NamedTuple


class Activity(Enum):
    STOPPED = auto()  # by a signal
    BUSY = auto()  # it runs, or waits for the processor or the disk
    WAITING = auto()  # for anything else; also where the system does not say

    @classmethod
    def of(cls, state: str) -> "Activity":
        """Read the state as `ps` prints it."""
        return cls.STOPPED if state[0] == "T" else cls.BUSY if state[0] in "RDUt" else cls.WAITING


class Status(NamedTuple):
    """A process that has not ended. `identity` tells it from a later one with the same id."""

    parent: int
    identity: str
    age: float
    activity: Activity = Activity.WAITING
