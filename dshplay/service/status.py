"""What is running on a home, whether or not a keeper is there to say."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.protocol.service_spec import DEFAULT_PORT, ServiceSpec, boot_wait, read_service
from dshplay.protocol.status import HarnessState, KeeperStatus
from dshplay.service import liveness
from dshplay.service.keeper_client import Client
from dshplay.service.running_harnesses import running_harnesses
from dshplay.system import disk, presence, processes


class Status(NamedTuple):
    home: Path
    service: ServiceSpec | None
    state: HarnessState
    pid: int | None  # the harness's
    from_keeper: KeeperStatus | None

    @property
    def boot_id(self) -> str | None:
        return self.from_keeper["boot_id"] if self.from_keeper else None

    def as_json(self) -> dict[str, Any]:
        """Return the form that `status --json` prints."""
        service = self.service
        return {
            **(self.from_keeper or {"boot_id": None, "keeper": None, "sessions": [], "power": {"state": "off"}}),
            "state": self.state,
            "pid": self.pid,
            "manager": str(service.manager) if service else None,
            "executable": service.executable if service else None,
            "home": str(self.home),
        }


def ask_if_there(layout: Layout, call: str) -> Any:
    """Ask the keeper, without starting one. None if there is no answer."""
    if client := Client.connect(layout):
        with client, suppress(Problem):
            return client.ask(call, patience=10)
    return None


def read_status(layout: Layout) -> Status:
    service = read_service(layout)
    said: KeeperStatus | None = ask_if_there(layout, "status")
    state, pid = (said["state"], said["pid"]) if said else ("offline", None)
    if pid is None and (running := running_harnesses(layout)):
        pid = running[0].pid
        # A missing companion is not a dead harness; but one of ours that has only just started is still booting.
        is_booting = said and service and not service.adopted and processes.age(pid) < boot_wait(service)
        state = "restarting" if is_booting or state == "restarting" else "online"
    return Status(layout.home, service, state, pid, said)


def status(layout: Layout) -> dict[str, Any]:
    return read_status(layout).as_json()


def report(layout: Layout) -> dict[str, Any]:
    """Return what the `status` command shows, which has the versions too."""
    from dshplay.service.versions import installed_versions  # start-up cost: it reads the profile

    if not presence.is_dir(layout.home):
        raise Problem(f"there is no home at {layout.home}", "check `--home` or `dsh_home`, or apply a playbook first")
    found = read_status(layout)
    versions = installed_versions(layout, found.service)
    is_silent = found.from_keeper is None and liveness.keeper_process(layout) is not None
    return found.as_json() | {"version": versions.harness, "bundles": versions.bundles, "keeper_answers": not is_silent}


def _logged_url(layout: Layout, service: ServiceSpec) -> str | None:
    printed: list[str] = re.findall(r"(?m)^dsh web: (\S+)", "\n".join(disk.tail(layout.log, 100_000)))
    if not (printed and "public_url" in service.declared):
        return printed[-1] if printed else None
    # The harness may have printed the public address in place of its own.
    host, port = service.declared.get("host", "127.0.0.1"), service.declared.get("port", DEFAULT_PORT)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/?{printed[-1].partition('?')[2]}"


def login_url(layout: Layout) -> str:
    """Return the address that the harness listens on, with the token that logs a person in."""
    address: str | None = ask_if_there(layout, "url")
    if not address and (service := read_service(layout)) and read_status(layout).state == "online":
        address = _logged_url(layout, service)
    if not address:
        raise Problem(f"dshplay runs no harness with a web page in {layout.home}", "start one with dsh_service")
    return address
