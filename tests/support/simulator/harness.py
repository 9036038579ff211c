"""A simulated harness: it boots a home's files, reloads its patch files, and runs agents."""

from functools import cache

from dshplay.harness.composition import Layer, Tree
from dshplay.harness.layout import COMPANION_ROW
from dshplay.harness.syntax.document import parse
from dshplay.system import disk
from support.simulator.agents import Agent
from support.simulator.companion import REACH, Companion

BOOT = 1.0
WATCH = 0.5  # how often it looks at its patch files
BUNDLE = "simulated"
STOCK = [{"insert": [{"id": name, "name": name} for name in REACH]}]


@cache
def _composed(*contents):
    layers = [Layer("profile", "", None, parse("patch.yml", each or b"[]").value or []) for each in contents]
    return {row.id: row.values for row in Tree([Layer("bundle", BUNDLE, None, STOCK), *layers]).rows()}


def rows_on_disk(layout):
    return _composed(*map(disk.read_optional, (layout.patch, layout.home_patch)))


class Harness:
    """A row with `fails: true` in its config passes the trial, and fails live. So does each step that meets it."""

    def __init__(self, world, is_application=False):
        self.world, self.machine, self.is_application = world, world.machine, is_application
        self.process = self.companion = None
        self.agents = {}
        self.is_ready = self.is_ending = False
        self.rows, self.env = {}, None

    def load(self, name):
        return self.agents.setdefault(name, Agent(self.world.sessions[name]))

    def describe_rows(self):
        return [
            {"id": name, "name": row["name"], "config": row.get("config"), "state": self._state(row), "reason": "boom"}
            for name, row in self.rows.items()
        ]

    def _state(self, row):
        return "failed" if (row.get("config") or {}).get("fails") else "disabled" if row.get("disabled") else "active"

    @property
    def is_unwell(self):
        return any(self._state(row) == "failed" for row in self.rows.values())

    def run(self):
        self.process = self.machine.current
        self.process.at_exit.append(self._tear_down)
        self.process.on_sigterm = lambda: setattr(self, "is_ending", True)
        self.world.harnesses.append(self)
        self.env = disk.read_optional(self.world.layout.env)
        ready_at, watch_at = self.machine.now + BOOT, 0
        while not self.is_ending:
            now = self.machine.now
            self.is_ready = now >= ready_at
            if now >= watch_at:
                self.reload()
                watch_at = now + WATCH
            self._work(now)
            dues = [watch_at, self.companion and self.companion.next_due, *(each.due for each in self.agents.values())]
            if not self.is_ending:
                self.machine.wait(min(due for due in dues if due) - now)

    def reload(self):
        self.rows = rows_on_disk(self.world.layout)
        wants_companion = "--patch" in self.process.argv or COMPANION_ROW in self.rows
        if wants_companion and not self.companion:
            self.companion = Companion(self)
        elif self.companion and not wants_companion:
            self.companion.leave()
            self.companion = None

    def _work(self, now):
        if self.companion:
            self.companion.listen()
        for name, agent in self.agents.items():
            is_gate_open = not self.companion or self.companion.lets_pass(name)
            if agent.advance(now, is_gate_open) and self.is_unwell:
                self.world.steps_on_failed_rows += 1
                if self.companion:
                    self.companion.keep_failed_turn(name, agent)
                agent.fail()
        if self.companion:
            self.companion.report()

    def _tear_down(self):
        if self.companion:
            self.companion.write_journal()
        elif self.agents:
            self.world.has_unrecorded_work = True
        for agent in self.agents.values():
            agent.tear_down(is_crash=not self.is_ending)
