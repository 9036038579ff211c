"""Places and rights that a test of undoing needs."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import tool


@contextmanager
def other_file_system(than):
    if not os.path.isdir("/dev/shm") or os.stat("/dev/shm").st_dev == than.stat().st_dev:
        pytest.skip("this test needs a second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        yield Path(directory)


def unprivileged(argv, **options):
    """Run a command so that modes bind it, even if we are root."""
    dropped = [] if os.geteuid() else [tool("setpriv"), "--bounding-set=-dac_override,-dac_read_search,-fowner"]
    return subprocess.run([*dropped, *argv], capture_output=True, text=True, **options)


def run_unprivileged(argv, **options):
    """The output of such a command, which must succeed."""
    finished = unprivileged(argv, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout
