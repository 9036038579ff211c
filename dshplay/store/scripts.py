"""Small generated scripts in the store, for where one path has to stand for a whole command."""

from __future__ import annotations

import hashlib
from pathlib import Path

from dshplay import store
from dshplay.system import disk
from dshplay.system.native import WINDOWS


def keep(name: str, text: str) -> Path:
    """Store an executable script, in a place that depends only on its text."""
    content = text.encode(errors="surrogateescape")
    path = store.root() / "scripts" / hashlib.sha256(content).hexdigest()[:20] / name
    if disk.read_optional(path) != content:
        disk.make_private_directory(path.parent)
        disk.write_atomic(path, content, 0o700)
    return path


def text_of(path: Path) -> str | None:
    """Return the text of a script that `keep` has stored. None for any other file."""
    is_ours = path.parent.parent == store.root() / "scripts"
    return path.read_bytes().decode(errors="surrogateescape") if is_ours else None


def wrapper(name: str, command: list[str], directory: str | None) -> Path:
    """Store a script that runs `command` with the script's own arguments, in `directory` if there is one."""
    import shlex

    if not WINDOWS:
        move = f"cd {shlex.quote(directory)} || exit\n" if directory else ""
        return keep(name, f'#!/bin/sh\n{move}exec {shlex.join(command)} "$@"\n')

    def quoted(word: str) -> str:
        return '"' + word.replace("%", "%%").replace('"', '""') + '"'

    move = f"@cd /d {quoted(directory)}\r\n" if directory else ""
    return keep(f"{name}.cmd", f"@chcp 65001 >nul\r\n{move}@{' '.join(map(quoted, command))} %*\r\n")
