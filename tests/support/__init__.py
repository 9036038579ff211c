import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from random import SystemRandom

import pytest

from dshplay import store

CURRENT, OLDER = "0.2.1rc2", "0.1.5rc1"
UNDER_WINE = "WINELOADER" in os.environ
ROOT = Path(__file__).parents[2]
# Public patch files and broken homes. They are not part of the project, and their tests are skipped without them.
SHARED = ROOT.parent / "shared"
CORPUS = sorted((SHARED / "corpus").glob("*.yml"))


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this test needs {what}")


def tool(name):
    return shutil.which(name) or lacking(name)


def debian_image(name, suite, variant, packages):
    def build(directory):
        options = ["--quiet", "--mode=root", f"--variant={variant}", f"--include={packages}", suite, directory / "root"]
        subprocess.run(
            ["unshare", "--mount", "--pid", "--fork", "--mount-proc", tool("mmdebstrap"), *options], check=True
        )

    return store.provide(f"tools/{name}-image-for-tests", build) / "root"


def kill(pid):
    """That one process, at once. On Windows any signal but the console's two does that."""
    with suppress(OSError):
        os.kill(pid, 9)


def free_port():
    """Below the range of outgoing connections, which would take it while a harness restarts."""
    while True:
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", SystemRandom().randrange(10_000, 32_000)))
            return probe.getsockname()[1]


def eventually(condition, timeout=60, explain=lambda: ""):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {timeout} s\n{explain()}"
        time.sleep(0.05)
    return result


def snapshot(directory):
    """Everything about a tree that a write would change, apart from dshplay's history."""
    found = {}
    for path in sorted(Path(directory).rglob("*")):
        if "history" not in path.relative_to(directory).parts:
            content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
            found[str(path.relative_to(directory))] = (path.lstat().st_mode, content)
    return found
