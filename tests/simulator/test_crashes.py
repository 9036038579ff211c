"""The caller, the keeper and the harness crash at every step of every kind of change."""

import itertools
import os
from random import Random

import pytest
from support.simulator.changes import CHANGES, VICTIMS, survives, undisturbed

SINGLY_AND_IN_PAIRS = [*itertools.combinations(VICTIMS, 1), *itertools.combinations(VICTIMS, 2)]


@pytest.mark.parametrize("name", CHANGES)
def test_at_each_step_singly_and_in_pairs(root, name):
    moments, new = undisturbed(root, CHANGES[name])
    for number, moment in enumerate(moments):
        for victims in [("caller",)] if moment.startswith("replacing") else SINGLY_AND_IN_PAIRS:
            survives(root, CHANGES[name], new, {number: victims})


def one_after_the_other(root, name, share):
    """A second crash at a later step, which may be one of the undo that the first has led to. `share` of each are tried."""
    change, random = CHANGES[name], Random(name)
    moments, new = undisturbed(root, change)
    for first, victim in itertools.product(range(len(moments)), VICTIMS):
        if moments[first].isupper() and random.random() < share:
            later = survives(root, change, new, {first: [victim]}).moments
            for second, other in itertools.product(range(first + 1, len(later)), VICTIMS):
                if later[second].isupper() and random.random() < share:
                    survives(root, change, new, {first: [victim], second: [other]})


@pytest.mark.slow
@pytest.mark.parametrize("name", CHANGES)
def test_one_after_the_other(root, name):
    one_after_the_other(root, name, share=float(os.environ.get("CRASH_SHARE", 0.3)))


def test_the_application_is_opened_on_the_changed_files_during_their_undo(root):
    change = CHANGES["a restart of the application"]
    moments, new = undisturbed(root, change)
    crashes = {moments.index("START") - 1: ["caller"]}
    undo_begins = survives(root, change, new, crashes).moments.index("DRAIN_FOR_UNDO")
    survives(root, change, new, crashes | {undo_begins: ["harness"]})
