"""The search of `dshplay rescue`, over a made-up harness."""

import itertools
import random

import pytest

from dshplay.change.rescue.search import search

BUNDLES = [f"bundle{n}" for n in range(16)]
OTHERS = ["row0", "row1", *(f"log{n}" for n in range(500))]


def searched(faults, suspects=BUNDLES + OTHERS, likely=16):
    """`faults` maps each fault to the suspects that cause it together, or to a test of those that are on."""
    boots = []

    def boot(on):
        boots.append(on)
        return [name for name, cause in faults.items() if (cause(on) if callable(cause) else cause <= on)]

    found, unexplained = search(suspects, boot, likely)
    assert len(boots) == len(set(boots))
    return found, unexplained, len(boots)


def test_a_home_that_works_takes_one_boot():
    assert searched({}) == ([], [], 1)


@pytest.mark.parametrize("others", [[], OTHERS])
@pytest.mark.parametrize("bad", BUNDLES)
def test_one_bad_bundle_among_16_takes_at_most_7_boots(bad, others):
    found, unexplained, boots = searched({"crash": {bad}}, BUNDLES + others)
    assert (found, unexplained) == ([("crash", [bad])], []) and boots <= 7


def test_every_pair_that_fails_only_together_is_named_whole():
    for pair in itertools.combinations([*BUNDLES, "row1", "log77"], 2):
        assert searched({"clash": {*pair}})[:2] == ([("clash", [*pair])], [])


def test_one_log_among_500_takes_few_boots():
    found, _, boots = searched({"unreadable": {"log321"}})
    assert found == [("unreadable", ["log321"])] and boots <= 18


@pytest.mark.parametrize(
    ("faults", "culprits", "unexplained"),
    [
        ({"a": {"bundle3"}, "b": {"row0"}}, [["bundle3"], ["row0"]], []),
        ({"a": lambda on: bool(on & {"bundle3", "bundle9"})}, [["bundle3"], ["bundle9"]], []),
        ({"a": {"bundle1", "bundle7", "row0"}}, [["bundle1", "bundle7", "row0"]], []),
        ({"a": set()}, [], ["a"]),
        ({"a": set(), "b": {"bundle5"}}, [["bundle5"]], ["a"]),
        ({"b": {"bundle5"}, "a": set()}, [["bundle5"]], ["a"]),
        # The first crash hides the second.
        ({"a": {"bundle9"}, "b": lambda on: "row0" in on and "bundle9" not in on}, [["bundle9"], ["row0"]], []),
        # A row that needs its bundle fails in another way without it, which does not make it a culprit.
        ({"lacks": lambda on: "row0" in on and "bundle2" not in on, "a": {"row0", "row1"}}, [["row0", "row1"]], []),
    ],
)
def test_faults_are_told_apart(faults, culprits, unexplained):
    found, remaining, _ = searched(faults)
    assert ([each for _, each in found], remaining) == (culprits, unexplained)


def test_a_fault_of_a_home_without_suspects_is_unexplained():
    assert searched({"a": set()}, [], 0) == ([], ["a"], 1)


def test_what_is_switched_off_cures_every_fault_and_is_named_by_one():
    chance = random.Random(15)
    for _ in range(300):
        suspects = list(range(chance.randint(1, 12)))
        faults = {n: {*chance.sample(suspects, min(len(suspects), chance.randint(1, 3)))} for n in range(3)}
        found, unexplained, _ = searched(faults, suspects, chance.randint(0, len(suspects)))
        on = {*suspects} - {culprits[-1] for _, culprits in found}
        assert not unexplained and not any(cause <= on for cause in faults.values())
        assert all({*culprits} == faults[fault] for fault, culprits in found)
