"""The agent-seconds that a change costs, beside a hand edit and a bare restart, from the model's own records."""

import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from statistics import median

from restart import new_live
from support.harness_api import Api
from support.live import Live
from support.model import bash
from timing import row

ANSWER = 1  # the seconds that the model takes
LONG_CALL = 60


def provider(name: str) -> str:
    gateway = f"{{api: openai-completions, baseURL: 'http://127.0.0.1:9', models: [{{id: {name}}}]}}"
    return f"{{id: llm-pi-ai, config: {{providers: {{gateway: {gateway}}}}}}}"


class Goals:
    def __init__(self, live: Live, count: int) -> None:
        self.live, self.names = live, [f"goal{number}" for number in range(count)]
        for name in self.names:
            live.goal(name, {"seconds": ANSWER})
        began = self._next_round()
        self._next_round()
        self.usual = median(gap for gaps in self._gaps(began) for gap in gaps)

    def _next_round(self) -> float:
        now = time.time()
        self.live.until(lambda: all(self.live.model.of(name)[-1].time > now for name in self.names), 300)
        return now

    def _gaps(self, since: float) -> list[list[float]]:
        """For each agent, the times from the end of an answer to its next request. A cut answer counts as a wait."""
        requests = (pairwise(self.live.model.of(name)) for name in self.names)
        return [[b.time - (a.ended or a.time) for a, b in each if b.time > since] for each in requests]

    def measure(self, case: str, engine: str, change: Callable[[], object]) -> None:
        began = time.time()
        change()
        self._next_round()
        # The longest wait of each, less the usual one, which is the harness's own work between two rounds.
        pauses = [max(0, max(gaps) - self.usual) for gaps in self._gaps(began)]
        title = f"{case}, {len(self.names)} agents"
        row(title, engine, f"{sum(pauses):.1f} agent-seconds paused, the longest {max(pauses):.2f}", "")


def _by_hand(live: Live, agents: int) -> None:
    process = live.start_by_hand()
    goals = Goals(live, agents)

    def edit() -> None:
        live.site.write(live.site.patch, f"- {provider('large')}\n")
        time.sleep(3)  # the harness's watcher takes two

    def restart() -> None:
        process.terminate()
        process.wait()
        env, pipes = live.site.env | live.env, {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        live.api = Api(subprocess.Popen(process.args, env=env, text=True, **pipes).stdout.readline().split()[-1])
        for name in goals.names:
            live.api.create(live.cwd, name)
            goal = live.api.call("goals/get", agentId=name)
            live.api.call("goals/resume", agentId=name, ref={key: goal[key] for key in ("id", "revision")})

    goals.measure("a new provider", "hand edit", edit)
    goals.measure("a restart", "bare stop, boot and wake", restart)


def _by_dshplay(live: Live, agents: int) -> None:
    goals = Goals(live.start(), agents)
    live.session("busy", bash(f"touch began; sleep {LONG_CALL}", timeoutMs=600_000))
    live.until(live.file("began").exists)
    goals.measure("a new provider", "dshplay", lambda: live.apply(f"- dsh_row: {provider('large')}"))
    goals.measure(f"a restart behind a {LONG_CALL} s call", "dshplay", lambda: live.run("restart"))


def run(work: Path) -> None:
    for agents in (5, 50):
        for part in (_by_hand, _by_dshplay):
            with closing(new_live(work, f"{part.__name__}{agents}")) as live:
                part(live, agents)
