"""The service managers by name, and the choice among them."""

from __future__ import annotations

import sys
from pathlib import Path

from dshplay.harness.layout import Layout
from dshplay.protocol.service_spec import Manager, ServiceSpec
from dshplay.service.managers.launchd import LaunchdManager
from dshplay.service.managers.process import ProcessManager
from dshplay.service.managers.schtasks import SchtasksManager
from dshplay.service.managers.systemd import SystemdManager
from dshplay.system import locks

MANAGERS: dict[Manager, type[ProcessManager]] = {
    Manager.PROCESS: ProcessManager,
    Manager.SYSTEMD: SystemdManager,
    Manager.LAUNCHD: LaunchdManager,
    Manager.SCHTASKS: SchtasksManager,
    Manager.DESKTOP: ProcessManager,  # only for its keeper; the application owns the harness
}


def manager_for(layout: Layout, spec: ServiceSpec) -> ProcessManager:
    return MANAGERS[spec.manager](layout, spec)


def serving_lock(layout: Layout) -> Path:
    """The lock that `dshplay serve` holds for as long as it runs."""
    return layout.state / "serve.lock"


def automatic(layout: Layout) -> Manager:
    """Choose the system's own manager, where this user has it."""
    if layout.is_desktop:
        return Manager.DESKTOP
    if locks.is_held(serving_lock(layout)):
        return Manager.PROCESS
    own = {"win32": Manager.SCHTASKS, "darwin": Manager.LAUNCHD}.get(sys.platform, Manager.SYSTEMD)
    return own if MANAGERS[own].is_available() else Manager.PROCESS
