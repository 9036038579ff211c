"""Each alert is raised once, also across a restart of the keeper, and so is its recovery."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from support.simulator.changes import (
    ADAPTER,
    FAILING_ADAPTER,
    FAILING_ROW,
    ROW,
    SERVICE,
    VARIABLE,
    Change,
    at_work,
)
from support.simulator.companion import Companion
from support.simulator.home import apply, has_succeeded

from dshplay.keeper.alerts import delivery, outbox
from dshplay.keeper.alerts.delivery import Failure
from dshplay.protocol.alerts import rollback_note, rollback_notes
from dshplay.system import disk, programs

ALERTS = "- dsh_alerts: {url: 'https://chat.example/hook'}\n"
LONG = 150  # seconds, in which anything that is due comes


@pytest.fixture
def receiver(monkeypatch):
    made = SimpleNamespace(attempts=[], taken=[], answer=lambda _alert: None)

    def deliver(_policy, alert):
        made.attempts.append(alert)
        failure = made.answer(alert)
        made.taken += [] if failure else [alert]
        return failure

    made.events = lambda: [" ".join(filter(None, (each["event"], each.get("recovered")))) for each in made.taken]
    monkeypatch.setattr(delivery, "deliver", deliver)
    return made


@contextmanager
def watched(root, more="", alerts=ALERTS, is_busy=False):
    with at_work(root, Change((SERVICE + alerts + more,))) as world:
        world.harness.load("goal").is_armed = is_busy  # a goal's rounds make simulated time dear
        yield world
        assert not world.exceptions


def restart_keeper(world):
    old = world.keeper
    world.machine.kill(old)
    world.start(old.argv)
    world.until(lambda: world.keeper)


def crash(world):
    world.until(lambda: world.harness and world.harness.is_ready)
    world.wait(1)
    world.machine.kill(world.harness.process)


def comes_once(world, receiver, *events):
    world.until(lambda: len(receiver.taken) >= len(events), 900)
    restart_keeper(world)
    world.wait(LONG)
    assert receiver.events() == list(events)


def test_changes_restarts_and_a_single_crash_raise_none(root, receiver):
    with watched(root, is_busy=True) as world:
        assert all(has_succeeded(apply(world, tasks)) for tasks in (ADAPTER, ROW + VARIABLE))
        crash(world)
        world.wait(70)
        assert not receiver.attempts


@pytest.mark.parametrize(
    "tasks",
    [FAILING_ADAPTER, FAILING_ROW + VARIABLE, SERVICE + FAILING_ROW + "- dsh_alerts: {state: absent}\n"],
    ids=["a reload", "a restart", "with a new keeper and no alerts"],
)
def test_a_change_that_fails_is_a_rollback(root, receiver, tasks):
    with watched(root) as world:
        world.code = "two"
        assert not has_succeeded(apply(world, tasks))
        comes_once(world, receiver, "rollback")
        assert "because it failed (" in receiver.taken[0]["text"] and not rollback_notes(world.layout)


def test_a_change_whose_run_dies_at_any_step_is_one_rollback_if_it_had_written(root, receiver):
    with watched(root) as world:
        apply(world, FAILING_ROW + VARIABLE)
        moments = world.moments.copy()
    for number, moment in enumerate(moments):
        if moment in ("DRAIN", "START", "VERIFY", "RESTORE_FILES", "CLOSE_LOG"):
            receiver.taken.clear()
            with watched(root) as world:
                world.crashes = {number: ("caller",)}
                apply(world, FAILING_ROW + VARIABLE)
                world.wait(30)
                assert receiver.events() == ["rollback"] * (moment != "DRAIN"), moment


def test_the_rollback_command_is_one_too(root, receiver):
    with watched(root) as world:
        apply(world, ROW)
        assert has_succeeded(world.run("rollback", to=None))
        comes_once(world, receiver, "rollback")
        assert receiver.taken[0]["text"].endswith("change 2 was rolled back on request")


def test_a_play_that_is_left_for_later_is_no_rollback(root, receiver):
    with watched(root, "- dsh_resume_rules: {drain_timeout: 20s, on_timeout: later}\n") as world:
        world.sessions["busy"].jobs.append("npm run dev")
        apply(world, f"- copy: {{dest: {root}/note, content: a}}\n- command: 'true'\n{ROW}{VARIABLE}")
        world.wait(10)
        assert world.run("status").result["later"] and not (root / "note").exists() and not receiver.attempts


def test_a_crash_loop_that_is_undone_tells_its_whole_story(root, receiver):
    with watched(root) as world:
        apply(world, ROW)
        for _ in range(3):
            crash(world)
        comes_once(world, receiver, "crash_loop", "rollback", "recovery crash_loop")
        assert "because the harness kept crashing after change 2" in receiver.taken[1]["text"]


def test_a_harness_that_stays_down_is_one_crash_loop_until_it_is_restarted(root, receiver):
    with watched(root) as world:
        while not world.run("status").result["crash_loop"]:
            crash(world)
            world.wait(1)
        world.wait(2 * LONG)
        assert receiver.events() == ["crash_loop"]
        world.run("restart", force=False, session=None, mission=None)
        comes_once(world, receiver, "crash_loop", "recovery crash_loop")


def test_a_slow_crash_loop_does_not_recover_between_its_crashes(root, receiver):
    with watched(root) as world:
        for _ in range(5):
            crash(world)
            world.wait(100)
        assert receiver.events() == ["crash_loop"]


def break_model(monkeypatch, world):
    """Make the health check find an unknown default model, for as long as `world.is_sick`."""
    model = {"provider": "lost", "model": "m", "providers": [], "models": None, "error": None, "keyError": None}
    sound, world.is_sick = Companion.on_health, True
    monkeypatch.setattr(
        Companion, "on_health", lambda self, **_: sound(self) | {"model": (world.is_sick and model) or None}
    )


def test_a_degraded_harness(root, receiver, monkeypatch):
    with watched(root) as world:
        break_model(monkeypatch, world)
        comes_once(world, receiver, "degraded")
        world.is_sick = False
        comes_once(world, receiver, "degraded", "recovery degraded")
        assert "'lost'" in receiver.taken[0]["text"]


def test_one_bad_health_check_is_not_enough(root, receiver, monkeypatch):
    with watched(root) as world:
        break_model(monkeypatch, world)
        restart_keeper(world)
        world.wait(5)
        world.is_sick = False
        world.wait(LONG)
        assert not receiver.attempts


def test_a_harness_that_hangs_is_degraded(root, receiver, monkeypatch):
    with watched(root) as world:
        monkeypatch.setattr(Companion, "_answer", lambda *_: None)
        world.until(lambda: receiver.taken, 300)
        assert receiver.events() == ["degraded"] and "did not answer" in receiver.taken[0]["text"]


def test_a_harness_that_never_comes_back_is_degraded(root, receiver, monkeypatch):
    with watched(root) as world:
        monkeypatch.setattr(disk, "has_room", lambda *_: False)
        crash(world)
        comes_once(world, receiver, "degraded")
        assert "has not come online" in receiver.taken[0]["text"]


def test_work_that_is_held_together_is_one_alert(root, receiver):
    with watched(root, "- dsh_resume_rules: {max_resumes: 0}\n", is_busy=True) as world:
        crash(world)
        comes_once(world, receiver, "held_work")
        assert all(f"session {name} is held" in receiver.taken[0]["text"] for name in ("busy", "goal"))
        world.run("resume", session=None, mission=None)
        world.until(lambda: len(receiver.taken) > 1)
        assert receiver.events() == ["held_work", "recovery held_work"]


def test_a_power_action_that_fails_recovers_only_when_one_has_worked(root, receiver, monkeypatch):
    with watched(root, "- dsh_power_policy: {commands: {sleep: [/bin/sh, -c, exit]}}\n") as world:
        with monkeypatch.context() as broken:
            broken.setattr(programs, "run", lambda *_, **__: programs.Finished(3, "", "out of order"))
            world.run("power", verb="now", action="sleep", grace=0)
            comes_once(world, receiver, "power_failed")
        assert "sleep failed: sh exited with 3: out of order" in receiver.taken[0]["text"]
        world.run("power", verb="arm", action="sleep", grace=60, even_if_idle=True)
        world.wait(30)
        assert len(receiver.taken) == 1
        comes_once(world, receiver, "power_failed", "recovery power_failed")


def test_only_the_chosen_events_are_sent(root, receiver):
    with watched(root, alerts="- dsh_alerts: {command: [cat], events: [crash_loop]}\n") as world:
        apply(world, ROW)
        for _ in range(3):
            crash(world)
        comes_once(world, receiver, "crash_loop")


def leave_notes(world, count):
    for number in range(count):
        disk.write_state(rollback_note(world.layout, 1000 + number), {"text": f"note {number}"})


def test_an_alert_is_retried_ever_more_slowly_and_outlasts_the_keeper(root, receiver):
    with watched(root) as world:
        receiver.answer = lambda _: Failure("it is down")
        leave_notes(world, 2)
        world.wait(LONG)
        assert 5 < len(receiver.attempts) < 10
        assert world.run("status").result["alerts"] == {"waiting": 2, "error": "it is down"}
        restart_keeper(world)
        receiver.answer = lambda _: None
        comes_once(world, receiver, "rollback", "rollback")
        assert receiver.taken[0] == receiver.attempts[0]


def test_an_alert_that_is_rejected_does_not_hold_up_the_next(root, receiver):
    with watched(root) as world:
        receiver.answer = lambda alert: Failure("413", blames_alert=True) if "note 0" in alert["text"] else None
        leave_notes(world, 2)
        comes_once(world, receiver, "rollback")
        assert len(receiver.attempts) == 6


def test_only_the_newest_alerts_wait_and_none_once_the_policy_has_gone(root, receiver, monkeypatch):
    monkeypatch.setattr(outbox, "MOST_WAITING", 3)
    with watched(root) as world:
        receiver.answer = lambda _: Failure("it is down")
        leave_notes(world, 5)
        world.wait(5)
        assert "note 2" in receiver.attempts[-1]["text"] and world.run("status").result["alerts"]["waiting"] == 3
        apply(world, "- dsh_alerts: {state: absent}\n")
        world.wait(5)
        assert world.run("status").result["alerts"] == {"waiting": 0, "error": None}
