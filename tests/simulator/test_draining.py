"""A drain holds nobody longer than it must, and still finishes."""

import math

import pytest
from support.simulator.agents import Session
from support.simulator.changes import (
    ADAPTER,
    CHANGES,
    FAILING_ADAPTER,
    ROW,
    SERVICE,
    VALUE,
    at_work,
    check_work,
    survives,
    undisturbed,
)
from support.simulator.harness import BOOT
from support.simulator.home import apply, has_succeeded

from dshplay.keeper.gate import gatekeeper
from dshplay.keeper.gate.pacing import SHORT, Pacing, Position
from dshplay.protocol import postponed
from dshplay.protocol.waits import Awaited, Wait

RULES = "- dsh_resume_rules: {{drain_timeout: 20s, on_timeout: {}}}\n"


def running(root, rules=""):
    return at_work(root, CHANGES["a reload"]._replace(before=(SERVICE + rules,)))


def add_agent(world, name, calls, after=0):
    """An agent that makes tool calls of these lengths, one after the other."""
    world.wait(after)
    session = Session(name, {f"call{number}": seconds for number, seconds in enumerate(calls)})
    world.sessions[name] = session.queue(*session.calls)
    world.harness.load(name).wake()
    world.until(lambda: session.began)
    return session


def start_server(world):
    session = world.sessions["server"] = Session("server")
    world.harness.load("server")
    session.jobs.append("npm run dev")
    return session


def longest_pause(world):
    return max(world.sessions["goal"].pauses)


def nothing_is_cut(world):
    return not any(session.cut for session in world.sessions.values())


@pytest.mark.parametrize("calls", [[60], [60] * 9, [3, 200]])
def test_a_restart_behind_one_agent_s_long_calls_pauses_the_others_only_for_the_boot(root, calls):
    with running(root) as world:
        add_agent(world, "slow", calls)
        assert has_succeeded(apply(world, ROW))
        check_work(world)
        assert longest_pause(world) < BOOT + 2 and nothing_is_cut(world)


@pytest.mark.parametrize(("agents", "seconds"), [(2, 30), (3, 45), (6, 10), (4, 80)])
def test_it_finishes_when_agents_keep_starting_long_calls_in_turn(root, agents, seconds):
    with running(root) as world:
        for number in range(agents):
            add_agent(world, f"slow{number}", [seconds] * 99, after=seconds / agents)
        began = world.machine.now
        assert has_succeeded(apply(world, ROW))
        assert world.machine.now - began < 3 * seconds + 10
        check_work(world)
        assert longest_pause(world) < seconds + BOOT + 2 and nothing_is_cut(world)


@pytest.mark.parametrize("next_look", [0.1, 5])
def test_an_agent_waits_a_moment_from_when_its_long_call_is_seen_to_have_ended(next_look):
    quick, slow = (Wait(Awaited.TOOL, "bash", session) for session in ("quick", "slow"))
    pacing = Pacing(math.inf)
    assert pacing.position([quick, slow], 0).parking == {"quick", "slow"}
    assert pacing.position([slow], next_look).parking == {"quick", "slow"}
    assert pacing.position([slow], next_look + 2 * SHORT).parking == {"slow"}


class AlwaysShut:
    long_work = frozenset()

    def __init__(self, _deadline):
        pass

    def position(self, *_):
        return Position(is_shut=True)


class AlwaysPatient(gatekeeper.Pacing):
    def _is_long(self, work, now):
        self._rounds, self._deadline = 0, math.inf
        return super()._is_long(work, now)


def test_a_gate_that_stays_shut_would_pause_everyone_for_the_whole_call(root, monkeypatch):
    monkeypatch.setattr(gatekeeper, "Pacing", AlwaysShut)
    with running(root) as world:
        add_agent(world, "slow", [60])
        apply(world, ROW)
        check_work(world)
        assert longest_pause(world) > 55


def test_a_gate_that_always_opens_for_long_work_would_never_finish(root, monkeypatch):
    monkeypatch.setattr(gatekeeper, "Pacing", AlwaysPatient)
    with running(root) as world:
        for number in range(3):
            add_agent(world, f"slow{number}", [45] * 99, after=15)
        assert "the drain timed out" in str(apply(world, ROW).events)


@pytest.mark.parametrize(("tasks", "pause"), [(VALUE, 0.01), (ADAPTER, 1)])
def test_a_change_without_a_restart_waits_for_no_tool_call_and_no_job(root, tasks, pause):
    with running(root) as world:
        slow, harness = add_agent(world, "slow", [60]), world.harness
        start_server(world)
        assert has_succeeded(apply(world, tasks)) and has_succeeded(world.run("rollback", to=None))
        assert world.harness is harness and not slow.answered and longest_pause(world) < pause


def test_agents_stay_held_over_a_reload_whose_run_dies_until_it_is_undone(root):
    change = CHANGES["a reload"]._replace(tasks=FAILING_ADAPTER, fails=True)
    moments, new = undisturbed(root, change)
    assert not survives(root, change, new, {moments.index("VERIFY"): ["caller"]}).steps_on_failed_rows


def test_a_job_that_never_ends_is_named_at_once_and_pauses_nobody(root):
    with running(root, RULES.format("abort")) as world:
        start_server(world)
        caller = apply(world, ROW)
        assert not has_succeeded(caller) and "waiting for the background job `npm run dev`" in str(caller.events)
        assert "list it under `ignore_jobs`" in str(caller.events) and longest_pause(world) < 0.01


def test_force_cuts_only_the_overdue_work(root):
    with running(root, RULES.format("force")) as world:
        start_server(world)
        add_agent(world, "slow", [15] * 9)
        assert "did not wait for the background job" in str(apply(world, ROW).events)
        assert nothing_is_cut(world)


def is_changed(world):
    return "Changed." in world.layout.patch.read_text()


@pytest.mark.parametrize("victim", [None, "keeper", "harness"])
def test_later_applies_the_change_when_the_job_has_ended(root, victim):
    with running(root, RULES.format("later")) as world:
        server = start_server(world)
        assert has_succeeded(apply(world, ROW)) and not is_changed(world)
        world.wait(60)
        assert not is_changed(world) and longest_pause(world) < 0.01
        assert "npm run dev" in world.run("status").result["later"]["waits_for"][0]
        world.crashes = {len(world.moments): [victim]}
        world.pass_moment("while it is kept")
        server.jobs.clear()
        world.until(lambda: postponed.read(world.layout) is None)
        assert is_changed(world) and not list(world.layout.state.glob("plays/*"))
        check_work(world)


def test_later_keeps_a_restart_too(root):
    with running(root, RULES.format("later")) as world:
        server, harness = start_server(world), world.harness
        assert "not applied yet" in world.run("restart", force=False, session=None, mission=None).result["warnings"][0]
        server.jobs.clear()
        world.until(lambda: postponed.read(world.layout) is None)
        assert world.harness not in (harness, None)
        check_work(world)


@pytest.mark.parametrize("times", [1, 2])
def test_later_keeps_a_rollback_too_and_asking_twice_goes_back_once(root, times):
    with running(root, RULES.format("later")) as world:
        assert has_succeeded(apply(world, VALUE)) and has_succeeded(apply(world, ROW))
        server = start_server(world)
        for _ in range(times):
            assert "not applied yet" in world.run("rollback_or_postpone", to=None).result["warnings"][-1]
        assert is_changed(world) and world.run("status").result["later"]["what"] == "a rollback"
        server.jobs.clear()
        world.until(lambda: postponed.read(world.layout) is None)
        assert not is_changed(world) and "large" in world.layout.patch.read_text()
        check_work(world)


def test_a_rollout_s_own_rollback_is_not_kept_for_later(root):
    with running(root, RULES.format("later")) as world:
        apply(world, ROW)
        start_server(world)
        assert "the drain timed out" in world.run("rollback", to=None).result.message
        assert postponed.read(world.layout) is None


@pytest.mark.parametrize("newer", ["apply", "rollback"])
def test_a_newer_apply_or_a_rollback_replaces_what_was_kept(root, newer):
    with running(root, RULES.format("later")) as world:
        server, policy = start_server(world), world.layout.policy.read_bytes()
        apply(world, ROW)
        caller = apply(world, VALUE) if newer == "apply" else world.run("rollback", to=None)
        assert "this replaces the playbook" in str([caller.events, caller.result])
        server.jobs.clear()
        world.wait(30)
        assert not is_changed(world) and world.layout.policy.read_bytes() == policy
        assert not list(world.layout.state.glob("plays/*"))


def test_a_kept_change_that_fails_its_fresh_check_is_undone_and_shown(root):
    with running(root, RULES.format("later")) as world:
        server = start_server(world)
        apply(world, "- dsh_row: {id: system-prompt, config: {fails: true}}\n")
        server.jobs.clear()
        world.until(lambda: postponed.read(world.layout).error)
        assert "boom" in world.run("status").result["later"]["error"] and "fails" not in world.layout.patch.read_text()
        check_work(world)
