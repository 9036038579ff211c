from typing import NamedTuple


class Status(NamedTuple):
    """Of a process that has not ended. `identity` tells it from a later one with the same id."""

    parent: int
    identity: str
    age: float
