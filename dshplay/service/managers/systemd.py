"""The harness and its keeper as systemd user units."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping
from pathlib import Path

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.language.facts import user_name
from dshplay.service.managers.definition_files import Files, job_name, render
from dshplay.service.managers.process import ProcessManager, environment_of, open_log
from dshplay.system import disk, processes, programs


def unit_directory() -> Path:
    return Path.home() / ".config" / "systemd" / "user"


def unit_name(layout: Layout, role: str) -> str:
    return f"{job_name(layout, role)}.service"


def _word(text: str) -> str:
    """Quote one argument of ExecStart, with nothing in it expanded."""
    escaped = re.sub(r'[\\"\x00-\x1f\x7f]', lambda found: f"\\x{ord(found[0]):02x}", text)
    return '"' + escaped.replace("%", "%%").replace("$", "$$") + '"'


def _path(path: Path | str) -> str:
    if re.search(r"[\x00-\x1f]|[\s\\]$", str(path)):
        raise Problem(f"a unit cannot name the path {path!r}", "use `manager: process`, or another path")
    return str(path).replace("%", "%%")


def _environment_file(variables: Mapping[str, str]) -> bytes:
    quoted = (name + '="' + re.sub(r'([\\"`$])', r"\\\1", value) + '"\n' for name, value in variables.items())
    return "".join(quoted).encode(errors="surrogateescape")


def _lingers() -> bool:
    return Path("/var/lib/systemd/linger", user_name()).exists()


def _run(*argv: str, check: bool = True) -> str:
    # sudo and cron set neither.
    directory = f"/run/user/{os.geteuid()}"
    finished = programs.run(
        argv, env={"XDG_RUNTIME_DIR": directory, "DBUS_SESSION_BUS_ADDRESS": f"unix:path={directory}/bus"}, timeout=120
    )
    if check and finished.rc:
        raise Problem(
            f"`{' '.join(argv)}` failed: {finished.tail(4)}", "check the user's systemd, or use `manager: process`"
        )
    return finished.stdout


def systemctl(*arguments: str, check: bool = True) -> str:
    return _run("systemctl", "--user", *arguments, check=check)


def show(unit: str, *names: str) -> dict[str, str]:
    printed = systemctl("show", f"--property={','.join(names)}", "--", unit, check=False)
    return dict(line.partition("=")[::2] for line in printed.splitlines())


def unit_of(pid: int) -> tuple[str, bool] | None:
    """Name the service that a process is the main one of, and whether it is a user's."""
    group = (disk.read_optional(Path(f"/proc/{pid}/cgroup")) or b"").decode()
    found = re.search(r"(?m)^0::(.*)/([^/]+\.service)$", group)
    if not found:
        return None
    scope = ["--user"] * ("/user@" in found[1])
    main = _run("systemctl", *scope, "show", "--value", "--property=MainPID", "--", found[2], check=False).strip()
    # Through a wrapper script too, but not a terminal or an ssh daemon that a person typed into.
    is_main = main in map(str, [pid, next(processes.ancestors(pid), 0)])
    return (found[2], bool(scope)) if is_main else None


class SystemdManager(ProcessManager):
    @staticmethod
    def is_available() -> bool:
        """Whether systemd runs, and $HOME is the account's home: the user's manager reads its units from there."""
        return Path("/run/systemd/system").is_dir() and Path.home() == Path(f"~{user_name()}").expanduser()

    @property
    def _unit(self) -> str:
        return str(self.spec.unit)

    def files(self) -> Files:
        layout, spec = self.layout, self.spec
        environments = {"keeper": spec.keeper_env} | ({} if spec.adopted else {"harness": environment_of(layout, spec)})
        files: Files = {}
        for role, variables in environments.items():
            unit = unit_directory() / unit_name(layout, role)
            files[layout.state / f"{role}.env"] = _environment_file(variables)
            files[unit] = render(
                f"{role}.service.j2", spec.stored() | {"layout": layout}, word=_word, path=_path
            ).encode()
            # An adopted unit is its user's to enable. The keeper always is, to be there whenever the harness is.
            is_enabled = spec.enabled or role == "keeper"
            files[unit.parent / "default.target.wants" / unit.name] = str(unit) if is_enabled else None
        return files

    def is_intact(self) -> bool:
        return _lingers()

    def pid(self) -> int | None:
        return int(show(self._unit, "MainPID").get("MainPID") or 0) or None

    def start(self) -> None:
        open_log(self.layout)
        # Our own restarts must not count towards the crash-loop limit.
        systemctl("reset-failed", "--", self._unit, check=False)
        systemctl("start", "--", self._unit)

    def stop(self) -> None:
        systemctl("stop", "--", self._unit, check=False)

    def refresh(self) -> None:
        if not _lingers():
            _run("loginctl", "--no-ask-password", "enable-linger", user_name())
            deadline = time.monotonic() + 30
            while not Path(f"/run/user/{os.geteuid()}/systemd/private").exists() and time.monotonic() < deadline:
                time.sleep(0.05)
        systemctl("daemon-reload")

    def start_keeper(self, attempt: int = 0) -> None:
        if not (unit_directory() / unit_name(self.layout, "keeper")).exists():
            return super().start_keeper()
        systemctl("restart", "--", unit_name(self.layout, "keeper"))
        return None

    def runs_keeper(self, pid: int, started_under: str | None) -> bool:
        return unit_of(pid) == (unit_name(self.layout, "keeper"), True)

    def stop_keeper(self) -> None:
        systemctl("stop", "--", unit_name(self.layout, "keeper"), check=False)

    def log_tail(self, lines: int) -> list[str]:
        if not self.spec.adopted:
            return super().log_tail(lines)
        return _run(
            "journalctl", "--user", "--output=cat", f"--lines={lines}", f"--unit={self._unit}", check=False
        ).splitlines()
