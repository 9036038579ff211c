"""The driver for a harness that we can stop and start."""

from __future__ import annotations

import time
from pathlib import Path

from dshplay import store
from dshplay.change.interruptions import StillDown
from dshplay.change.plan import Harness
from dshplay.change.reasons import Cause, Reason
from dshplay.errors import Problem
from dshplay.harness.boot_output import failure_summary
from dshplay.harness.layout import Layout
from dshplay.profile.stage import Stage
from dshplay.protocol.service_spec import ServiceSpec, boot_wait
from dshplay.service import code
from dshplay.service.keeper_session import KeeperSession
from dshplay.service.managers.choice import manager_for
from dshplay.service.managers.process import first_directory, terminate
from dshplay.service.running_harnesses import running_harnesses
from dshplay.system import disk, processes


def _rival(process: processes.Process) -> Problem:
    return Problem(f"another harness runs on this home, as process {process.pid}", "stop it first")


class ManagedDriver:
    def __init__(self, stage: Stage, layout: Layout, before: ServiceSpec | None, keeper: KeeperSession) -> None:
        self._stage, self._layout, self._before, self._keeper = stage, layout, before, keeper
        self._process: processes.Process | None = None
        self._is_ours = self._has_stopped = False
        self.pid: int | None = None

    def look(self, after: ServiceSpec | None, *, is_affected: bool = True) -> Harness:
        found, spec = running_harnesses(self._layout), self._before or after
        started = manager_for(self._layout, spec).pid() if found and spec else None
        ours = [each for each in found if processes.descends_from(each.pid, started)]
        self._process, self._is_ours = next(iter(ours or found), None), bool(ours)
        self.pid = self._process.pid if self._process else None
        return Harness.OURS if ours else Harness.FOREIGN if found else Harness.NONE

    def look_again(self, after: ServiceSpec | None, seen: Harness) -> Harness:
        now = self.look(after)
        return Harness.ENDED if seen.is_running and not now.is_running else now

    def previous(self, after: ServiceSpec | None) -> ServiceSpec | None:
        process = self._process
        if process is None:
            return None
        if self._is_ours:
            return self._before or after
        arguments = process.arguments
        overlay = store.root() / "companion" / f"overlay-{processes.identity(process.pid) or ''}".replace("/", "-")
        disk.make_private_directory(overlay.parent)
        disk.write_atomic(overlay, code.overlay(self._layout))
        at = 0 if arguments[0].startswith("-") else 1  # a profile's bare name must stay first
        argv = [*process.command, *arguments[:at], "--patch", str(overlay), *arguments[at:]]
        return ServiceSpec(argv=argv, inherited=process.env, workdir=first_directory(process.cwd))

    def check_start(self, spec: ServiceSpec) -> None:
        if spec.workdir and self._stage.stat(Path(spec.workdir)).kind != "directory":
            raise Problem(f"the service's directory, {spec.workdir}, has gone", "create it, or apply the playbook")
        for other in running_harnesses(self._layout):
            if self.pid and other.pid != self.pid:
                raise _rival(other)

    def stop(self, spec: ServiceSpec | None) -> None:
        self._stage.context.progress("stopping the harness")
        if spec:
            manager_for(self._layout, spec).stop()
        if self.pid and processes.is_alive(self.pid):
            terminate(self._layout, self.pid)
        self._keeper.withdraw_companion()
        self._has_stopped = True

    def _stop_early_start(self, spec: ServiceSpec) -> None:
        """Stop a service that someone has started since we stopped it, since it may have read the other files."""
        if self._has_stopped and not spec.keeper_supervises and running_harnesses(self._layout):
            manager_for(self._layout, spec).stop()

    def start(self, spec: ServiceSpec | None) -> None:
        assert spec, "only a service is started"
        self._stop_early_start(spec)
        layout, limit = self._layout, boot_wait(spec)
        manager, deadline = manager_for(layout, spec), time.monotonic() + limit
        for other in running_harnesses(layout):
            # Turning linger on starts the user's manager, which starts the new unit by itself.
            if spec.keeper_supervises or not processes.descends_from(other.pid, manager.pid()):
                raise _rival(other)
        self._stage.context.progress("starting the harness")
        logged = layout.log.stat().st_size if layout.log.exists() else 0
        manager.start()
        pid = manager.pid()
        while not self._keeper.await_ready(0.5):
            is_late = time.monotonic() > deadline
            if is_late or not (pid and processes.is_alive(pid)):
                manager.stop()
                fresh = (disk.read_optional(layout.log) or b"")[logged:].decode(errors="replace")
                output = failure_summary(fresh or "\n".join(manager.log_tail(40)))
                what = f"was not ready within {limit:g} s" if is_late else "did not start"
                raise Problem(f"the harness {what}:\n{output}", "see `dshplay logs`")

    def start_previous(self, previous: ServiceSpec | None, restored: ServiceSpec | None) -> bool:
        if previous:
            self._stop_early_start(previous)
        if previous is None or running_harnesses(self._layout):
            return previous is not None
        try:
            if previous.adopted and not restored:
                manager_for(self._layout, previous).start()  # it has no companion to report any more
            else:
                self.start(previous)
        except Problem as problem:
            raise StillDown(f"the files are as they were, but {problem.message}", problem.fix) from None
        return True

    def advise_restart(self, why: Reason, after: ServiceSpec | None, missions: dict[str, str]) -> str:
        if why.cause is Cause.NOT_RELOADED:
            return "the harness has not reloaded its patch files; restart it"
        return f"restart the harness, since {why}; with dsh_service, dshplay does that"
