"""How a harness that someone started by hand can be started again."""

from __future__ import annotations

import os
import re
from pathlib import Path

from dshplay.store import scripts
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


def running_launcher(home: Path) -> Path | None:
    """Return the launcher of a harness that runs on this home, if there is one."""
    return next(filter(None, map(launcher_of, processes.harnesses_of(home))), None)
