"""The real keeper/resume/ against a companion that answers from a table."""

import asyncio
import json
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from dshplay.errors import Problem
from dshplay.keeper.events import Events
from dshplay.keeper.resume.decisions import decide
from dshplay.keeper.resume.handoff import Handoff, Queued, merged
from dshplay.keeper.resume.outcome import Fate
from dshplay.keeper.resume.resumer import Resumer
from dshplay.keeper.resume.session_facts import Goal, SessionFacts, Turn
from dshplay.keeper.settings import Settings
from dshplay.protocol import epochs
from dshplay.protocol.resume_rules import ResumeRules

DAY = 86400
INTERRUPTED = {"running": False, "logged": [], "lastActive": 0, "goal": None}
INTERRUPTED["turns"] = [{"turn": 1, "end": "interrupted", "byPerson": False}]


def prompt(name):
    return Queued("next-turn", {"id": name, "source": {"kind": "user"}})


class Home:
    """Stands in for the link, and remembers what was delivered."""

    boot_id, is_online = "boot", True

    def __init__(self, path):
        self.settings, self.delivered, self.gone, self.refusal = Settings(path), [], set(), None
        self.work = self.settings.layout.state / "work"
        self.resumer = Resumer(self.settings, self, Events(), lambda: True)

    def store(self, folder, name, **record):
        """In the form of dshplay 0.2.1: every key, and no checksum."""
        blank = {"format": 1, "parent": None, "cwd": None, "awaited": False, "active": True, "turn": 1, "goal": None}
        blank |= {"stopped": False, "jobs": [], "approvals": [], "strikes": 0, "drained": True}
        record["queue"] = [prompt(each)._asdict() for each in record.get("queue", ())]
        (self.work / folder).mkdir(parents=True, exist_ok=True)
        (self.work / folder / f"{name}.json").write_text(json.dumps(blank | record))

    async def ask(self, call, **args):
        if self.refusal:
            raise Problem(self.refusal)
        if call == "inspect":
            return {"gone": True} if args["session"] in self.gone else INTERRUPTED
        self.delivered.append(SimpleNamespace(**json.loads(json.dumps(args))))
        for name in args["consume"]:
            (self.work / "handoffs" / name).unlink()
        return None

    def run(self):
        asyncio.run(self.resumer.run())

    def by_hand(self, session=None, mission=None):
        return asyncio.run(self.resumer.by_hand(session, mission))

    def prompts(self):
        return sorted(item["message"]["id"] for each in self.delivered for item in each.queue)

    def notes(self):
        return "\n".join(each.note["text"] for each in self.delivered if each.note)


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


@pytest.mark.parametrize("days", [31, 4000])
def test_held_work_is_kept_however_old_it_is(home, days):
    for name in "abc":
        home.store("handoffs", name, session=name, queue=[name], down=time.time() - days * DAY)
    home.run()
    assert sorted(home.resumer.held_reasons()) == ["a", "b", "c"] and not home.prompts()
    home.by_hand()
    assert home.prompts() == ["a", "b", "c"] and not home.resumer.held_reasons()


def test_work_that_the_last_release_held_is_delivered_with_what_is_held_now(home):
    old = {"mission": None, "truncated": False, "not_on": "", "not_before": 0, "why": "it was old"}
    home.store("held", "held-0123", session="a", queue=["before"], down=1000, jobs=["make"], **old)
    home.store("handoffs", "new", session="a", queue=["after"], down=2000, jobs=["pytest"])
    home.run()
    assert home.by_hand()["a"]["outcome"] == "resumed"
    assert [item["message"]["id"] for item in home.delivered[-1].queue] == ["before", "after"]
    assert "`make`" in home.notes() and "`pytest`" in home.notes()


def test_releasing_held_work_does_not_replace_work_that_was_released_before(home):
    home.store("held", "held-0123", session="a", queue=["first"], down=1000, why="old")
    with pytest.raises(ZeroDivisionError), pytest.MonkeyPatch.context() as patch:
        patch.setattr(home, "ask", lambda *_, **__: 1 / 0)  # as if the keeper had died there
        home.by_hand()
    home.store("held", "held-0123", session="a", queue=["second"], down=2000, why="old")
    home.by_hand()
    assert home.prompts() == ["first", "second"]


def test_held_work_outlasts_the_archiving_of_its_session(home):
    home.store("held", "held-0123", session="a", queue=["typed"], down=1000, why="old")
    home.gone.add("a")
    assert "dshplay resume --session a" in home.by_hand()["a"]["why"]
    assert home.by_hand() == {} and not home.resumer.held_reasons()
    home.gone.clear()
    home.by_hand("a")
    assert home.prompts() == ["typed"]


def test_held_work_outlasts_a_failed_delivery(home):
    home.store("held", "held-0123", session="a", queue=["typed"], down=1000, why="old")
    home.refusal = "not now"
    assert home.by_hand()["a"]["outcome"] == "failed" and "not now" in home.resumer.held_reasons()["a"]
    home.refusal = None
    home.by_hand()
    assert home.prompts() == ["typed"]


def test_a_stopped_subagent_s_queue_is_held_and_not_dropped(home):
    home.store("handoffs", "child", session="child", parent="root", stopped=True, queue=["typed"])
    home.run()
    assert not home.delivered and "child" in home.resumer.held_reasons()
    home.by_hand()
    assert home.prompts() == ["typed"]


def test_each_mission_arrives_once_and_only_after_the_restart(home):
    for mission in ("test it", "ship it", "test it"):
        home.resumer.keep_mission("a", mission, not_on="boot")
    home.run()
    assert not home.delivered
    home.boot_id = "next"
    home.run()
    assert [home.notes().count(each) for each in ("test it", "ship it")] == [1, 1] and not home.resumer.pending()


def test_a_restart_that_fails_cancels_only_its_own_missions(home):
    home.resumer.keep_mission("a", "from before")
    home.resumer.keep_mission("a", "from now", not_on="boot")
    home.resumer.cancel_missions("boot", "it does not boot")
    home.run()
    assert "from before" in home.notes() and "it does not boot" in home.notes() and "from now" not in home.notes()


@pytest.mark.parametrize("content", ["[", '{"format": 1}', '{"format": 1, "session": "a", "queue": [{"target": 1}]}'])
def test_a_damaged_record_is_set_aside_and_the_others_are_delivered(home, content):
    home.store("handoffs", "good", session="b", queue=["b"])
    (home.work / "handoffs" / "bad.json").write_text(content)
    home.run()
    assert home.prompts() == ["b"] and (home.work / "handoffs" / "bad.damaged").read_text() == content


def test_only_turns_that_ran_on_an_undone_change_are_resumed_and_old_failures_are_forgotten(home):
    failures = {"before": [0, 0], "into": [0, 1], "during": [1, 1], "out_of": [1, 2], "after": [2, 2]}
    for name, failed_in in failures.items():
        home.store("failed", name, session=name, queue=[name], failed_in=failed_in)
    home.store("failed", "old", session="old", failed_in=[0, 0], down=time.time() - 2 * DAY)
    epochs.begin_next(home.settings.layout)
    home.run()
    assert not home.delivered
    epochs.begin_next(home.settings.layout, undone_since=1)
    home.run()
    assert home.prompts() == ["during", "into", "out_of"]
    assert sorted(path.stem for path in (home.work / "failed").iterdir()) == ["after", "before"]


def test_a_later_record_that_does_not_say_leaves_a_stop_standing():
    stopped = Handoff("a", stopped=True)
    assert merged([stopped, Handoff("a", mission="go")]).stopped
    assert not merged([stopped, Handoff("a", stopped=False)]).stopped


CUT = Handoff("a", down=1000, active=True, turn=1, queue=(prompt("typed"),), goal="g")
FACTS = SessionFacts(turns=(Turn(1, "interrupted"),), goal=Goal("g", 1, "active"))


@pytest.mark.parametrize(
    ("work", "facts", "rules", "expected"),
    [
        # expected: its fate, whether it gets a note, how many prompts go back, whether its goal is armed
        ({}, {}, {}, (Fate.RESUMED, True, 1, True)),
        ({}, {"logged": {"typed"}}, {}, (Fate.RESUMED, True, 0, True)),
        ({}, {"turns": (Turn(1, "completed"),)}, {}, (Fate.RESUMED, False, 1, True)),
        ({}, {"turns": (Turn(2, "aborted", True),)}, {}, (Fate.LEFT, False, 1, False)),
        ({}, {"turns": (Turn(1, "error"),)}, {}, (Fate.RESUMED, False, 1, True)),
        ({"failed_in": (1, 1)}, {"turns": (Turn(1, "error"),)}, {}, (Fate.RESUMED, True, 1, True)),
        ({"failed_in": (1, 1)}, {"turns": (Turn(2, "completed"),)}, {}, (Fate.RESUMED, False, 1, True)),
        ({"failed_in": (1, 1)}, {"turns": (Turn(2, "aborted", True),)}, {}, (Fate.LEFT, False, 1, False)),
        ({"stopped": True}, {}, {}, (Fate.LEFT, False, 1, False)),
        ({"stopped": True, "mission": "go"}, {}, {}, (Fate.RESUMED, True, 1, False)),
        ({}, {"goal": Goal("g", 1, "paused", changed_at=1000.2)}, {}, (Fate.RESUMED, True, 1, True)),
        ({}, {"goal": Goal("g", 1, "paused", changed_at=990)}, {}, (Fate.RESUMED, True, 1, False)),
        ({}, {"goal": Goal("other", 1, "active")}, {}, (Fate.RESUMED, True, 1, False)),
        ({"strikes": 3}, {}, {}, (Fate.RESUMED, True, 1, True)),
        ({"strikes": 3, "drained": False}, {}, {}, (Fate.HELD, False, 0, False)),
        ({}, {}, {"max_age": 5}, (Fate.HELD, False, 0, True)),
        ({}, {}, {"goal_max_age": 5}, (Fate.HELD, True, 1, False)),
        ({}, {}, {"exclude": ["a*"]}, (Fate.LEFT, False, 1, False)),
        ({}, {}, {"sessions": "none", "goals": "none"}, (Fate.LEFT, False, 1, False)),
        ({"parent": "root"}, {}, {"sessions": "none"}, (Fate.HELD, False, 0, False)),
    ],
)
def test_what_is_decided(work, facts, rules, expected):
    decision = decide(replace(CUT, **work), replace(FACTS, **facts), ResumeRules(**rules), now=1010)
    assert (decision.outcome.fate, bool(decision.note), len(decision.queue), bool(decision.rearm)) == expected


@pytest.mark.parametrize(
    "lost", [{"approvals": ("bash",)}, {"jobs": ("make\nall",)}, {"jobs": ("a",), "active": False}]
)
def test_a_note_that_is_cut_off_before_the_model_has_it_is_said_again(lost):
    first = decide(replace(CUT, **lost), FACTS, ResumeRules(), now=1010).note
    source = {"kind": "user", "rpcId": "dshplay-continue-1"}
    unread = Queued("next-turn", {"id": "note", "source": source, "content": [{"type": "text", "text": first}]})
    again = replace(CUT, queue=(unread,), active=lost.get("active", True))
    second = decide(again, FACTS, ResumeRules(), now=1010)
    assert (second.note, second.withdraw, second.queue, second.wake) == (first, ("note",), (), True)
    once_read = decide(again, replace(FACTS, logged={"note"}), ResumeRules(), now=1010)
    assert once_read.note in (None, ResumeRules().message)
