"""What `--check` says that a change would do to the harness. It asks what is running, and starts nothing."""

from __future__ import annotations

from contextlib import suppress

from dshplay.change import live_rows, reach
from dshplay.change.home_views import HomeViews
from dshplay.change.outcome import Forecast
from dshplay.change.plan import Harness, Situation, explain, plan_change
from dshplay.change.steps import Step
from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.profile.stage import Stage
from dshplay.protocol.messages import Call
from dshplay.protocol.service_spec import ServiceSpec, read_service
from dshplay.service.keeper_client import Client
from dshplay.service.running_harnesses import profile_of, running_harnesses


def forecast(stage: Stage) -> Forecast | None:
    """None where no harness runs, and none would be started."""
    before, after = read_service(stage.layout), stage.service()
    running = running_harnesses(stage.layout)
    if not (before or after or running):
        return None
    booted = before.profile if before else profile_of(running[0]) if running else stage.layout.profile_name
    views = HomeViews(stage, Layout(stage.layout.home, booted), before)
    keeper = Client.connect(views.layout)
    try:
        harness = _harness(keeper, before or after, is_found=bool(running), has_service=bool(before))
        situation = Situation(harness, before, after, views.impact(), stage.request, views.releases())
        return _foretell(situation, keeper)
    finally:
        if keeper:
            keeper.close()


def _harness(keeper: Client | None, service: ServiceSpec | None, *, is_found: bool, has_service: bool) -> Harness:
    if service and service.is_desktop:
        with suppress(Problem):
            if keeper:
                return Harness.APP_RESTARTABLE if keeper.ask(Call.CAN_RESTART) else Harness.APP_OPEN
        return Harness.APP_CLOSED
    if not is_found:
        return Harness.NONE
    return Harness.OURS if has_service or (service and service.adopted) else Harness.FOREIGN


def _foretell(situation: Situation, keeper: Client | None) -> Forecast | None:
    impact = situation.impact
    found = live_rows.ask_reach(keeper.ask, list(impact.old_rows)) if keeper and impact.is_in_doubt else None
    if found is not None:
        impact = reach.refine(impact, found)
    plan = plan_change(situation._replace(impact=impact))
    if not (plan.switches or situation.harness.is_running):
        return None
    waits_for: list[str] = []
    if keeper and Step.DRAIN in plan.steps:
        with suppress(Problem):
            waits_for = keeper.ask(Call.WOULD_WAIT_FOR, scope=plan.scope.to_wire() if plan.scope else None)
    return Forecast(plan.way, explain(plan, impact), waits_for)
