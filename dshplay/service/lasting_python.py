"""Naming a Python for the keeper that is still there after the next upgrade, at the next boot."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from dshplay.store import scripts
from dshplay.system.native import WINDOWS, launcher

_SYSTEM_PYTHON = "/usr/bin/python3"
# Where else to look. On macOS, the system's own would only open a dialog that offers the developer tools.
_USUAL_PLACES = ["/opt/homebrew/bin/python3", "/usr/local/bin/python3", *[_SYSTEM_PYTHON] * (sys.platform != "darwin")]

# A path that an upgrade removes, and the link that then leads to its successor.
_LINKS = [
    (r"/Cellar/([^/]+)/[^/]+/", r"/opt/\1/"),  # Homebrew
    (r"(cpython-\d+\.\d+)\.\d+", r"\1"),  # uv
    (r"(/installs/python/\d+\.\d+)\.\d+/", r"\1/"),  # mise
    (r"^/usr/bin/python3\.\d+$", _SYSTEM_PYTHON),  # a Linux distribution
]


def lasting_path(python: str) -> str:
    """Name this interpreter by the link that its installer keeps up to date, if it has one."""
    links = (re.sub(versioned, link, python) for versioned, link in _LINKS)
    return next((link for link in links if link != python and os.path.realpath(link) == python), python)


def script_for(python: str) -> str:
    """Write a script that runs this Python or, once that is gone, another that is recent enough."""
    import shlex

    # pyenv and its like keep each version in a directory of its own, and have no link.
    prefix = Path(python).parent.parent
    siblings = [shlex.quote(str(prefix.parent)) + "/*/bin/python3"] if re.search(r"\d\.\d", prefix.name) else []
    return f"""#!/bin/sh
[ -x {shlex.quote(python)} ] && exec {shlex.quote(python)} "$@"
for python in {" ".join([*siblings, *_USUAL_PLACES])}; do
    "$python" -I -S -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null && exec "$python" "$@"
done
echo "dshplay's keeper finds no Python 3.10 or later" >&2
exit 127
"""


def command() -> str:
    """Return the program that runs the keeper. It is outside any virtual environment, which may be removed."""
    if WINDOWS:
        return lasting_path(os.path.realpath(launcher.background_python()))
    # A virtual environment can hold a copy of the interpreter, and not a link to it.
    base = os.path.join(sys.base_prefix, "bin", f"python3.{sys.version_info.minor}")
    is_in_environment = sys.prefix != sys.base_prefix and os.path.exists(base)
    python = lasting_path(os.path.realpath(base) if is_in_environment else launcher.background_python())
    return python if python == _SYSTEM_PYTHON else str(scripts.keep("dshplay-keeper", script_for(python)))
