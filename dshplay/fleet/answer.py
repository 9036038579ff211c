"""What a host answers to a request."""

from typing import Any, Literal, NamedTuple


class Answer(NamedTuple):
    """What came of a request. `unknown` is a link that was lost after the host had begun."""

    status: Literal["done", "failed", "unreachable", "unknown", "not started"]
    result: dict[str, Any] = {}
    message: str = ""
