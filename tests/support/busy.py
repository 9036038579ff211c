"""A busy harness: goals that loop, a long tool call, and a background job that never ends."""

import time
from contextlib import contextmanager
from itertools import pairwise

from support.live import CONTINUE
from support.model import bash, say


class Busy:
    def __init__(self, live, goals=5, has_long_work=True, answer=0.3):
        self.live, self.goals = live, [f"goal{number}" for number in range(goals)]
        for name in self.goals:
            live.goal(name, say(answer))
        if has_long_work:
            wait = "echo began >> marks; until test -e go; do sleep 0.1; done; echo ended >> marks"
            live.session("busy", bash(wait, timeoutMs=3_600_000))
            live.session("server", bash("echo serving >> marks; sleep 3600", run_in_background=True), say())
            live.until(lambda: {"began", "serving"} <= {*live.marks()} and live.model.finished("server"))
        self.pid = live.status()["pid"]

    def go_on(self):
        """Wait until every goal has asked the model again."""
        now = time.time()
        self.live.until(lambda: all(self.live.model.of(name)[-1].time > now for name in self.goals))

    def pauses(self, since):
        """For each goal, the seconds from the end of each answer to its next request."""
        return {
            name: [
                later.time - (earlier.ended or earlier.time)
                for earlier, later in pairwise(self.live.model.of(name))
                if later.time > since
            ]
            for name in self.goals
        }

    @contextmanager
    def undisturbed(self, longest_pause=1):
        began = time.time()
        yield
        self.go_on()
        assert self.live.status()["pid"] == self.pid and not self.live.model.cut
        assert "ended" not in self.live.marks()
        assert longest_pause is None or max(map(max, self.pauses(began).values())) < longest_pause

    def check(self):
        """The long call ends well, and nobody has been told of an interruption."""
        live = self.live
        live.go()
        live.until(lambda: live.model.finished("busy"))
        assert live.marks().count("began") == live.marks().count("ended") == 1
        assert not any(live.model.heard(name, CONTINUE) for name in (*self.goals, "busy", "server"))
