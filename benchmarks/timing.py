"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
BIN = Path(sys.executable).parent
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
ENV |= {"DSH_TELEMETRY_DISABLED": "1", "DSH_TELEMETRY_MODE": "DISABLED"}


def seconds(argv: list[str | Path], rc: int = 0, **env: str) -> float:
    """The wall time of a whole process."""
    started = time.perf_counter()
    finished = subprocess.run(argv, env=ENV | env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    elapsed = time.perf_counter() - started
    if finished.returncode != rc:
        sys.exit(f"{argv} exited with {finished.returncode}\n{finished.stdout[-3000:]}{finished.stderr[-3000:]}")
    return elapsed


def peers() -> Path:
    """The bin directory of an environment that holds pyinfra and Ansible."""
    directory = HERE.parent / ".work" / "peers"
    if not (directory / "bin" / "pyinfra").exists():
        subprocess.run([sys.executable, "-m", "venv", directory], check=True)
        subprocess.run([directory / "bin" / "pip", "install", "--quiet", "-r", HERE / "requirements.txt"], check=True)
    return directory / "bin"


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )
