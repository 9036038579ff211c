"""Planning the steps that take a harness to the staged files. Pure functions of the situation."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from dshplay.change.impact import Impact
from dshplay.change.reasons import Cause, Reason
from dshplay.change.steps import ChangePlan, Step, Way, only
from dshplay.protocol.service_spec import ServiceSpec
from dshplay.stage.service_request import NO_REQUEST, ServiceRequest


class Harness(Enum):
    """What runs on the home."""

    NONE = auto()
    ENDED = auto()  # one ran when the change began, and has ended since
    OURS = auto()  # the service's
    FOREIGN = auto()  # one that someone started by hand
    APP_CLOSED = auto()  # the Desktop application, closed or not looked at
    APP_OPEN = auto()  # open, and only a person can restart it
    APP_RESTARTABLE = auto()

    @property
    def is_running(self) -> bool:
        return self not in (Harness.NONE, Harness.ENDED, Harness.APP_CLOSED)

    @property
    def is_application(self) -> bool:
        return self in (Harness.APP_CLOSED, Harness.APP_OPEN, Harness.APP_RESTARTABLE)


class Releases(NamedTuple):
    old: str
    new: str


class Situation(NamedTuple):
    harness: Harness
    before: ServiceSpec | None
    after: ServiceSpec | None
    impact: Impact = Impact({}, None)
    request: ServiceRequest = NO_REQUEST
    releases: Releases | None = None  # where the service goes from one to another
    touches_service: bool = False  # a file of the keeper or the service manager changes
    just_started: bool = False  # the process is newer than the trial, so what it has loaded is not known
    installs: bool = False  # a package or a bundle comes into the profile
    removes_key: bool = False  # a credential or a variable goes, which may be the model's key
    is_customised: bool = False  # the profile holds more than the release's own bundles


def plan_change(situation: Situation) -> ChangePlan:
    if situation.harness.is_application:
        return _for_application(situation)
    if situation.harness is Harness.NONE and not (situation.before or situation.after):
        return ChangePlan(checks=only((Step.TRIAL, situation.installs)), cutover=(Step.WRITE,))
    return _for_process(situation)


def explain(plan: ChangePlan, impact: Impact) -> str:
    """Say why a change goes the way that it does."""
    if plan.reason:
        return str(plan.reason)
    if plan.way is not Way.RELOAD:
        return ""
    reloaded = ", ".join(f"'{row}'" for row in impact.old_rows if row not in impact.swapped)
    return f"only work that uses {reloaded} is held"


def _asked(request: ServiceRequest) -> Reason | None:
    return Reason(Cause.ASKED, request.restart) if request.restart else None


def _should_run(situation: Situation) -> bool | None:
    """Whether a harness should run afterwards. None when that is not ours to say."""
    before, after, request = situation.before, situation.after, situation.request
    if not after:
        return False if before and not before.adopted else None
    if request.running is not None:
        return request.running
    if not before or after.running != before.running:
        return after.running
    # One that a person has stopped through systemd stays stopped.
    is_due = after.running and (after.keeper_supervises or request.left_down)
    return situation.harness is not Harness.NONE or is_due


def _restart_reason(situation: Situation) -> Reason | None:
    impact, request = situation.impact, situation.request
    if reason := _asked(request) or impact.restart:
        return reason
    if situation.harness is Harness.FOREIGN and (impact or request.running is not None):
        return Reason(Cause.TAKEOVER)
    return Reason(Cause.JUST_STARTED) if situation.just_started else None


def _needs_trial(situation: Situation, *, starts: bool, disturbs: bool) -> bool:
    should_run = _should_run(situation)
    if should_run is False:
        return situation.installs
    # The live check of a stock profile finds all that a trial would.
    starts_untried = starts and situation.is_customised and (situation.impact or not situation.before)
    loses_key = situation.removes_key and situation.harness.is_running
    return bool(disturbs or situation.installs or starts_untried or loses_key or (should_run and situation.releases))


def _for_process(situation: Situation) -> ChangePlan:
    before, after, impact, releases = situation.before, situation.after, situation.impact, situation.releases
    runs, should_run = situation.harness.is_running, _should_run(situation)
    reason = Reason(Cause.STOP) if should_run is False else _restart_reason(situation)
    stops = bool(runs and should_run is not None and reason)
    starts = bool(should_run and (stops or not runs))
    reloads = bool(runs and not stops and impact)
    drains = stops or (reloads and bool(impact.restart or impact.scope))
    # New rows need no keeper in a harness that has none.
    watches_reload = reloads and bool(before or after or impact.old_rows or drains)

    redefined = after != before or situation.touches_service
    has_keeper = after and (after.running or not after.keeper_supervises)
    updates_keeper = has_keeper and (situation.touches_service or (not stops and (redefined or situation.request)))
    return ChangePlan(
        checks=only(
            (Step.CHECK_START, starts),
            (Step.TRIAL, _needs_trial(situation, starts=starts, disturbs=stops or reloads)),
        ),
        cutover=only(
            (Step.CONNECT, watches_reload and not drains),
            (Step.DRAIN, drains),
            (Step.STOP, stops),
            (Step.BACK_UP, releases),
            (Step.WRITE, True),
            (Step.REFRESH_MANAGER, redefined or situation.request.refresh),
            (Step.UPDATE_KEEPER, updates_keeper and not watches_reload),
            (Step.START, starts),
            (Step.AWAIT_RELOAD, watches_reload),
            (Step.AWAIT_COMPANION, runs and not (starts or drains or watches_reload) and after and after.adopted),
            (Step.VERIFY, starts or watches_reload),
            (Step.KEEP_RELEASE, releases),
            (Step.ADVISE_RESTART, reloads and not after and impact.outlasts_reload),
        ),
        afterwards=only(
            (Step.RESUME, drains or starts or watches_reload),
            # Not earlier: a new keeper would open the gate before the reload has been checked.
            (Step.UPDATE_KEEPER, updates_keeper and watches_reload),
            (Step.WITHDRAW, True),
        ),
        if_not_reloaded=(Step.DRAIN, Step.STOP, Step.START) if after else (Step.ADVISE_RESTART,),
        reason=reason if stops or (reloads and impact.restart) else None,
        switches=stops or reloads or starts,
        scope=None if stops or impact.restart else impact.scope,
        needs_drain=stops,
    )


def _for_application(situation: Situation) -> ChangePlan:
    after, impact = situation.after, situation.impact
    asked, is_open = _asked(situation.request), situation.harness.is_running
    restarts = situation.harness is Harness.APP_RESTARTABLE and bool(asked or impact.restart)
    by_hand = is_open and not restarts and bool(asked or impact.outlasts_reload)
    switches = is_open and bool(impact or restarts)
    drains = switches and bool(restarts or impact.restart or impact.scope)
    # Before a restart too, so that a refusal has one whole reload to take back.
    watches_reload = is_open and bool(impact.rows) and not by_hand and not (restarts and impact.packages)
    return ChangePlan(
        checks=only((Step.TRIAL, impact or restarts)),
        cutover=only(
            (Step.CONNECT, switches and not drains),
            (Step.DRAIN, drains),
            (Step.WRITE, True),
            (Step.UPDATE_KEEPER, after and not is_open),
            (Step.AWAIT_RELOAD, watches_reload),
            (Step.START, restarts),
            (Step.VERIFY, restarts or watches_reload),
            (Step.ADVISE_RESTART, by_hand),
        ),
        afterwards=only(
            (Step.RESUME, switches),
            (Step.UPDATE_KEEPER, after and is_open and situation.touches_service),
            (Step.WITHDRAW, True),
        ),
        if_not_reloaded=only((Step.ADVISE_RESTART, not restarts)),
        reason=(asked or impact.restart) if restarts or by_hand else None,
        switches=switches,
        scope=None if restarts or impact.restart else impact.scope,
        needs_drain=True,
    )
