"""Reading the logs of a home that has been moved or copied. Their paths are those of its former place."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from dshplay.change.undo.log import RECORD, UndoLog
from dshplay.errors import Problem
from dshplay.harness.layout import OURS
from dshplay.system import disk


def relocate(logs: list[UndoLog]) -> None:
    """Point all logs of one home at the place where it is now."""
    unnamed = [log for log in logs if "home" not in log.record]
    guess = _guess_former_home(unnamed)
    for log in logs:
        if "home" in log.record:
            _rebase(log, Path(log.record["home"]))
        else:
            _rebase(log, _original_of(log) or guess or log.home)


def _rebase(log: UndoLog, former: Path) -> None:
    log.record["home"] = str(log.home)
    if former == log.home:
        return
    if os.path.exists(former / OURS) and not os.path.samefile(former, log.home):  # a copy, and the original lives on
        log.foreign = [change for change in log.changes if not change.path.is_relative_to(former)]
        log.changes = [change for change in log.changes if change.path.is_relative_to(former)]
        log.delegations = []
    log.changes = [change.moved(former, log.home) for change in log.changes]
    if "backup" in log.record:
        backup = Path(log.record["backup"])
        log.record["backup"] = str(log.state / backup.parent.name / backup.name)


# Release 0.2 did not record the home, so it has to be told from the paths.


def _parents(log: UndoLog) -> set[Path]:
    return {parent for change in log.changes for parent in change.path.parents}


def _original_of(log: UndoLog) -> Path | None:
    """The home that has this same log, and that the log's paths are in."""
    for home in _parents(log):
        with suppress(Problem, OSError):
            twin = disk.read_state(home / OURS / log.directory.relative_to(log.state) / RECORD)
            if twin and twin.get("time") == log.record.get("time"):
                return home
    return None


def _guess_former_home(logs: list[UndoLog]) -> Path | None:
    """The directory, gone or still a home, in which the logs' paths are laid out most like this home."""
    if not logs or any(log.home in _parents(log) for log in logs):
        return None
    home, paths = logs[0].home, {change.path for log in logs for change in log.changes}

    def likeness(former: Path) -> int:
        inside = [path.relative_to(former) for path in paths if former in path.parents]
        return sum(os.path.lexists(home / path) for path in inside)

    parents = sorted(set().union(*map(_parents, logs)))
    candidates = [each for each in parents if not os.path.exists(each) or os.path.exists(each / OURS / "history")]
    best = max(candidates, key=likeness, default=None)
    return best if best and likeness(best) else None
