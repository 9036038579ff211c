"""Faults that release 0.2.1 had. Each scene passes now, and fails when its fault is put back."""

from contextlib import nullcontext

import pytest
from support.simulator.changes import CHANGES, SERVICE, at_work, check_work, undisturbed

from dshplay.change import cutover
from dshplay.change.steps import Step
from dshplay.errors import Problem
from dshplay.keeper.resume.resumer import Resumer
from dshplay.keeper.workers.restarts import Restarts
from dshplay.protocol.messages import REPEATABLE, Call
from dshplay.run import keeper_tasks
from dshplay.service import keeper_session

POLICY = "- dsh_power_policy: {commands: {sleep: [echo]}}\n"


def a_restart_fails_while_the_harness_is_down(root, patch):
    def fail(*_):
        raise Problem("the disk is full")

    with at_work(root, CHANGES["a reload"]) as world:
        patch(keeper_tasks, "restart", fail)
        # As after a boot that has handed the journal over, and then ended too.
        world.machine.kill(world.harness.process)
        for record in world.layout.state.glob("work/live/*"):
            record.rename(record.parents[1] / "handoffs" / record.name)
        world.crashed.append(("harness", "before the restart"))
        world.wait(0.1)
        assert isinstance(world.run("restart", force=False, session=None, mission=None).result, Problem)
        world.until(lambda: world.harness)
        check_work(world)


def no_boot_matches_no_boot(patch):
    async def follow(restarts, worker, _why):
        try:
            await worker.outcome()
        except Problem as problem:
            Resumer.cancel_missions(restarts._resumer, restarts._link.boot_id, problem.message)

    def cancel_missions(resumer, not_on, why):
        for session, records in resumer._waiting.by_session().items():
            if any((each.not_on or None) == not_on for each in records.values()):
                resumer._add_mission(session, why)

    patch(Restarts, "_follow", follow)
    patch(Resumer, "cancel_missions", cancel_missions)


def a_reload_that_fails_also_updates_the_keeper(root, _patch):
    undisturbed(root, CHANGES["a reload that fails"])


def the_keeper_is_replaced_before_the_check(patch):
    def plan_change(situation, planned=cutover.plan_change):
        plan = planned(situation)
        if Step.UPDATE_KEEPER not in plan.afterwards:
            return plan
        at = plan.cutover.index(Step.AWAIT_RELOAD)
        return plan._replace(cutover=(*plan.cutover[:at], Step.UPDATE_KEEPER, *plan.cutover[at:]))

    patch(cutover, "plan_change", plan_change)


def the_answer_to_power_now_is_lost(root, _patch):
    with at_work(root, CHANGES["a reload"]._replace(before=(SERVICE + POLICY,))) as world:
        world.after_command = lambda: len(world.commands) == 1 and world.machine.kill(world.keeper)
        world.run("power", verb="now", action="sleep")
        world.wait(30)
        assert world.commands == [["echo"]], "the machine was sent to sleep twice"


def every_call_is_repeated(patch):
    patch(keeper_session, "REPEATABLE", REPEATABLE | {Call.POWER})


@pytest.mark.parametrize("is_put_back", [False, True])
@pytest.mark.parametrize(
    ("scene", "fault", "symptom"),
    [
        (a_restart_fails_while_the_harness_is_down, no_boot_matches_no_boot, "a person stopped has been woken"),
        (a_reload_that_fails_also_updates_the_keeper, the_keeper_is_replaced_before_the_check, "had not been checked"),
        (the_answer_to_power_now_is_lost, every_call_is_repeated, "sent to sleep twice"),
    ],
)
def test_the_simulator_catches(root, monkeypatch, scene, fault, symptom, is_put_back):
    if is_put_back:
        fault(monkeypatch.setattr)
    with pytest.raises(AssertionError, match=symptom) if is_put_back else nullcontext():
        scene(root, monkeypatch.setattr)
