"""The few facts that outlive the keeper, in `keeper.json`."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.system import disk

log = logging.getLogger("keeper")


def read_or_empty(path: Path) -> dict[str, Any]:
    """Read a state file. A damaged one is logged, since the keeper must go on without it."""
    try:
        return disk.read_state(path)
    except Problem as problem:
        log.error("%s", problem.message)
        return {}


class Memory:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._facts = read_or_empty(path)

    def get(self, name: str, default: Any = None) -> Any:
        return self._facts.get(name, default)

    def remember(self, **facts: Any) -> None:
        self._facts |= facts
        try:
            disk.write_state(self._path, self._facts, spared=True)
        except OSError as error:
            log.error("cannot store the keeper's state: %s", error)
