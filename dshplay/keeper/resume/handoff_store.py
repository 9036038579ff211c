"""A directory of handoffs."""

from __future__ import annotations

import hashlib
import json
import logging
from contextlib import suppress
from pathlib import Path

from dshplay.errors import Problem
from dshplay.keeper.resume.handoff import Handoff
from dshplay.system import disk

log = logging.getLogger("keeper")
# One session's handoffs by file name, oldest first.
Records = dict[str, Handoff]


class HandoffStore:
    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def by_session(self) -> dict[str, Records]:
        found: Records = {}
        for path in self.directory.glob("*.json"):
            try:
                # The companion keeps touching a record for as long as its work is alive.
                found[path.name] = Handoff.from_json({"down": path.stat().st_mtime} | disk.read_state(path))
            except FileNotFoundError:
                continue
            except (Problem, KeyError, TypeError, ValueError, AttributeError):
                if path.exists():  # otherwise the companion has just taken it
                    log.error("the record %s is damaged, and is set aside", path.name)
                    path.rename(path.with_suffix(".damaged"))
        sessions: dict[str, Records] = {}
        for name in sorted(found, key=lambda name: (found[name].down, name)):
            sessions.setdefault(found[name].session, {})[name] = found[name]
        return sessions

    def add(self, kind: str, handoff: Handoff) -> str:
        """Store it, and return its file's name. That follows from the content, so no other record is replaced."""
        stored = handoff.to_json()
        name = f"{kind}-{hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()[:20]}.json"
        disk.make_private_directory(self.directory)
        disk.write_state(self.directory / name, stored, spared=True)
        return name

    def move(self, name: str, to: HandoffStore) -> None:
        """Move a record to another store, which needs no room on the disk."""
        disk.make_private_directory(to.directory)
        with suppress(FileNotFoundError):
            disk.spare(self.directory / name).replace(disk.spare(to.directory / name))
        (self.directory / name).replace(to.directory / name)

    def remove(self, *names: str) -> None:
        for name in names:
            disk.remove_tree(self.directory / name)
            disk.remove_tree(disk.spare(self.directory / name))
