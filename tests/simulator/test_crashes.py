"""The caller, the keeper and the harness crash at every step of every kind of change."""

import itertools

import pytest
from support.simulator.changes import CHANGES, at_work, check_home, check_work, files_of, make, settle
from support.simulator.home import has_succeeded

VICTIMS = ("caller", "keeper", "harness")
SINGLY_AND_IN_PAIRS = [*itertools.combinations(VICTIMS, 1), *itertools.combinations(VICTIMS, 2)]


def undisturbed(root, change):
    """Make the change with no crash, and return its moments and the files that it leaves."""
    with at_work(root, change) as world:
        old = files_of(world)
        caller = make(world, change)
        assert has_succeeded(caller) != change.fails, str(caller.events[-1:]) + str(caller.result)
        moments, new = list(world.moments), files_of(world)
        check_home(world, change, caller, old, new)
        check_work(world)
        is_held = "DRAIN" in moments
        assert not (is_held and world.steps_on_failed_rows), "agents have worked on rows that had not been checked"
        assert (new == old) == (change.fails or change.command == "restart")
    return moments, new


def survives(root, change, new, crashes):
    with at_work(root, change) as world:
        old, world.crashes = files_of(world), crashes
        caller = make(world, change)
        settle(world)
        world.crashes = {}
        check_home(world, change, caller, old, new)
        check_work(world)
    return world


@pytest.mark.parametrize("name", CHANGES)
def test_at_each_step_singly_and_in_pairs(root, name):
    moments, new = undisturbed(root, CHANGES[name])
    for number, moment in enumerate(moments):
        for victims in [("caller",)] if moment.startswith("replacing") else SINGLY_AND_IN_PAIRS:
            survives(root, CHANGES[name], new, {number: victims})
