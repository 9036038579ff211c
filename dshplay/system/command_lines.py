"""Recognising the harness in a command line, however it was installed and whatever interprets it.

npx, pnpm and their like start it as a child, so only what runs a script in its own process is of interest.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

_EXECUTABLE = r"(?:dsh|deepseek-harness-sdk-runtime[\w-]*(?<!-rg))(?:\.exe)?"
_PACKAGE = "@deepseek-ai/dsh"
_ENTRY_POINT = r"(?:bin|dsh[\w-]*)\.[cm]?[jt]s"

_JAVASCRIPT = r"(?i)(?:node(?:js)?[\d.-]*|bun|deno|electron)(?:\.exe)?"
# For a wrapper script, and for the command that the wheel installs.
_OTHER_INTERPRETER = r"(?i)(?:(?:ba|da|z|k|a)?sh|python[\d.]*)(?:\.exe)?"
# Scripts that take another script, and load it into their own process.
_LOADER = r"(?:.*/)?(?:(?:ts-node[\w-]*|jiti|vite-node)(?:\.[cm]?js)?|ts-node/dist/bin[\w-]*\.js|jiti-cli\.mjs)"

# With these, Node does not run a script that is named after them.
_RUNS_NO_SCRIPT = r"-[epcvh]|-pe|--(?:eval|print|check|test|run|version|help)(?:=.*)?"
# Node's options whose value may be the next word, and ts-node's project. V8's take theirs only after `=`.
_TAKES_A_VALUE = (
    r"-[rCP]|--(?:import|require|preload|(?:experimental-)?loader|conditions|project|title|env-file(?:-if-exists)?"
    r"|allow-fs-\w+|disable-(?:proto|warning)|dns-result-order|(?:inspect|debug)-port|inspect-publish-uid|input-type"
    r"|[\w-]+-(?:dir|directory|name|interval|signal|path|config|filename)|experimental-(?:default-type|config-file)"
    r"|localstorage-file|max-http-header-size|heapsnapshot-near-heap-limit|redirect-warnings|secure-heap(?:-min)?"
    r"|tls-(?:cipher-list|keylog)|trace-event-(?:categories|file-pattern)|unhandled-rejections|use-largepages"
    r"|v8-pool-size|network-family-autoselection-attempt-timeout|max-old-space-size-percentage)"
)


def _name(word: str) -> str:
    return word.replace("\\", "/").rpartition("/")[2]


def _script_position(argv: Sequence[str]) -> int | None:
    """Find the script among the words that follow a JavaScript runtime."""
    at = 1
    while at < len(argv):
        word = argv[at].replace("\\", "/")
        option = word.replace("_", "-")
        if re.fullmatch(_RUNS_NO_SCRIPT, option):
            return None
        if not (word.startswith("-") or word == "run" or re.fullmatch(_LOADER, word)):  # `run` is Bun's and Deno's
            return at
        at += 2 if re.fullmatch(_TAKES_A_VALUE, option) else 1
    return None


def _is_entry_point(script: Path) -> bool:
    """Whether a script starts the harness. In a checkout as in a package, it lies one directory below the manifest."""
    try:
        real = script.resolve()
        if not re.fullmatch(_ENTRY_POINT, real.name):
            return False
        manifest = real.parent.parent / "package.json"
        return manifest.is_file() and json.loads(manifest.read_bytes())["name"] == _PACKAGE
    except (OSError, RuntimeError, ValueError, LookupError, TypeError):
        return False


def command_length(argv: Sequence[str], directory: Callable[[], str]) -> int | None:
    """Count the words that come before the harness's own arguments. None if this does not run the harness.

    `directory` gives the process's working directory, which on macOS costs a program.
    """
    program = _name(argv[0]) if argv else ""
    if re.fullmatch(_EXECUTABLE, program):
        return 1
    if re.fullmatch(_OTHER_INTERPRETER, program):
        return 2 if argv[1:] and re.fullmatch(_EXECUTABLE, _name(argv[1])) else None
    at = _script_position(argv) if re.fullmatch(_JAVASCRIPT, program) else None
    if at is None:
        return None
    script = argv[at]
    # By name first: an upgrade can remove the files of a harness that still runs.
    if re.fullmatch(_EXECUTABLE, _name(script)) or script.replace("\\", "/").endswith(f"{_PACKAGE}/lib/bin.js"):
        return at + 1
    path = Path(script) if Path(script).is_absolute() else Path(directory(), script)
    return at + 1 if _is_entry_point(path) else None
