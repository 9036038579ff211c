import sys
import tempfile
from pathlib import Path

import pytest

collect_ignore_glob = ["*"] * (sys.platform == "win32")


@pytest.fixture(scope="session")
def root():
    """Where a simulated user's home is made again and again."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as directory:
        yield Path(directory).resolve() / "user"
