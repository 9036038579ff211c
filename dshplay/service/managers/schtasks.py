"""The keeper as a task of Windows' Task Scheduler."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from dshplay.errors import Problem
from dshplay.language.facts import user_name
from dshplay.service.managers.definition_files import Files, job_name, render
from dshplay.service.managers.login_job import LoginJobManager
from dshplay.system import programs


def _schtasks(*arguments: str | Path) -> programs.Finished:
    return programs.run(["schtasks", *arguments], timeout=60)


def _account() -> str:
    if sys.platform == "win32":
        from dshplay.system.native.windows_api import user_sid

        return user_sid()  # over ssh, USERDOMAIN names no account
    return user_name()


class SchtasksManager(LoginJobManager):
    @staticmethod
    def is_available() -> bool:
        return programs.which("schtasks") is not None

    @property
    def _name(self) -> str:
        # All users share the task folder.
        return f"{job_name(self.layout, 'keeper')}-{user_name()}"

    @property
    def _definition(self) -> Path:
        return self.layout.state / "keeper-task.xml"

    def files(self) -> Files:
        from subprocess import list2cmdline

        program, *arguments = self.spec.keeper
        if re.search(r"(?is)%.*%|\$\(Arg\d|[\x00-\x1f]", " ".join(self.spec.keeper)):
            message = "Task Scheduler would expand the % or $(Arg in the path of the home, the store or Python"
            raise Problem(message, "use `manager: process`, or another path")
        values = {"program": list2cmdline([program]), "arguments": list2cmdline(arguments), "account": _account()}
        return {self._definition: render("keeper-task.xml.j2", self.spec.stored() | values).encode("utf-16")}

    def is_intact(self) -> bool:
        """Whether the registered task, which a person can edit or disable, has the settings that matter."""
        registered = _schtasks("/query", "/tn", self._name, "/xml").stdout
        needed = ("<ExecutionTimeLimit>PT0S<", "<DisallowStartIfOnBatteries>false<", "<StopIfGoingOnBatteries>false<")
        at_logon = "<LogonTrigger>" in registered
        return all(each in registered for each in needed) and (
            "<Enabled>false<" not in registered and at_logon == self.spec.enabled
        )

    def refresh(self) -> None:
        if self._definition.exists():
            finished = _schtasks("/create", "/tn", self._name, "/xml", self._definition, "/f")
            if finished.rc:
                raise Problem(f"Task Scheduler refused the task: {finished.tail(3)}", "use `manager: process`")
        else:
            _schtasks("/delete", "/tn", self._name, "/f")

    def start_keeper(self, attempt: int = 0) -> None:
        # For a user who is not logged on, `/run` succeeds and runs nothing.
        if attempt > 1 or _schtasks("/run", "/tn", self._name).rc:
            super().start_keeper()
