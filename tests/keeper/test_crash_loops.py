"""Which change the keeper blames for a crash loop, and what it does about it."""

import time

import pytest
from support import eventually

from dshplay.keeper import blame, supervisor
from dshplay.keeper.blame import PastChange
from dshplay.system import disk

EARLIER, LAST = PastChange(1, 0, 10), PastChange(2, 1000, 1010)


@pytest.mark.parametrize(
    ("changes", "crashes", "blamed"),
    [
        pytest.param([EARLIER, LAST], [1020, 1030, 1040], 2, id="three soon after"),
        pytest.param([EARLIER, LAST], [1200, 1400, 1600], 2, id="a slow loop"),
        pytest.param([LAST._replace(ended=5000)], [5010, 5020, 5030], 2, id="after a long play"),
        pytest.param([EARLIER, LAST], [990, 1020, 1030, 1040], 2, id="one crash before it"),
        pytest.param([PastChange(1, 900, 990), LAST], [800, 810, 820, 1020, 1030, 1040], 2, id="an old loop had ended"),
        pytest.param([EARLIER, LAST], [1020, 1030], None, id="two are no loop"),
        pytest.param([EARLIER, LAST], [990, 1020, 1030], None, id="only two after it"),
        pytest.param([EARLIER, LAST], [1020, 1500, 2000], None, id="far apart"),
        pytest.param([EARLIER, LAST], [2000, 2010, 2020], None, id="long after"),
        pytest.param([EARLIER, LAST], [970, 980, 1020, 1030, 1040], None, id="an attempt to end the loop"),
        pytest.param([EARLIER, LAST._replace(is_revocable=False)], [1020, 1030, 1040], None, id="never the one before"),
        pytest.param([], [1020, 1030, 1040], None, id="no history"),
    ],
)
def test_only_a_change_that_began_the_loop_is_blamed(changes, crashes, blamed):
    assert blame.change_to_blame(changes, crashes) == blamed


class Unit:
    """What systemd says of the harness's unit."""

    def __init__(self):
        self.restarts, self.state, self.asked = 0, "active", 0

    def show(self, *_):
        self.asked += 1
        return {"NRestarts": str(self.restarts), "ActiveState": self.state}

    def becomes(self, restarts, state="activating"):
        self.restarts, self.state, asked = restarts, state, self.asked
        eventually(lambda: self.asked > asked + 1, 10)


@pytest.fixture
def unit(monkeypatch):
    made = Unit()
    monkeypatch.setattr(supervisor.systemd, "show", made.show)
    monkeypatch.setattr(supervisor, "_OFTEN", 0)
    monkeypatch.setattr("dshplay.keeper.daemon._TICK", 0.02)
    return made


def under_systemd(benches, unit, *entries, **rules):
    bench = benches({"resume": rules}, manager="systemd", unit="harness.service")
    for number, entry in enumerate(entries, 1):
        record = {"time": time.time() - 1, "changes": [], "switched": True, "contacted": True} | entry
        disk.make_private_directory(bench.layout.state / "history" / str(number))
        disk.write_state(bench.layout.state / "history" / str(number) / "journal.json", record)
    unit.becomes(0)
    return bench


def test_a_change_is_undone_once_and_a_failure_to_do_so_is_shown_while_the_harness_is_down(benches, unit):
    bench = under_systemd(benches, unit, {}, {}, {"switched": False})
    bench.work = lambda *_: {"error": "others have since changed it"}
    unit.becomes(2)
    assert not bench.workers
    unit.becomes(3)
    assert eventually(lambda: bench.status()["undone"])["error"] == "others have since changed it"
    bench.stop()
    bench.start()
    unit.becomes(3)
    unit.becomes(5, "failed")
    assert bench.workers == [["undo", "2"]] and bench.status()["crash_loop"]
    bench.boot()
    assert not bench.status()["crash_loop"]


@pytest.mark.parametrize(
    ("entry", "rules"),
    [({"play": "rollback"}, {}), ({"contacted": False}, {}), ({"time": 1}, {}), ({}, {"on_crash_loop": "keep"})],
    ids=["a rollback", "no harness ran before it", "an old change", "switched off"],
)
def test_some_changes_are_left(benches, unit, entry, rules):
    bench = under_systemd(benches, unit, entry, **rules)
    unit.becomes(4, "failed")
    assert not bench.workers and bench.status()["crash_loop"]


def test_restarts_that_a_person_asks_of_systemd_are_no_crashes(benches, unit):
    bench = under_systemd(benches, unit, {})
    for boot in "abcd":
        bench.boot(boot_id=boot).leave()
        unit.becomes(0)
    assert not bench.workers
