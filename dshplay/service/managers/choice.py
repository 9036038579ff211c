"""The service managers by name, and the choice among them."""

from __future__ import annotations

import sys

from dshplay.harness.layout import Layout
from dshplay.protocol.service_spec import ServiceSpec
from dshplay.service.managers.launchd import LaunchdManager
from dshplay.service.managers.process import ProcessManager
from dshplay.service.managers.schtasks import SchtasksManager
from dshplay.service.managers.systemd import SystemdManager

MANAGERS: dict[str, type[ProcessManager]] = {
    "process": ProcessManager,
    "systemd": SystemdManager,
    "launchd": LaunchdManager,
    "schtasks": SchtasksManager,
    "desktop": ProcessManager,  # only for its keeper; the application owns the harness
}


def manager_for(layout: Layout, spec: ServiceSpec) -> ProcessManager:
    return MANAGERS[spec.manager](layout, spec)


def automatic(layout: Layout) -> str:
    own = {"win32": "schtasks", "darwin": "launchd"}.get(sys.platform, "systemd")
    return "desktop" if layout.is_desktop else own if MANAGERS[own].is_available() else "process"
