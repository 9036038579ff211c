"""Which installed harness a home uses."""

from __future__ import annotations

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.protocol.service_spec import read_service
from dshplay.stage.context import RunContext
from dshplay.stage.files import Files
from dshplay.store import scripts
from dshplay.store.release import Release
from dshplay.system import processes, programs
from dshplay.system.native import WINDOWS

# With these a trial would wait for a debugger, take its port, or not end.
_FOR_A_DEVELOPER = r"--(?:inspect|debug|watch)[\w-]*(=.*)?"


def _interpreter_options(process: processes.Process) -> list[str]:
    kept, words = [], iter(process.command[1:-1])
    for word in words:
        if not re.fullmatch(_FOR_A_DEVELOPER, word):
            kept.append(word)
        elif word.endswith(("-port", "-uid", "-path", "-signal")) and "=" not in word:
            next(words, None)
    return kept


def _starts_its_interpreter(script: Path, interpreter: Path) -> bool:
    """Whether running a script from here would use this interpreter. Over ssh, nvm's Node is not on the PATH."""
    if WINDOWS or not os.access(script, os.X_OK):
        return False
    with script.open("rb") as file:
        named = re.match(rb"#! *(?:/usr/bin/env +)?(\S+)", file.readline(4096))
    found = programs.which(os.fsdecode(named[1])) if named else None
    return found is not None and found.samefile(interpreter)


def launcher_of(process: processes.Process) -> Path | None:
    """Return one program that starts the harness as this process was started."""
    search_path = process.env.get("PATH", os.defpath)
    first = process.command[0]
    found = Path(process.cwd, first) if os.path.dirname(first) else programs.which(first, Path(search_path))
    if len(process.command) == 1:
        return found if found and found.is_file() else None
    script, options = Path(process.cwd, process.command[-1]), _interpreter_options(process)
    if not (found and found.is_file() and script.is_file()):
        return None
    if not options and _starts_its_interpreter(script, found):
        return script
    # A loader such as `tsx/esm`, and its settings, are found from the working directory.
    needs_directory = any(not word.startswith("-") or "=" in word for word in options)
    return scripts.wrapper("dsh", [str(found), *options, str(script)], process.cwd if needs_directory else None)


class HarnessChoice:
    """Finds the harness: `dsh_bin`, else what dsh_runtime has pinned, the service's, or `dsh` on the PATH."""

    def __init__(self, files: Files, layout: Layout, context: RunContext) -> None:
        self._files, self._layout, self._progress = files, layout, context.progress
        self.dsh_bin = context.dsh_bin
        self._releases: dict[Path, Release] = {}

    def pinned(self) -> dict[str, Any]:
        """Return the `version` and `executable` that dsh_runtime has recorded, if any."""
        path = self._layout.state / "runtime.json"
        pinned = self._files.read_state(path)
        if pinned and not all(isinstance(pinned.get(key), str) for key in ("version", "executable")):
            raise Problem(f"{path} is damaged", "delete it, and apply the playbook again", rule="damaged-state")
        return pinned

    def pin(self, version: str, executable: Path) -> bool:
        pinned = {"version": version, "executable": str(executable)}
        return self._files.write_state(self._layout.state / "runtime.json", pinned)

    def unpin(self) -> bool:
        path = self._layout.state / "runtime.json"
        return self._files.write_state(path, {})

    def find(self) -> Release | None:
        executable = self.dsh_bin or self._recorded() or self._on_path
        if executable and executable not in self._releases:
            self._releases[executable] = Release.of(executable, self._progress)
        return self._releases[executable] if executable else None

    @property
    def release(self) -> Release:
        release = self.find()
        if release is None:
            fix = "add a dsh_runtime task above, or set the variable `dsh_bin`"
            raise Problem("this host has no harness", fix, rule="no-harness")
        return release

    def _recorded(self) -> Path | None:
        if pinned := self.pinned():
            return Path(pinned["executable"])
        service = read_service(self._layout, self._files.read_state)
        if not (service and service.executable):
            return None
        executable = Path(service.executable)
        return scripts.keep(executable.name, service.executable_script) if service.executable_script else executable

    @cached_property
    def _on_path(self) -> Path | None:
        """`dsh`, or else the harness that is running, as for someone who starts it through npx or from a checkout."""
        if found := programs.which("dsh"):
            return found
        running = processes.harnesses_of(self._layout.home) if self._files.exists(self._layout.home) else []
        return next(filter(None, map(launcher_of, running)), None)
