"""The commands that act on a host, other than a play."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.host.plan import Emit
from dshplay.host.service import Service


def status(layout: Layout, _emit: Emit) -> dict[str, Any]:
    return Service(layout).status()


def url(layout: Layout, _emit: Emit) -> dict[str, Any]:
    address = Service(layout).login_url()
    if address is None:
        raise Problem(f"no harness with a web page is online in {layout.home}", "start one with dsh_service")
    return {"url": address}


def logs(layout: Layout, _emit: Emit, lines: int) -> dict[str, Any]:
    return {"harness": Service(layout).log_tail(lines)}


OPERATIONS: dict[str, Callable[..., dict[str, Any]]] = {each.__name__: each for each in (status, url, logs)}
