"""The user's other managed homes. A power action is the whole machine's, so their work counts too."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.protocol.service_spec import read_service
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


def _others(own: Layout) -> Iterator[Layout]:
    for path in sorted(_directory().glob("*.json")):
        with suppress(Problem, KeyError):
            layout = Layout(Path(disk.read_state(path)["home"]))
            if layout.home.resolve() != own.home.resolve() and (spec := read_service(layout)) and spec.running:
                yield layout


def sightings(own: Layout) -> list[dict[str, Any]]:
    found = []
    for layout in _others(own):
        seen = {
            "unfinished": [f"the harness in {layout.home}, which cannot be seen"],
            "working": False,
            "activity": None,
        }
        if client := Client.connect(layout):
            with client, suppress(Problem):
                seen = client.ask("sighting", patience=2)
        found.append(seen)
    return found


def drain(own: Layout, held: ExitStack, why: str, force: bool) -> None:
    """They stay drained until `held` closes."""
    for layout in _others(own):
        if client := Client.connect(layout):
            held.enter_context(client).ask("drain", patience=150, why=why, timeout=None if force else 0, force=force)
