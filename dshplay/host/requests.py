"""Everything that the controller can ask of a host. The same call serves this machine and a remote one."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from dshplay.harness.layout import Layout, default_home
from dshplay.host.plan import Emit


class Request(NamedTuple):
    """All but `play` take `home` and `profile` among their arguments."""

    name: str
    arguments: dict[str, Any]


def serve(request: Request, emit: Emit) -> dict[str, Any]:
    arguments = dict(request.arguments)
    if request.name == "play":
        from dshplay.host.play import Play

        return Play(arguments["plan"], emit).run()
    from dshplay.host.operations import OPERATIONS

    home = arguments.pop("home")
    layout = Layout(Path(home).expanduser().absolute() if home else default_home(), arguments.pop("profile") or "web")
    return OPERATIONS[request.name](layout, emit, **arguments)
