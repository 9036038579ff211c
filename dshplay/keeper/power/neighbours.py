"""The user's other managed homes. A power action is the whole machine's, so their work counts too."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.protocol.messages import Call, Sighting
from dshplay.protocol.service_spec import ServiceSpec, read_service
from dshplay.protocol.waits import Awaited, Wait
from dshplay.service.keeper_client import Client
from dshplay.system import disk


def _directory() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser() / "dshplay" / "homes"


def register(layout: Layout) -> None:
    disk.make_private_directory(_directory())
    disk.write_state(
        _directory() / f"{hashlib.sha256(bytes(layout.home.resolve())).hexdigest()[:16]}.json",
        {"home": str(layout.home)},
    )


def _registered(own: Layout) -> Iterator[tuple[Layout, ServiceSpec]]:
    for path in sorted(_directory().glob("*.json")):
        with suppress(Problem, KeyError):
            layout = Layout(Path(disk.read_state(path)["home"]))
            if layout.home.resolve() != own.home.resolve() and (spec := read_service(layout)):
                yield layout, spec


def running(own: Layout) -> list[Layout]:
    return [layout for layout, spec in _registered(own) if spec.running]


def stopped(own: Layout) -> list[Layout]:
    """Those that may have no keeper to speak for them."""
    return [layout for layout, spec in _registered(own) if not spec.running]


def _sighting(layout: Layout) -> Sighting:
    if client := Client.connect(layout):
        with client, suppress(Problem):
            return Sighting.from_wire(client.ask(Call.SIGHTING, patience=2))
    return Sighting([Wait(Awaited.UNSEEN_HOME, str(layout.home))])


def sightings(own: Layout) -> list[Sighting]:
    return [_sighting(layout) for layout in running(own)]


def drain(own: Layout, held: ExitStack, why: str, force: bool) -> None:
    """Drain the other homes, which stay so until `held` closes."""
    for layout in running(own):
        if client := Client.connect(layout):
            held.enter_context(client).ask(Call.DRAIN, patience=150, why=why, timeout=None if force else 0, force=force)
