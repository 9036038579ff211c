"""The harness as a detached process of its user."""

from __future__ import annotations

import os
import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dshplay.errors import Problem
from dshplay.harness import dotenv
from dshplay.harness.layout import Layout
from dshplay.host import disk, processes, runtime
from dshplay.host.stage import Stage
from dshplay.secrets import mask_shapes

if TYPE_CHECKING:
    from dshplay.host.journal import Journal

BOOT_WAIT = 90


class Service:
    def __init__(self, layout: Layout, progress: Callable[[str], None] = lambda _: None) -> None:
        self.layout, self.progress = layout, progress
        self.log = layout.state / "harness.log"
        self.record = layout.state / "process.json"

    def pid(self) -> int | None:
        started = disk.read_state(self.record)
        return int(started["pid"]) if started and processes.identity(started["pid"]) == started["identity"] else None

    def login_url(self) -> str | None:
        found = re.search(rb"(?m)^dsh web: (\S+)", disk.read_optional(self.log) or b"")
        return found[1].decode() if found and self.pid() else None

    def status(self) -> dict[str, Any]:
        state = "online" if self.login_url() else "restarting" if self.pid() else "offline"
        boot = disk.read_state(self.record).get("identity") if self.pid() else None
        return {"state": state, "pid": self.pid(), "boot_id": boot, "power": {"state": "off"}}

    def log_tail(self, lines: int) -> list[str]:
        text = (disk.read_optional(self.log) or b"").decode(errors="replace")
        return mask_shapes(text).splitlines()[-lines:]

    @contextmanager
    def changing(self, stage: Stage, journal: Journal) -> Iterator[None]:
        journal.record.setdefault("was_running", bool(self.pid()))
        wanted = stage.requests.get("running", bool(self.pid()))
        if stage.requests or any(
            write.path.is_relative_to(stage.resolve(self.layout.home)) for write in stage.pending()
        ):
            self._stop()
        yield
        if wanted:
            self._start()

    @contextmanager
    def undoing(self, journal: Journal) -> Iterator[None]:
        self._stop()
        yield
        if journal.record.get("was_running"):
            self._start()

    def _stop(self) -> None:
        if pid := self.pid():
            self.progress("stopping the harness")
            os.kill(pid, signal.SIGTERM)
            deadline = time.monotonic() + 15
            while self.pid():
                if time.monotonic() > deadline:
                    os.kill(pid, signal.SIGKILL)
                time.sleep(0.02)

    def _start(self) -> None:
        import subprocess

        if self.pid():
            return
        for other in processes.harnesses_of(self.layout.home):
            raise Problem(f"a harness already runs on this home, as process {other.pid}", "stop it first")
        spec = disk.read_state(self.layout.service)
        env = {
            name: value
            for name, value in os.environ.items()
            if dotenv.is_launcher_setting(name) or re.match("LANG|LC_|PKG_", name)
        }
        env |= {
            "PATH": runtime.search_path(env.get("PATH", os.defpath)),
            **spec["env"],
            "DSH_HOME": str(self.layout.home),
        }
        argv = [
            spec["executable"],
            "--profile",
            spec["profile"],
            "--no-open",
            "--port",
            str(spec["port"]),
            *spec["args"],
        ]
        self.progress("starting the harness")
        disk.write_atomic(self.log, b"")
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                argv,
                env=env,
                cwd=Path(spec["workdir"]),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        disk.write_state(self.record, {"pid": process.pid, "identity": processes.identity(process.pid)})
        deadline = time.monotonic() + BOOT_WAIT
        while not self.login_url():
            if process.poll() is not None or time.monotonic() > deadline:
                raise Problem("the harness did not start:\n" + "\n".join(self.log_tail(15)), "see `dshplay logs`")
            time.sleep(0.02)
