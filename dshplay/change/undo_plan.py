"""Planning the way back from a change that failed, or whose run died. A pure function of what it logged."""

from __future__ import annotations

from typing import NamedTuple

from dshplay.change.plan import Harness
from dshplay.change.steps import ChangePlan, Phase, Step, only
from dshplay.protocol.scope import Scope


class Unfinished(NamedTuple):
    """A change as its log shows it, and the home as it is now."""

    phases: frozenset[Phase]
    harness: Harness
    has_service: bool
    wrote_files: bool
    has_backup: bool = False
    ran_before: bool = False  # a harness was running when the change began
    scope: Scope | None = None  # the only work that reloading the old rows touches, if the harness says so


def may_reload_back(phases: frozenset[Phase]) -> bool:
    """Whether all that a harness has seen of a change is rows, which it has reloaded."""
    return Phase.SWITCHED in phases and not phases & {Phase.STOPPED, Phase.RESTARTED}


def plan_undo(change: Unfinished) -> ChangePlan:
    if change.scope is not None:
        return _by_reloading(change)
    if change.harness.is_application:
        return _for_application(change)
    if not (change.phases or change.has_service):
        return ChangePlan(cutover=(Step.RESTORE_FILES, Step.CLOSE_LOG))
    runs, switched = change.harness.is_running, Phase.SWITCHED in change.phases
    # A harness that is not ours, and that we never stopped, follows its files back by itself.
    follows_files = runs and not change.has_service and Phase.STOPPED not in change.phases
    restarts = switched and not follows_files and (change.wrote_files or not runs)
    reloads = switched and follows_files and Phase.CONTACTED in change.phases
    # Once it was stopped, its work waits to be resumed, even if an earlier try has started it again.
    starts = change.ran_before and (restarts or Phase.STOPPED in change.phases)
    return ChangePlan(
        cutover=only(
            (Step.DRAIN_FOR_UNDO, runs and (restarts or reloads)),
            (Step.STOP, restarts),
            (Step.RESTORE_FILES, True),
            (Step.AWAIT_OLD_ROWS, reloads),
            (Step.RESTORE_DATA, change.has_backup),
            (Step.REFRESH_MANAGER, True),
            (Step.UPDATE_KEEPER, True),
            (Step.START_PREVIOUS, starts),
            (Step.CLOSE_LOG, True),
        ),
        afterwards=only((Step.RESUME, starts or reloads), (Step.WITHDRAW, True)),
    )


def _by_reloading(change: Unfinished) -> ChangePlan:
    restarts = change.has_service and change.ran_before
    return ChangePlan(
        cutover=only(
            (Step.DRAIN_FOR_UNDO, change.scope),
            (Step.RESTORE_FILES, True),
            (Step.AWAIT_OLD_ROWS, True),
            (Step.REFRESH_MANAGER, True),
            (Step.CLOSE_LOG, True),
        ),
        afterwards=(Step.RESUME, Step.UPDATE_KEEPER, Step.WITHDRAW),
        if_not_reloaded=(Step.DRAIN_FOR_UNDO, Step.STOP, Step.START_PREVIOUS) if restarts else (),
        scope=change.scope,
    )


def _for_application(change: Unfinished) -> ChangePlan:
    switched = Phase.SWITCHED in change.phases
    restarts = switched and change.wrote_files and Phase.RESTARTED in change.phases
    # It may be opened anew, on the changed files, before those are back.
    may_restart = change.wrote_files and change.harness is Harness.APP_RESTARTABLE
    return ChangePlan(
        cutover=only(
            (Step.DRAIN_FOR_UNDO, switched),
            (Step.RESTORE_FILES, True),
            (Step.START_PREVIOUS, restarts),
            (Step.AWAIT_OLD_ROWS, switched and not restarts),
            (Step.CLOSE_LOG, True),
        ),
        afterwards=only((Step.RESUME, switched), (Step.WITHDRAW, True)),
        if_not_reloaded=(Step.DRAIN_FOR_UNDO, Step.START_PREVIOUS) if may_restart else (),
    )
