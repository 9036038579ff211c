"""Everything that the controller can ask of a host. The same call serves this machine and a remote one."""

from __future__ import annotations

from typing import Any

from dshplay.harness.layout import Layout
from dshplay.language.plan import Emit
from dshplay.wire.request import Request


def serve(request: Request, emit: Emit) -> dict[str, Any]:
    arguments = dict(request.arguments)
    if request.name == "play":
        from dshplay.run.play import run_play

        return run_play(arguments["plan"], emit, arguments.get("earlier", []), token=arguments.get("token"))
    from dshplay.run.operations import OPERATIONS

    layout = Layout.chosen(arguments.pop("home"), arguments.pop("profile"))
    return OPERATIONS[request.name](layout, lambda text: emit({"event": "progress", "text": text}), **arguments)
