"""The keeper as a launchd agent."""

from __future__ import annotations

import os
import re
import time
from pathlib import Path

from dshplay.errors import Problem
from dshplay.service.managers.definition_files import Files, job_name
from dshplay.service.managers.login_job import LoginJobManager
from dshplay.system import disk, programs

# `bootout` returns before launchd has let go of the label, and for some five seconds `bootstrap` then fails.
_LOAD_WAIT = 15
_TRY_AGAIN = (5, 17, 37)  # "Input/output error", "File exists", "Operation already in progress"


def _launchctl(*arguments: str | Path) -> programs.Finished:
    return programs.run(["launchctl", *arguments], timeout=60)


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _is_logged_in() -> bool:
    """Whether this user is logged in at the screen. Until then launchd runs none of their agents."""
    return not _launchctl("print", _domain()).rc


class LaunchdManager(LoginJobManager):
    @staticmethod
    def is_available() -> bool:
        return programs.which("launchctl") is not None

    @property
    def _label(self) -> str:
        return job_name(self.layout, "keeper")

    @property
    def _target(self) -> str:
        return f"{_domain()}/{self._label}"

    @property
    def _plist(self) -> Path:
        # At each login, launchd loads all that is in this folder.
        folder = Path.home() / "Library" / "LaunchAgents" if self.spec.enabled else self.layout.state
        return folder / f"{self._label}.plist"

    @property
    def _refusal(self) -> Path:
        return self.layout.state / "launchd-refusal.txt"

    def files(self) -> Files:
        import plistlib

        if re.search(r"[\x00-\x1f]", "".join(self.spec.keeper)):
            raise Problem("a launchd agent cannot name a path with a control character", "use `manager: process`")
        agent = {
            "Label": self._label,
            "ProgramArguments": list(self.spec.keeper),
            "RunAtLoad": True,
            # It exits with 0 when it is told to, or finds another keeper there.
            "KeepAlive": {"SuccessfulExit": False},
            "AbandonProcessGroup": True,
            # Otherwise the processor and disk are rationed, for the harness and its agents' commands too.
            "ProcessType": "Interactive",
        }
        return {self._plist: plistlib.dumps(agent)}

    def _job_pid(self) -> int | None:
        found = re.search(r"(?m)^\s*pid = (\d+)", _launchctl("print", self._target).stdout)
        return int(found[1]) if found else None

    def is_intact(self) -> bool:
        return self._job_pid() is not None or not _is_logged_in()

    def runs_keeper(self, pid: int, started_under: str | None) -> bool:
        return self._job_pid() == pid or not _is_logged_in()

    def warning(self) -> str | None:
        if not _is_logged_in():
            return "the keeper runs outside launchd until this user is logged in at the screen and applies this again"
        if refusal := disk.read_optional(self._refusal):
            fix = "allow it under Login Items in System Settings, and apply this again"
            return f"the keeper runs outside launchd, which refused its job ({refusal.decode(errors='replace')}); {fix}"
        return None

    def _load(self) -> bool:
        """Have launchd run the job, which it may have already. A refusal is kept for `warning`."""
        deadline = time.monotonic() + _LOAD_WAIT
        _launchctl("enable", self._target)
        while _launchctl("kickstart", self._target).rc:
            loaded = _launchctl("bootstrap", _domain(), self._plist)
            # A run and a companion can both be at this, and then one of them fails.
            if not loaded.rc or self._job_pid():
                break
            if loaded.rc not in _TRY_AGAIN or time.monotonic() > deadline:
                disk.write_atomic(self._refusal, f"{loaded.rc}: {' '.join(loaded.tail(2).split())}".encode())
                return False
            time.sleep(0.25)
        return True

    def start_keeper(self, attempt: int = 0) -> None:
        """Start it under launchd, or else outside: running work, and any undo, need a keeper."""
        can_load = self._plist.exists() and _is_logged_in()
        if can_load and attempt == 0:
            self._refusal.unlink(missing_ok=True)
            self.stop_keeper()  # launchd reads a plist only when it loads it
        if not can_load or self._refusal.exists() or not self._load():
            super().start_keeper()

    def revive_keeper(self) -> None:
        self.start_keeper(attempt=1)

    def stop_keeper(self) -> None:
        _launchctl("bootout", self._target)
