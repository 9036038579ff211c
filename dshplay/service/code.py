"""Lasting copies of the keeper and the companion, so that neither depends on the installation that started it."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path

from dshplay import resources, store
from dshplay.harness.composition import Patch
from dshplay.harness.layout import COMPANION_ROW, Layout
from dshplay.service import lasting_python
from dshplay.system import disk


def _keep(name: str, files: dict[str, bytes]) -> Path:
    def complete(directory: Path) -> None:
        for file, content in files.items():
            if disk.read_optional(directory / file) != content:
                disk.make_private_directory((directory / file).parent)
                disk.write_atomic(directory / file, content)

    kept = store.provide(name, complete)
    complete(kept)  # a copy that was there already may have been damaged
    return kept


def keeper_command(layout: Layout) -> list[str]:
    root = resources.PACKAGE.parent
    if root.parent.name != "code":  # otherwise we are such a copy
        from dshplay.wire import payload

        root = _keep(f"code/{payload.digest()}", payload.contents())
    (root / store.KEEPER_MARK).touch()
    return [
        lasting_python.command(),
        "-I",
        "-S",
        str(root / "dshplay" / "keeper" / "__main__.py"),
        str(layout.home),
    ]


def companion_row(layout: Layout) -> Patch:
    paths = filter(Path.is_file, sorted(resources.COMPANION.rglob("*")))
    files = {path.relative_to(resources.COMPANION).as_posix(): path.read_bytes() for path in paths}
    directory = _keep(f"companion/{hashlib.sha256(repr(files).encode()).hexdigest()[:20]}", files)
    config = {"stateDir": str(layout.state), "profile": layout.profile_name}
    return {"id": COMPANION_ROW, "name": str(directory / "index.mjs"), "config": config}


def overlay(layout: Layout) -> bytes:
    """For `--patch`, which keeps the companion out of the user's files and out of reach of their mistakes."""
    return json.dumps([{"insert": [companion_row(layout)]}], indent=1).encode()
