"""The companion in a simulated harness. It speaks the real one's protocol, and keeps its journal in the same files."""

import json
import os

from dshplay.protocol import epochs
from dshplay.system import disk
from support.simulator.agents import message

SEAL_OUTLIVES_KEEPER = 5
REVIVE_AFTER = 3
RETRY = 0.25
LOADED_AFTER = 0.5  # into the boot
# What a reload of each stock row would reach.
REACH = {
    "system-prompt": {"provides": ["agentLoop"]},
    "llm": {"serves_models": True},
    "model": {"volatile": [["name"], ["fails"]]},
}


class Companion:
    def __init__(self, harness):
        self.harness, self.world, self.machine = harness, harness.world, harness.machine
        self.live, self.handoffs = (self.world.layout.state / "work" / name for name in ("live", "handoffs"))
        self.gate, self.gate_opens_at = "open", None
        self.socket, self.lonely_since = None, self.machine.now
        self.parking, self.holds_steps = (), False
        self.hold_ends_at = None
        self.told = None
        self.records = {}
        self.has_adopted = False
        for directory in (self.live, self.handoffs):
            directory.mkdir(parents=True, exist_ok=True)

    @property
    def next_due(self):
        return None if self.socket else self.machine.now + RETRY

    def leave(self):
        if self.socket:
            self.socket.close()

    # The line to the keeper

    def listen(self):
        now = self.machine.now
        while self.socket and b"\n" in self.socket.received:
            asked = json.loads(self.socket.readline())
            if "call" in asked:
                self._answer(asked)
        if self.socket and self.socket.other.is_closed:
            self.socket, self.lonely_since = None, now
            self.parking, self.hold_ends_at = (), now + SEAL_OUTLIVES_KEEPER
            self.gate_opens_at = now + (SEAL_OUTLIVES_KEEPER if self.gate == "sealed" else 0)
        if self.gate_opens_at is not None and now >= self.gate_opens_at:
            self.gate, self.gate_opens_at = "open", None
        if self.hold_ends_at is not None and now >= self.hold_ends_at:
            self.holds_steps, self.hold_ends_at = False, None
        if not self.socket and now >= self.harness.process.started + LOADED_AFTER:
            self._connect()

    def _connect(self):
        self.socket = self.world.connect()
        if self.socket:
            self.told = None
            pid = self.harness.process.pid
            self._send(call="hello", args={"protocol": self.world.protocol, "pid": pid, "boot_id": f"boot-{pid}"})
        elif self.machine.now - self.lonely_since > REVIVE_AFTER:
            self.lonely_since = self.machine.now
            if revive := disk.read_state(self.world.layout.service).get("revive"):
                self.world.start(revive)

    def _send(self, **sent):
        if self.socket:
            self.socket.write(json.dumps(sent).encode() + b"\n")

    def _answer(self, asked):
        try:
            answer = {"result": getattr(self, f"on_{asked['call']}")(**asked["args"])}
        except LookupError as error:
            answer = {"error": str(error)}
        self._send(id=asked["id"], **answer)

    def report(self):
        self._keep_journal()
        if (state := self._state()) != self.told:
            self.told = state
            self._send(call="state", args=state)

    def _state(self):
        reports = [
            {
                "session": name,
                "parent": None,
                "running": bool(agent.doing),
                "parked": agent.doing == "gate",
                "streaming": agent.doing == "stream",
                "compacting": False,
                "tools": ["bash"] if agent.doing == "tool" else [],
                "asking": False,
                "queued": len(agent.session.inbox),
                "stopped": agent.is_stopped,
                "goal": "goal" if agent.is_armed else None,
                "jobs": [{"kind": "bash", "label": each} for each in agent.session.jobs],
                "unsaved": False,
            }
            for name, agent in self._at_work()
        ]
        return {"ready": self.harness.is_ready, "sessions": reports}

    # The journal of work

    def _at_work(self):
        agents = self.harness.agents.items()
        return [
            (name, agent)
            for name, agent in agents
            if agent.doing or agent.is_armed or agent.session.inbox or agent.session.jobs
        ]

    def _file(self, name):
        return self.live / f"{name}-{self.harness.process.pid}.json"

    def _keep_journal(self):
        if self.harness.is_ready and not self.has_adopted:
            self.has_adopted = True
            for path in list(self.live.iterdir()):
                path.rename(self.handoffs / path.name)
        records = {name: self._record(name, agent) for name, agent in self._at_work()}
        for name in self.records.keys() - records.keys():
            self._file(name).unlink(missing_ok=True)
        self.records = records

    def write_journal(self):
        """Leave the records as the real one has them at every moment. Nobody reads them until the process ends."""
        for name, record in self.records.items():
            self._file(name).write_text(json.dumps({"format": 1, **record}))
            os.utime(self._file(name), (self.world.time(),) * 2)

    def keep_failed_turn(self, name, agent):
        epoch, failed = epochs.read(self.world.layout).current, self.live.with_name("failed")
        record = self._record(name, agent) | {"queue": [], "drained": True, "failed_in": [epoch, epoch]}
        failed.mkdir(exist_ok=True)
        (failed / f"{name}-{record['turn']}.json").write_text(
            json.dumps({"format": 1, "down": self.world.time(), **record})
        )

    def _record(self, name, agent):
        session = agent.session
        return {
            "session": name,
            "parent": None,
            "cwd": "/",
            "awaited": False,
            "active": bool(agent.doing),
            "turn": len(session.turns) if agent.doing else None,
            "stopped": agent.is_stopped,
            "queue": [{"target": "next-turn", "message": each} for each in session.inbox],
            "goal": "goal" if agent.is_armed else None,
            "jobs": [],
            "approvals": [],
            "strikes": agent.strikes,
            "drained": self.gate == "sealed",
        }

    # What the keeper asks

    def on_configure(self, **_):
        pass

    def on_reach(self, rows):
        return {row: {"active": True, **REACH.get(row, {})} for row in rows if row in self.harness.rows}

    def on_reloadRows(self, rows):
        self.harness.reload()
        return {}

    def on_hold(self, scope):
        self.holds_steps, self.hold_ends_at = scope["steps"], None
        held = [name for name, agent in self._at_work() if agent.doing == "gate" and self.holds_steps]
        return self._state() | {"calls": [], "held": held}

    def on_pause(self):
        return 0

    def lets_pass(self, name):
        return self.gate == "open" and name not in self.parking and not self.holds_steps

    def on_gate(self, position, parking=()):
        self.gate, self.gate_opens_at, self.parking = position, None, parking
        self._keep_journal()
        return self._state()

    def on_rows(self):
        return self.harness.describe_rows()

    def on_health(self, **_):
        return {"rows": self.on_rows(), "packaged": False}

    def on_canRestart(self):
        return self.harness.is_application

    def on_requestRestart(self):
        self.harness.is_ending = True

    def on_exists(self, session):
        return session in self.world.sessions

    def on_inspect(self, session, parent, ids=()):
        if session not in self.world.sessions:
            return {"gone": True}
        agent = self.harness.load(session)
        stored, now = agent.session, self.world.time()
        goal = {"id": "goal", "revision": 1, "phase": "active", "inherited": False, "changedAt": 0}
        goal |= {"activation": "armed" if agent.is_armed else "disarmed", "roundsStarted": 0, "maxGoalRounds": 9}
        return {
            "running": bool(agent.doing),
            "cwd": "/",
            "logged": [identity for identity, _ in stored.heard if identity in ids],
            "turns": stored.turns[-100:],
            "lastActive": now,
            "goal": goal if stored.has_goal else None,
        }

    def on_deliver(self, session, note, queue, withdraw, wake, rearm, strikes, consume, **_):
        agent = self.harness.agents[session]
        stored = agent.session
        stored.inbox = [each for each in stored.inbox if each["id"] not in withdraw]
        given = [message(note["id"], note["text"])] if note else []
        given += [item["message"] for item in queue]
        heard = {identity for identity, _ in stored.heard}
        stored.inbox = list({each["id"]: each for each in (*given, *stored.inbox) if each["id"] not in heard}.values())
        agent.strikes = strikes
        agent.is_armed |= bool(rearm)
        agent.is_stopped |= bool(queue) and not (wake or agent.doing)
        if wake or rearm:
            agent.wake()
        self._keep_journal()
        for name in consume:
            for path in (self.handoffs / name, disk.spare(self.handoffs / name)):
                path.unlink(missing_ok=True)
