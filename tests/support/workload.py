"""One round of agents' work, judged from what the model was sent and what the harness says. Never from dshplay."""

import itertools
import threading
import time
from contextlib import suppress
from http.client import HTTPException

from support.model import bash, call, say

UNREACHABLE = (OSError, HTTPException, AssertionError)
_LONGEST_QUEUE = 12


class Workload:
    """A looping goal, tool calls with prompts queued behind them, a subagent, and a person who keeps typing."""

    def __init__(self, live, number, user):
        """`user` is the directory that holds the home."""
        self.live, self.tag, self.user = live, f"r{number}", user
        self.goal, self.busy, self.parent, self.child, self.chat = (
            f"{self.tag}{name}" for name in ("goal", "busy", "parent", "child", "chat")
        )
        live.goal(self.goal)
        live.session(self.busy, *self._calls("busy"))
        self.queued = [f"{self.tag}queued{each}" for each in range(2)]
        for name in self.queued:
            live.prompt(self.busy, name)
        live.session(
            self.parent,
            call("subagent", description="child", prompt=live.model.script(self.child, *self._calls("child"))),
        )
        live.session(self.chat)
        live.until(lambda: live.model.of(script=self.child) and live.model.finished(self.parent))
        self.accepted, self._ending = [self.chat], threading.Event()
        self._typist = threading.Thread(target=self._type, daemon=True)  # or a failed round would never exit
        self._typist.start()

    def _calls(self, who):
        step = f"echo {self.tag}-{who}-%d >> marks; test -e {self.tag}-go || sleep 1"
        return [*(bash(step % each) for each in range(8)), say()]

    def _type(self):
        for number in itertools.count():
            if self._ending.wait(0.6):
                return
            if len(self.accepted) - len(self.live.model.of(self.chat)) >= _LONGEST_QUEUE:
                continue  # or a loaded machine would never catch up
            with suppress(*UNREACHABLE):
                self.live.prompt(self.chat, f"{self.tag}typed{number}")
                self.accepted.append(f"{self.tag}typed{number}")

    def wind_down(self):
        self._ending.set()
        self._typist.join()
        self.live.file(f"{self.tag}-go").touch()
        self.since = time.time()

    def _prompts(self, session, expected):
        model = self.live.model
        seen = model.prompts(session)
        yield from (f"{name} is lost" for name in expected if name not in seen)
        yield from (f"{name} is repeated" for name in {*seen} if seen.count(name) > 1)
        # A prompt whose answer was lost with the harness may have been taken all the same.
        if [name for name in seen if name in expected] != expected and {*expected} <= {*seen}:
            yield f"{session} got its prompts out of order: {seen}"
        if not model.finished(expected[-1]):
            yield f"{expected[-1]} is not finished"

    def faults(self):
        model = self.live.model
        yield from self._prompts(self.busy, [self.busy, *self.queued])
        yield from self._prompts(self.chat, self.accepted)
        yield from self._prompts(model.of(script=self.child)[0].session, [self.child])
        yield from self._prompts(self.parent, [self.parent])
        if not model.finished(self.busy):
            yield f"{self.busy} was left in the middle of its turn"
        marks = [mark for mark in self.live.marks() if mark.startswith(f"{self.tag}-")]
        yield from (f"the tool call {mark} ran twice" for mark in {*marks} if marks.count(mark) > 1)
        if sum(each.time > self.since for each in model.of(self.goal)) < 3:
            yield f"{self.goal} is left stopped"
        elif self.live.api.call("goals/get", agentId=self.goal)["activation"] != "armed":
            yield f"{self.goal} is disarmed"


def pause_goal(live, session):
    def pause():
        goal = live.api.call("goals/get", agentId=session)
        return live.api.attempt("goals/pause", agentId=session, ref={key: goal[key] for key in ("id", "revision")})[
            "ok"
        ]

    live.until(pause)
