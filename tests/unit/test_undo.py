"""Whatever a play does to files, and however it ends, every original is back in place or kept and named."""

import os
import sys

import pytest
from support import random_plays
from support.places import other_file_system, run_unprivileged

from dshplay.change.undo.timeline import Event, Timeline
from dshplay.errors import Problem

# More with UNDO_SEEDS=500. The others once found faults: in what is kept, with hard links, with a lock left by a kill.
SEEDS = [*range(int(os.environ.get("UNDO_SEEDS", 12))), 17, 31, 35, 43, 55, 58, 74, 80, 118, 135, 203]


@pytest.mark.parametrize("ending", random_plays.ENDINGS)
def test_nothing_is_lost_when_a_random_play(ending, tmp_path):
    random_plays.run_many(ending, SEEDS, tmp_path, tmp_path, may_chown=not os.geteuid())


@pytest.mark.parametrize("ending", random_plays.ENDINGS)
def test_nothing_is_lost_on_another_file_system_when_a_random_play(ending, tmp_path):
    with other_file_system(than=tmp_path) as elsewhere:
        random_plays.run_many(ending, SEEDS, tmp_path, elsewhere, may_chown=not os.geteuid())


def test_nothing_is_lost_without_root_s_rights(tmp_path):
    run_unprivileged([sys.executable, random_plays.__file__, tmp_path, *map(str, SEEDS)])


CHANGE, REMOVAL = Event(), Event(holds_originals=True)
BACK_TO_2, REDO = Event((3,), 2, True), Event((4,), 3, True)


@pytest.mark.parametrize(
    ("events", "to", "undo"),
    [
        ([CHANGE, CHANGE, REMOVAL], None, (3,)),
        ([CHANGE, CHANGE, REMOVAL], 0, (3, 2, 1)),
        ([CHANGE, CHANGE, REMOVAL, BACK_TO_2], None, (2,)),
        ([CHANGE, CHANGE, REMOVAL, BACK_TO_2], 3, (4,)),
        ([CHANGE, CHANGE, REMOVAL, BACK_TO_2], 2, ()),
        ([CHANGE, CHANGE, REMOVAL, BACK_TO_2, CHANGE], None, (5,)),
        ([CHANGE, CHANGE, REMOVAL, BACK_TO_2, CHANGE], 1, (5, 2)),
        ([CHANGE, CHANGE, REMOVAL, BACK_TO_2, CHANGE, Event((5,), 2)], None, (2,)),
        ([CHANGE, CHANGE, REMOVAL, BACK_TO_2, REDO], None, (5,)),
        ([CHANGE, CHANGE, REMOVAL, BACK_TO_2, REDO, CHANGE], 1, (6, 5, 2)),
        ([CHANGE, CHANGE, CHANGE, Event((3, 2), 1)], 2, (4, 3)),
    ],
)
def test_a_rollback_undoes_the_fewest_entries_that_reach_its_state(events, to, undo):
    assert Timeline(dict(enumerate(events, 1))).back_to(to).undo == undo


@pytest.mark.parametrize(
    ("events", "to", "said"),
    [
        ([], None, "no history"),
        ([CHANGE, Event((1,), 0)], None, "has been undone"),
        ([CHANGE, CHANGE], 2, "0 to 1, but not 2"),
        ([CHANGE, CHANGE, REMOVAL, Event((3, 2), 1)], 2, "passed over"),
    ],
)
def test_a_rollback_refuses_a_state_that_it_cannot_reach(events, to, said):
    with pytest.raises(Problem, match=said):
        Timeline(dict(enumerate(events, 1))).back_to(to)


def test_one_entry_can_be_undone_beneath_later_ones_but_only_once():
    assert Timeline({1: CHANGE, 2: CHANGE}).without(1) == ((1,), None)
    with pytest.raises(Problem, match="undone already, by 3"):
        Timeline({1: CHANGE, 2: CHANGE, 3: Event((1,))}).without(1)
