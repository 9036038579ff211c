"""The status's note of the last restart. That of a failure goes when its cause does."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Sequence
from contextlib import suppress

from dshplay.keeper.failures import Failure, masked, wait_value
from dshplay.keeper.gate import drain
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.memory import Memory
from dshplay.keeper.settings import Settings
from dshplay.protocol.status import LastRestart
from dshplay.protocol.waits import Wait


class LastRestartNote:
    def __init__(self, settings: Settings, link: CompanionLink, memory: Memory) -> None:
        self._settings, self._link, self._memory = settings, link, memory

    def _files(self) -> str:
        """A digest of the files that decide whether a harness boots."""
        layout, digest = self._settings.layout, hashlib.sha256()
        for path in (layout.service, layout.home_patch, layout.patch, layout.manifest, layout.env):
            with suppress(OSError):
                digest.update(path.read_bytes())
        return digest.hexdigest()

    def _blockers(self) -> set[str]:
        return {str(wait) for wait in drain.blockers(self._link.sessions, self._settings.rules.ignore_jobs)}

    def note_success(self, why: str) -> None:
        self._memory.remember(last_restart=LastRestart(time=time.time(), why=why))

    def note_failure(self, why: str, error: str, failure: Failure, waited_for: Sequence[Wait]) -> None:
        """`waited_for` is the work on which its drain has timed out, if it has."""
        if waited_for:
            failure = failure | Failure(kind="drain-timeout", waits=[*map(wait_value, waited_for)])
        blockers = sorted(self._blockers() & set(map(str, waited_for)))
        self._memory.remember(
            last_restart=LastRestart(time=time.time(), why=why, error=self._link.mask(error)),
            restart_failure=masked(failure, self._link.mask),
            restart_failed_on={"boot": self._link.boot_id, "files": self._files(), "blockers": blockers},
        )

    def _is_cause_gone(self) -> bool:
        if not self._link.is_online:
            return False
        then = self._memory.get("restart_failed_on", {})
        if (then.get("boot"), then.get("files")) != (self._link.boot_id, self._files()):
            return True
        return bool(then["blockers"]) and self._blockers().isdisjoint(then["blockers"])

    def read(self) -> LastRestart | None:
        if "error" in self._memory.get("last_restart", {}) and self._is_cause_gone():
            self._memory.remember(last_restart={})
        last: LastRestart = self._memory.get("last_restart")
        return last or None

    def failure(self) -> Failure | None:
        """Return the last restart's error as a value, while it stands."""
        last = self.read()
        if not (last and "error" in last):
            return None
        failure: Failure = self._memory.get("restart_failure", Failure(message=last["error"]))
        return failure
