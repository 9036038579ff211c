"""Rounds of a random change, at a random moment of the agents' work, with up to four random crashes.

SIMULATOR_ROUNDS and SIMULATOR_SEED choose the run. A round follows from the seed and its number alone.
"""

import os
from functools import cache
from random import Random

import pytest
from support.simulator.changes import CHANGES, VICTIMS, survives, undisturbed

ROUNDS, SEED = int(os.environ.get("SIMULATOR_ROUNDS", 20)), os.environ.get("SIMULATOR_SEED", "1")
PER_TEST = 1000
LONGEST_DELAY = 5  # seconds: past the end of the busy session's tool call


@cache
def without_crashes(root, name):
    return undisturbed(root, CHANGES[name])


def play_round(root, number):
    random = Random(f"{SEED} round {number}")
    name = random.choice([*CHANGES])
    moments, new = without_crashes(root, name)
    crashes, moment = {}, random.randrange(len(moments))
    for _ in range(random.choice([1, 1, 2, 2, 3, 4])):
        crashes[moment] = random.sample(VICTIMS, random.choice([1, 1, 2]))
        moment += random.randint(1, 8)  # which may be a step of the undo that the last crash has led to
    delay = random.uniform(0, LONGEST_DELAY)
    try:
        survives(root, CHANGES[name], new, crashes, delay)
    except AssertionError as error:
        raise AssertionError(f"round {number}: {name}, after {delay:.2f} s\n{error}") from error


@pytest.mark.parametrize("first", range(1, ROUNDS + 1, PER_TEST))
def test_nothing_is_lost(root, first):
    for number in range(first, min(first + PER_TEST, ROUNDS + 1)):
        play_round(root, number)
