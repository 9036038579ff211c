"""The steps of each kind of change, and of each kind of undo."""

import pytest

from dshplay.change.impact import Impact
from dshplay.change.plan import Harness, Releases, Situation, plan_change
from dshplay.change.reasons import Cause, Reason
from dshplay.change.steps import Phase
from dshplay.change.undo_plan import Unfinished, plan_undo
from dshplay.protocol.scope import Scope
from dshplay.protocol.service_spec import Manager, ServiceSpec
from dshplay.stage.service_request import ServiceRequest

UP, DOWN = ServiceSpec(running=True), ServiceSpec(running=False)
UNIT, APP = UP._replace(manager=Manager.SYSTEMD), UP._replace(manager=Manager.DESKTOP, adopted=True)
ROW = {"row": {"id": "row"}}
NEW_ROW = Impact(ROW, None)
VALUE = Impact(ROW, None, old_rows=ROW, swapped=frozenset({"row"}))
TOOL = Impact(ROW, None, old_rows=ROW, scope=Scope(frozenset({"search"})))
CORE_ROW = Impact(ROW, Reason(Cause.HOLDS_WORK, "row"), old_rows=ROW)
BUNDLE = Impact(ROW, Reason(Cause.PACKAGES), packages=True)
RESTART = "CHECK_START TRIAL DRAIN STOP WRITE START VERIFY RESUME WITHDRAW"
H = Harness

CHANGES = {
    "no harness": (Situation(H.NONE, None, None, NEW_ROW), "WRITE"),
    "a file that no harness reads": (Situation(H.OURS, UP, UP), "WRITE WITHDRAW"),
    "a value": (Situation(H.OURS, UP, UP, VALUE), "TRIAL CONNECT WRITE AWAIT_RELOAD VERIFY RESUME WITHDRAW"),
    "a tool": (Situation(H.OURS, UP, UP, TOOL), "TRIAL DRAIN WRITE AWAIT_RELOAD VERIFY RESUME WITHDRAW"),
    "a tool, and the keeper": (
        Situation(H.OURS, UP, UP, TOOL, touches_service=True),
        "TRIAL DRAIN WRITE REFRESH_MANAGER AWAIT_RELOAD VERIFY RESUME UPDATE_KEEPER WITHDRAW",
    ),
    "a row that holds work": (Situation(H.OURS, UP, UP, CORE_ROW), RESTART),
    "a bundle": (Situation(H.OURS, UP, UP, BUNDLE), RESTART),
    "a restart that is asked for": (Situation(H.OURS, UP, UP, request=ServiceRequest(True, "a test")), RESTART),
    "a value, in a harness newer than the trial": (Situation(H.OURS, UP, UP, VALUE, just_started=True), RESTART),
    "a harness that has ended meanwhile": (
        Situation(H.ENDED, UNIT, UNIT, VALUE),
        "CHECK_START WRITE START VERIFY RESUME WITHDRAW",
    ),
    "a unit that a person has stopped": (Situation(H.NONE, UNIT, UNIT, BUNDLE), "WRITE WITHDRAW"),
    "a stop": (Situation(H.OURS, UP, DOWN), "DRAIN STOP WRITE REFRESH_MANAGER RESUME WITHDRAW"),
    "an upgrade": (
        Situation(H.OURS, UP, UP, BUNDLE, releases=Releases("1", "2")),
        "CHECK_START TRIAL DRAIN STOP BACK_UP WRITE START VERIFY KEEP_RELEASE RESUME WITHDRAW",
    ),
    "a new row, with no service": (Situation(H.FOREIGN, None, None, NEW_ROW), "TRIAL WRITE WITHDRAW"),
    "a bundle, with no service": (
        Situation(H.FOREIGN, None, None, BUNDLE),
        "TRIAL DRAIN WRITE AWAIT_RELOAD VERIFY ADVISE_RESTART RESUME WITHDRAW",
    ),
    "a bundle, in the application": (
        Situation(H.APP_RESTARTABLE, APP, APP, BUNDLE),
        "TRIAL DRAIN WRITE START VERIFY RESUME WITHDRAW",
    ),
    "a bundle, in an application that only a person restarts": (
        Situation(H.APP_OPEN, APP, APP, BUNDLE),
        "TRIAL DRAIN WRITE ADVISE_RESTART RESUME WITHDRAW",
    ),
    "a bundle, in a closed application": (
        Situation(H.APP_CLOSED, APP, APP, BUNDLE),
        "TRIAL WRITE UPDATE_KEEPER WITHDRAW",
    ),
}

SEEN = frozenset({Phase.CONTACTED, Phase.SWITCHED})
BY_RESTART = "STOP RESTORE_FILES REFRESH_MANAGER UPDATE_KEEPER START_PREVIOUS CLOSE_LOG RESUME WITHDRAW"
BY_RELOAD = "RESTORE_FILES AWAIT_OLD_ROWS REFRESH_MANAGER CLOSE_LOG RESUME UPDATE_KEEPER WITHDRAW"
UNDOS = {
    "files alone": (Unfinished(frozenset(), H.NONE, False, True), "RESTORE_FILES CLOSE_LOG"),
    "a drain alone": (
        Unfinished(frozenset({Phase.CONTACTED}), H.OURS, True, False, ran_before=True),
        "RESTORE_FILES REFRESH_MANAGER UPDATE_KEEPER CLOSE_LOG WITHDRAW",
    ),
    "a stop": (Unfinished(SEEN | {Phase.STOPPED}, H.NONE, True, False, ran_before=True), BY_RESTART),
    "a restart": (
        Unfinished(SEEN | {Phase.STOPPED}, H.OURS, True, True, ran_before=True),
        f"DRAIN_FOR_UNDO {BY_RESTART}",
    ),
    "a value": (Unfinished(SEEN, H.OURS, True, True, ran_before=True, scope=Scope()), BY_RELOAD),
    "a tool": (Unfinished(SEEN, H.OURS, True, True, ran_before=True, scope=TOOL.scope), f"DRAIN_FOR_UNDO {BY_RELOAD}"),
    "a reload that is in doubt": (
        Unfinished(SEEN, H.OURS, True, True, ran_before=True),
        f"DRAIN_FOR_UNDO {BY_RESTART}",
    ),
    "a first start": (
        Unfinished(frozenset({Phase.SWITCHED, Phase.RESTARTED}), H.OURS, True, True),
        "DRAIN_FOR_UNDO STOP RESTORE_FILES REFRESH_MANAGER UPDATE_KEEPER CLOSE_LOG WITHDRAW",
    ),
    "a restart of the application": (
        Unfinished(SEEN | {Phase.RESTARTED}, H.APP_RESTARTABLE, True, True),
        "DRAIN_FOR_UNDO RESTORE_FILES START_PREVIOUS CLOSE_LOG RESUME WITHDRAW",
    ),
}


def names(plan):
    return " ".join(step.name for step in plan.steps)


@pytest.mark.parametrize("name", CHANGES)
def test_a_change(name):
    situation, steps = CHANGES[name]
    assert names(plan_change(situation)) == steps


@pytest.mark.parametrize("name", UNDOS)
def test_an_undo(name):
    unfinished, steps = UNDOS[name]
    assert names(plan_undo(unfinished)) == steps
