"""After many changes, restarts and crashes, the keeper and its files are as large as they were halfway."""

import gc
import os
from collections import Counter
from types import FunctionType, ModuleType, SimpleNamespace

import pytest
from support.growth import growth, stored_under
from support.simulator.changes import FAILING_ROW, SERVICE, Change, at_work
from support.simulator.home import apply, has_succeeded
from support.simulator.machine import Machine, Process
from support.simulator.world import World

# With fewer, the list of crashes would not be full halfway.
ROUNDS = max(200, int(os.environ.get("ENDURANCE_ROUNDS", 0)))
POLICIES = "- dsh_alerts: {command: [cat]}\n- dsh_power_policy: {commands: {sleep: [/bin/sh]}}\n"
OUTSIDE = (type, ModuleType, FunctionType, World, Machine, Process, SimpleNamespace)  # the last is its server


def objects_held_by(keeper):
    """Count what can be reached from it, without going on into the simulation."""
    gc.collect()
    seen, waiting = {id(keeper): keeper}, [keeper]
    while waiting:
        for each in gc.get_referents(waiting.pop()):
            if id(each) not in seen and not isinstance(each, OUTSIDE):
                seen[id(each)] = each
                waiting.append(each)
    return Counter(f"objects of {type(each).__name__}" for each in seen.values())


def one_round(world, number):
    row = f"- dsh_row: {{id: system-prompt, config: {{personaPrefix: Round {number:04}.}}}}\n"
    assert has_succeeded(apply(world, f"{row}- dsh_env: {{name: LEVEL, value: n{number:04}}}\n"))
    if number % 4 == 0:
        assert not has_succeeded(apply(world, FAILING_ROW))
    elif number % 4 == 1:
        assert has_succeeded(world.run("rollback", to=None))
    elif number % 4 == 2:
        world.machine.kill(world.harness.process)
        world.run("power", verb="now", action="sleep", grace=0)
    else:
        assert has_succeeded(world.run("restart", force=False, session="goal", mission=f"round {number}"))
    world.wait(5)


def slack(name, figure):
    return {"files": 0, "bytes": figure // 20 + 64, "objects": 15}[name.split()[0]]


@pytest.mark.slow
def test_nothing_grows(root):
    with at_work(root, Change((SERVICE + POLICIES,))) as world:
        process, measured = world.keeper, []
        keeper = world._server.accept.__self__
        for number in range(ROUNDS):
            one_round(world, number)
            if number + 1 in (ROUNDS // 8 * 4, ROUNDS // 4 * 4):
                measured.append(stored_under(world.layout.state, world.layout.profile, root / "store"))
                measured[-1].update(objects_held_by(keeper))
        assert world.keeper is process and not world.exceptions
    grown = growth(*measured, slack)
    assert not grown, str(grown)
