"""What the controller asks of a host: a play, or a command by its name."""

from typing import Any, NamedTuple

# Begins each line of an answer, which sets it apart from what a login shell or a module prints.
MARK = "dshplay-event:"
# A host that is at work sends a line at least this often, in seconds.
HEARTBEAT = 5


class Request(NamedTuple):
    """All but `play` take `home` and `profile` among their arguments."""

    name: str
    arguments: dict[str, Any]
