"""The keeper as a launchd agent."""

from __future__ import annotations

import os
import re
from pathlib import Path

from dshplay.errors import Problem
from dshplay.service.managers.definition_files import Files, job_name
from dshplay.service.managers.login_job import LoginJobManager
from dshplay.system import programs


def _launchctl(*arguments: str | Path) -> bool:
    return not programs.run(["launchctl", *arguments], timeout=60).rc


def _domain() -> str:
    return f"gui/{os.getuid()}"


class LaunchdManager(LoginJobManager):
    @staticmethod
    def is_available() -> bool:
        return programs.which("launchctl") is not None

    @property
    def _label(self) -> str:
        return job_name(self.layout, "keeper")

    @property
    def _plist(self) -> Path:
        # At each login, launchd loads all that is in this folder.
        folder = Path.home() / "Library" / "LaunchAgents" if self.spec.enabled else self.layout.state
        return folder / f"{self._label}.plist"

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

    def is_intact(self) -> bool:
        return _launchctl("print", f"{_domain()}/{self._label}") or not _launchctl("print", _domain())

    def refresh(self) -> None:
        if self._plist.exists() and not self.is_intact():
            self.run_job()

    def run_job(self) -> bool:
        self.stop_keeper()  # launchd reads a plist only when it loads it
        _launchctl("enable", f"{_domain()}/{self._label}")
        return _launchctl("bootstrap", _domain(), self._plist)

    def stop_keeper(self) -> None:
        _launchctl("bootout", f"{_domain()}/{self._label}")
