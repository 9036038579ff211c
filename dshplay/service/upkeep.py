"""Checking that a service's processes run and answer, and asking the next commit to put right what does not."""

from __future__ import annotations

from contextlib import closing, suppress

from dshplay.errors import Problem
from dshplay.profile.stage import Stage
from dshplay.protocol.service_spec import ServiceSpec
from dshplay.service import liveness
from dshplay.service.liveness import Condition
from dshplay.service.managers.choice import manager_for
from dshplay.system import locks

# A boot loads the companion early, and it then looks for its keeper four times a second.
_COMPANION_WAIT = 20
_FAULTS = {
    Condition.HUNG: "the harness does not answer",
    Condition.NO_COMPANION: "the harness runs without its companion",
}


def request(stage: Stage, spec: ServiceSpec, old: ServiceSpec | None, *, restarts: bool) -> None:
    """Ask for whatever takes the running processes to `spec`."""
    pid = manager_for(stage.layout, old).pid() if old and not spec.is_desktop else None
    is_running = spec.is_desktop or pid is not None
    stays_up = is_running and spec.running and not restarts
    if is_running != spec.running or restarts:
        stage.note(f"{'restart' if restarts else 'start' if spec.running else 'stop'} the harness")
        restart = "dsh_service" if restarts else stage.request.restart
        stage.request = stage.request._replace(running=spec.running, restart=restart)
    if old and is_running:
        keeper = liveness.check_keeper(stage.layout, stage.context.progress)
        if stays_up and (keeper is not Condition.ANSWERS or not manager_for(stage.layout, spec).is_intact()):
            hangs = keeper is Condition.HUNG
            stage.note("replace the keeper, which does not answer" if hangs else "keep the keeper running")
            stage.request = stage.request._replace(refresh=True)
        if pid and (fault := _fault_of_harness(stage, old, pid, keeper)):
            # It cannot be drained, so there is nothing to wait for.
            stage.note(f"{'restart' if spec.running else 'stop'} it by force, since {fault}")
            stage.request = stage.request._replace(force=True, restart=fault if spec.running else None)


def _fault_of_harness(stage: Stage, service: ServiceSpec, pid: int, keeper: Condition) -> str | None:
    if keeper is not Condition.ANSWERS and not _bring_keeper_back(stage, service):
        return _FAULTS[Condition.HUNG] if liveness.is_stopped(pid) else None
    wait = 0 if service.adopted else _COMPANION_WAIT
    condition = liveness.check_harness(stage.layout, pid, wait, stage.context.progress)
    # An adopted harness gets its companion by a reload, or else when its user next starts it.
    if condition not in _FAULTS or (service.adopted and condition is Condition.NO_COMPANION):
        return None
    # Another run, which is restarting the harness or watching it boot, will be the judge of it.
    return None if locks.is_held(stage.layout.state / "switching") else _FAULTS[condition]


def _bring_keeper_back(stage: Stage, service: ServiceSpec) -> bool:
    """Start the keeper at once, as any command does that needs it: only it can ask the harness."""
    # Start-up cost: a run that finds all well does not pay for this import.
    from dshplay.service.keeper_session import KeeperSession

    wanted = stage.service()
    if stage.context.check or not wanted or wanted.keeper != service.keeper:
        return False
    with closing(KeeperSession(stage.layout, stage.context.progress)) as keeper, suppress(Problem):
        keeper.await_ready(0)
        return True
    return False  # the commit tries again, with the service's files in place
