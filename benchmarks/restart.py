"""From drained to all work running again, beside a bare stop, boot and wake of one session; and the idle keeper."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from itertools import count, islice
from pathlib import Path

from support import CURRENT
from support.harness_api import Api
from support.live import Live
from support.site import Site
from timing import row

from dshplay import store
from dshplay.store import runtime

RUNS = 9
IDLE_SECONDS = 60


def new_live(work: Path, name: str) -> Live:
    (work / name).mkdir()
    live = Live(Site(work / name, {CURRENT: runtime.harness(CURRENT, print)}))
    live.site.env["DSHPLAY_STORE"] = str(store.root())
    live.env["DSH_TELEMETRY_DISABLED"] = "1"
    return live


def _floor(live: Live) -> Iterator[float]:
    process = live.start_by_hand()
    live.session("one")
    for number in count():
        live.until(lambda: not live.api.sessions()["one"]["running"])
        started = time.time()
        process.terminate()
        process.wait()
        env = live.site.env | live.env
        process = subprocess.Popen(
            process.args, env=env, cwd=live.site.user, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        live.api = Api(process.stdout.readline().split()[-1])
        live.prompt("one", f"wake{number}")
        yield live.until(lambda number=number: live.model.of(script=f"wake{number}"))[0].time - started


def _restart(live: Live, sessions: int) -> Iterator[float]:
    live.start()
    names = [f"goal{number}" for number in range(sessions)]
    for name in names:
        live.goal(name, {"seconds": 3})
    while True:
        live.site.run("restart")
        stamp = [
            line
            for line in (live.layout.state / "keeper.log").read_text().splitlines()
            if line.endswith("INFO drained")
        ][-1]
        drained = datetime.strptime(stamp[:23], "%Y-%m-%d %H:%M:%S,%f").timestamp()

        def first_request(name: str, drained: float = drained) -> float:
            return live.until(lambda: [each.time for each in live.model.of(name) if each.time > drained])[0]

        yield max(map(first_request, names)) - drained


def _idle_keeper(live: Live) -> None:
    pid = live.start().status()["keeper"]["pid"]

    def cpu_seconds() -> float:
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9

    before = cpu_seconds()
    time.sleep(IDLE_SECONDS)
    resident = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
    row("idle keeper", f"{(cpu_seconds() - before) / IDLE_SECONDS:.2%} of a core, {resident:.0f} MB resident", "", "")


def run(work: Path) -> None:
    with closing(new_live(work, "floor")) as bare, closing(new_live(work, "few")) as few:
        # In turns, so that a slow minute of the machine falls on both.
        floors, ours = zip(*islice(zip(_floor(bare), _restart(few, 5), strict=True), RUNS), strict=True)
    row("stop, boot and wake 1 session", "bare harness", statistics.median(floors), "")
    row("drained to running again, 5 sessions", "dshplay", statistics.median(ours), "")
    with closing(new_live(work, "many")) as many:
        row("drained to running again, 50 sessions", "dshplay", statistics.median(islice(_restart(many, 50), 3)), "")
    with closing(new_live(work, "idle")) as idle:
        _idle_keeper(idle)
