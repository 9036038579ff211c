import sys
from datetime import datetime
from random import Random
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from dshplay.errors import Problem
from dshplay.keeper.memory import Memory
from dshplay.keeper.power import scheduler
from dshplay.keeper.power.backends import linux
from dshplay.keeper.power.countdown import Arm, Sight, step
from dshplay.language.arguments import build
from dshplay.protocol.power_policy import Schedule


@pytest.mark.skipif(sys.platform == "win32", reason="there is no logind")
def test_the_suite_cannot_reach_logind():
    with pytest.raises(Problem, match="the tests may not reach the power calls"):
        linux.check_permission("shutdown")


def test_random_events_and_clock_jumps_never_fire_early_late_or_twice():
    verdicts = set()
    for seed in range(3000):
        random, epoch, now = Random(seed), ("boot", 0.0), 0.0
        first = arm = Arm(
            "sleep",
            random.choice([0, 5, 45]),
            epoch,
            None,
            random.random() < 0.3,
            random.choice([None, None, 60]),
            random.random() < 0.5,
        )
        seen, quiet_since = first.seen_work, None
        while arm:
            now += random.choice([0, 0.1, 1, 10, 10_000 * (random.random() < 0.05)])
            epoch = random.choices([epoch, ("next", 0.0), (epoch[0], epoch[1] + 60)], [200, 1, 1])[0]
            working = random.random() < 0.2
            busy = working or random.random() < 0.1
            seen |= working
            quiet_since = None if busy or not seen else now if quiet_since is None else quiet_since
            arm, verdict = step(arm, Sight(busy, working, epoch), now)
            is_due = quiet_since is not None and now >= quiet_since + max(first.grace, 0.5)
            overdue = first.deadline is not None and now >= first.deadline
            expected = "void" if epoch != first.epoch else "act" if is_due else None
            assert verdict == (expected or (("skip" if first.skips else "force") if overdue else None))
            assert (arm is None) == (verdict is not None)
            verdicts.add(verdict)
    assert verdicts == {None, "act", "force", "skip", "void"}


def schedule(cron, **more):
    return build(Schedule, {"action": "reboot", "cron": cron, "timezone": "Europe/Berlin", **more})


def occurrences(made, start, count):
    moment, found = datetime.fromisoformat(start).timestamp(), []
    for _ in range(count):
        moment = made.next_due("host", moment)
        found.append(datetime.fromtimestamp(moment, ZoneInfo("Europe/Berlin")).strftime("%d %H:%M%z"))
    return found


def test_daylight_saving():
    assert occurrences(schedule("30 2 * * *"), "2027-03-27T00:00+01:00", 3) == [
        "27 02:30+0100",
        "28 03:00+0200",
        "29 02:30+0200",
    ]
    assert occurrences(schedule("30 2 * * *"), "2027-10-30T00:00+02:00", 3) == [
        "30 02:30+0200",
        "31 02:30+0200",
        "01 02:30+0100",
    ]
    assert occurrences(schedule("30 2 * * *"), "2027-10-31T02:10+01:00", 1) == ["01 02:30+0100"]
    assert occurrences(schedule("0 4 * * sun"), "2027-03-20T00:00+01:00", 2) == ["21 04:00+0100", "28 04:00+0200"]


def test_jitter_is_fixed_for_a_host_and_spreads_a_fleet():
    made = schedule("0 4 * * *", jitter="30m")
    delays = [made.delay(f"host{number}") for number in range(100)]
    assert 0 <= min(delays) < 200 and 1600 < max(delays) <= 1800
    start = datetime.fromisoformat("2027-01-05T04:00+01:00").timestamp()
    assert made.next_due("host7", start) == start + delays[7]


def test_a_missed_time_never_fires_late_and_a_clock_set_back_repeats_nothing(monkeypatch, tmp_path):
    clock = [datetime.fromisoformat("2027-01-05T03:00+01:00").timestamp()]
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(time=lambda: clock[0]))
    table = scheduler.Scheduler(Memory(tmp_path / "keeper.json"))
    table.load([schedule("0 4 * * *")])

    def after(seconds):
        clock[0] += seconds
        return table.take_due() is not None

    assert [after(3599), after(2), after(1)] == [False, True, False]
    clock[0] -= 600
    table.load([schedule("0 4 * * *")])
    assert [after(600), after(86400 + 300), after(86400 - 300)] == [False, False, True]


@pytest.mark.parametrize(
    "wrong", [{"cron": "* * *"}, {"cron": "0 0 31 2 *"}, {"cron": "* * * * * *"}, {"timezone": "Mars/Olympus"}]
)
def test_a_wrong_schedule_is_refused(wrong):
    with pytest.raises(Problem, match=r"cron line|time zone"):
        schedule(**{"cron": "0 4 * * *", **wrong})
