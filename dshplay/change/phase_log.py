"""The part of the undo log that is about the harness: how far a change has come, and what ran before it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from dshplay.change.impact import Impact
from dshplay.change.steps import Phase
from dshplay.change.undo.log import UndoLog
from dshplay.protocol.service_spec import ServiceSpec


class PhaseLog:
    def __init__(self, log: UndoLog) -> None:
        self._log, self._record = log, log.record

    def _save(self, facts: dict[str, Any]) -> None:
        if any(self._record.get(key) != value for key, value in facts.items()):
            self._record.update(facts)
            self._log.save()

    @property
    def phases(self) -> frozenset[Phase]:
        return frozenset(phase for phase in Phase if self._record.get(phase.value))

    def enter(self, phase: Phase) -> None:
        self._save({phase.value: True})

    def leave(self, phase: Phase) -> None:
        self._save({phase.value: False})

    @property
    def rows(self) -> list[Any]:
        """The ids of the rows that the change is about."""
        return list(self._record.get("rows", ()))

    @property
    def reloaded_rows(self) -> list[Any] | None:
        """Those of `rows` whose values were not swapped in place. None if the log does not say."""
        reloaded: list[Any] | None = self._record.get("reloaded")
        return reloaded

    @property
    def switched_pid(self) -> int | None:
        """The harness that ran when the change was made."""
        pid: int | None = self._record.get("pid")
        return pid

    def enter_switch(self, impact: Impact, pid: int | None) -> None:
        """Log that a harness may see these rows change. A play can commit more than once."""
        reloaded = [row for row in impact.rows if row not in impact.swapped]
        facts = {
            "rows": list(dict.fromkeys([*self.rows, *impact.rows])),
            "reloaded": list(dict.fromkeys([*(self.reloaded_rows or ()), *reloaded])),
            "pid": self._record.get("pid", pid),
        }
        self._save({Phase.SWITCHED.value: True, **facts})

    @property
    def epoch(self) -> int | None:
        """The first in which agents may have worked on the change."""
        epoch: int | None = self._record.get("epoch")
        return epoch

    def note_epoch(self, epoch: int) -> None:
        self._save({"epoch": self._record.get("epoch", epoch)})

    @property
    def undoes_epoch(self) -> int | None:
        """For a rollback, the first epoch of the changes that it takes back."""
        epoch: int | None = self._record.get("undoes_epoch")
        return epoch

    def has_written(self, path: Path) -> bool:
        return any(change.path == path.resolve() for change in self._log.changes)

    @property
    def is_for_application(self) -> bool:
        return bool(self._record.get("desktop"))

    def enter_application(self) -> None:
        self._save({Phase.CONTACTED.value: True, "desktop": True})

    @property
    def previous(self) -> ServiceSpec | None:
        """How to start the harness that ran before the play's first commit, if one did."""
        stored = self._record.get("previous")
        return ServiceSpec.from_stored(stored) if stored else None

    def note_previous(self, previous: ServiceSpec | None) -> None:
        """Remember it, for the next time that the log is saved."""
        self._record.setdefault("previous", previous and previous.stored())

    @property
    def backup(self) -> Path | None:
        return Path(self._record["backup"]) if "backup" in self._record else None

    def note_backup(self, backup: Path) -> None:
        self._save({"backup": str(backup)})

    @property
    def wrote_files(self) -> bool:
        return bool(self._log.changes)
