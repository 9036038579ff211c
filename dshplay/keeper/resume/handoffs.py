"""The records of interrupted work, on disk. The companion writes most of them; see companion/journal.mjs."""

from __future__ import annotations

import hashlib
import logging
from pathlib import Path

from dshplay.errors import Problem
from dshplay.keeper.resume.decisions import Handoff
from dshplay.system import disk

log = logging.getLogger("keeper")


class HandoffStore:
    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def by_session(self) -> dict[str, dict[str, Handoff]]:
        """Each session's records by file name, oldest first. `down` is when the work was last alive."""
        found = []
        for path in self.directory.glob("*.json"):
            try:
                record: Handoff = {"down": path.stat().st_mtime} | disk.read_state(path)
                found.append((record["down"], path.name, record["session"], record))
            except FileNotFoundError:
                continue
            except (Problem, KeyError):
                log.error("the record %s is damaged, and is set aside", path.name)
                path.rename(path.with_suffix(".damaged"))
        sessions: dict[str, dict[str, Handoff]] = {}
        for _, name, session, record in sorted(found, key=lambda each: each[:2]):
            sessions.setdefault(session, {})[name] = record
        return sessions

    def put(self, kind: str, record: Handoff) -> str:
        """A session has at most one of each kind."""
        name = f"{kind}-{hashlib.sha256(record['session'].encode()).hexdigest()[:20]}.json"
        disk.make_private_directory(self.directory)
        disk.write_state(self.directory / name, record, spared=True)
        return name

    def remove(self, *names: str) -> None:
        for name in names:
            disk.remove_tree(self.directory / name)
            disk.remove_tree(disk.spare(self.directory / name))
