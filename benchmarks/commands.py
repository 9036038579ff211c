"""Every command, on this machine and over ssh, at a usual size and at ten times that."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from restart import new_live
from support.live import Live
from support.sshd import Sshd
from timing import row

# Rows, bundles, stored sessions, live sessions.
USUAL = (200, 5, 50, 5)


def _tasks(live: Live, rows: int, bundles: int, level: int) -> str:
    """Half of the rows change a bundle's, and half are inserted. Each is a task of its own."""
    tasks, each = [], rows // 2 // bundles
    for bundle in (f"bundle{number}" for number in range(bundles)):
        config = {"url": "https://tools.example", "limits": {"level": 0, "retries": 3}}
        brought = [{"id": f"{bundle}-{number}", "name": bundle, "config": config} for number in range(each)]
        live.site.bundle(bundle, patch=json.dumps([{"insert": brought}], indent=1))
        tasks.append(f"- dsh_bundle: {{name: {bundle}, source: {bundle}}}")
        for number in range(each):
            tasks.append(f"- dsh_row: {{id: {bundle}-{number}, config: {{limits: {{level: {level}}}}}}}")
            tasks.append(f"- dsh_row: {{id: own-{bundle}-{number}, plugin: {bundle}, config: {{level: {level}}}}}")
    return "\n".join(tasks) + "\n"


def _bare_boot(live: Live) -> float:
    started, argv = time.perf_counter(), [live.site.dsh_bin, "web", "--no-open", "--port", "0"]
    with subprocess.Popen(argv, env=live.site.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as harness:
        harness.stdout.readline()
        elapsed = time.perf_counter() - started
        harness.terminate()
    return elapsed


def _measure(live: Live, scale: int, reach: list[object]) -> Iterator[tuple[str, float]]:
    site, (rows, bundles, stored, working) = live.site, (scale * each for each in USUAL)

    def timed(*command: object, runs: int = 3) -> float:
        times = []
        for _ in range(runs):
            started = time.perf_counter()
            site.run(*command)
            times.append(time.perf_counter() - started)
        return sorted(times)[runs // 2]

    def play(tasks: str) -> list[object]:
        path = site.playbook(tasks)
        path.write_text(path.read_text().replace("hosts: localhost", "hosts: far" if reach else "hosts: localhost"))
        return ["apply", "play.yml", *reach]

    harness = live.start_by_hand()
    for number in range(stored):
        live.session(f"stored{number}")
    harness.terminate()
    harness.wait()
    apply = play(live.runtime() + _tasks(live, rows, bundles, 1))
    yield "apply, first run", timed(*apply, runs=1)
    if not reach:
        yield "--help", timed("--help")
        yield "render", timed("render", "play.yml")
        yield "validate a playbook", timed("validate", "play.yml")
        yield "validate a home", timed("validate", site.home)
        yield "capture", timed("capture")
        yield "the floor: a bare boot of the harness", _bare_boot(live)
    site.run(*play(live.tasks(_tasks(live, rows, bundles, 1))))
    live.log_in()
    yield "apply, no change", timed(*apply)
    play(live.tasks(_tasks(live, rows, bundles, 2)))
    yield "apply --check, every row differs", timed(*apply, "--check")
    for number in range(working):
        live.goal(f"goal{number}", {"seconds": 1})
    yield "status", timed("status", *reach)
    yield "restart", timed("restart", *reach, runs=1)
    yield "apply, every row differs", timed(*apply, runs=1)
    yield "rollback", timed("rollback", *reach, runs=1)


def _on(work: Path, scale: int, remote: bool) -> dict[str, float]:
    live = new_live(work, f"{scale}-{remote}")
    site = live.site
    sshd = Sshd(
        site.root / "sshd",
        {name: value for name, value in site.env.items() if name.startswith(("HOME", "DSH", "PKG", "PATH"))},
    )
    site.write("hosts.yml", f"all: {{hosts: {{far: {{ansible_python_interpreter: {sys.executable}}}}}}}")
    try:
        return dict(_measure(live, scale, ["-i", "hosts.yml", "--ssh-config", sshd.config] if remote else []))
    finally:
        sshd.close()
        live.close()


def run(work: Path) -> None:
    for remote in (False, True):
        usual, large = _on(work, 1, remote), _on(work, 10, remote)
        for name, seconds in usual.items():
            case = f"{name}, {'over ssh' if remote else 'local'}"
            row(case, "dshplay", seconds, "")
            row(f"{case}, ten times the size", "dshplay", large[name], f"({large[name] / seconds:.1f} times as long)")
