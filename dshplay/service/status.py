"""What is running, whether or not a keeper is there to say."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.protocol.service_spec import read_service
from dshplay.service.keeper_client import Client
from dshplay.service.running_harnesses import running_harnesses
from dshplay.system import disk, processes


def _ask(layout: Layout, call: str) -> Any:
    if client := Client.connect(layout):
        with client, suppress(Problem):
            return client.ask(call, patience=10)
    return None


def status(layout: Layout) -> dict[str, Any]:
    spec = read_service(layout)
    known: dict[str, Any] = {
        "state": "offline",
        "pid": None,
        "boot_id": None,
        "keeper": None,
        "sessions": [],
        "power": {"state": "off"},
    }
    known |= {"manager": spec and spec.manager, "executable": spec and spec.executable, "home": str(layout.home)}
    known |= _ask(layout, "status") or {}
    if known["pid"] is None and (running := running_harnesses(layout)):
        # A missing companion is not a dead harness; but one of ours that has not yet printed its address is booting.
        booting = known["state"] == "restarting" or (
            spec and not spec.adopted and processes.age(running[0].pid) < 90 and known["keeper"]
        )
        known |= {"state": "restarting" if booting else "online", "pid": running[0].pid}
    return known


def login_url(layout: Layout) -> str:
    address: str | None = _ask(layout, "url")
    if not address and read_service(layout) and status(layout)["state"] == "online":
        address = next(reversed(re.findall(r"(?m)^dsh web: (\S+)", "\n".join(disk.tail(layout.log, 100_000)))), None)
    if not address:
        raise Problem(f"dshplay runs no harness with a web page in {layout.home}", "start one with dsh_service")
    return address
