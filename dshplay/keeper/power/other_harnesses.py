"""Finding the harnesses that have no companion: headless, SDK and ACP runs, and any that were started by hand.

Nothing reports their work, so each counts as at work for as long as it runs.
"""

from __future__ import annotations

import time

from dshplay.harness.layout import Layout
from dshplay.keeper.gate.gatekeeper import Gatekeeper
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.power import neighbours
from dshplay.keeper.settings import Settings
from dshplay.protocol.waits import Awaited, Wait
from dshplay.service.running_harnesses import profile_of
from dshplay.system import processes

_RESCAN = 0.5  # a scan reads the command line of every process


def _wait_for(process: processes.Process, layout: Layout) -> Wait:
    return Wait(Awaited.OTHER_HARNESS, f"profile {profile_of(process)}, process {process.pid}, in {layout.home}")


class OtherHarnesses:
    def __init__(self, settings: Settings, link: CompanionLink, gate: Gatekeeper) -> None:
        self._settings, self._link, self._gate = settings, link, gate
        self._scans: dict[str, tuple[float, list[processes.Process]]] = {}

    def _scan(self, layout: Layout) -> list[processes.Process]:
        scanned_at, found = self._scans.get(str(layout.home), (-_RESCAN, []))
        # The last look before an action is taken behind a shut gate, and must be fresh.
        if self._gate.is_held or time.monotonic() - scanned_at >= _RESCAN:
            found = processes.harnesses_of(layout.home)
            self._scans[str(layout.home)] = time.monotonic(), found
        return [each for each in found if processes.is_alive(each.pid)]

    def _is_the_service(self, process: processes.Process) -> bool:
        if self._link.pid:
            return processes.descends_from(self._link.pid, process.pid)
        spec = self._settings.spec
        return bool(spec and spec.running and not spec.is_desktop and profile_of(process) == spec.profile)

    def in_own_home(self) -> list[Wait]:
        layout = self._settings.layout
        return [_wait_for(each, layout) for each in self._scan(layout) if not self._is_the_service(each)]

    def in_stopped_homes(self) -> list[Wait]:
        homes = neighbours.stopped(self._settings.layout)
        return [_wait_for(each, layout) for layout in homes for each in self._scan(layout)]
