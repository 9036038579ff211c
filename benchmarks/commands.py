"""Every command, on this machine, over ssh and through the collection, at a usual size and at ten times that."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from restart import new_live
from support.estate import Estate, install_collection
from support.live import Live
from support.sshd import Sshd
from timing import row

# Rows, bundles, stored sessions, live sessions.
USUAL = (200, 5, 50, 5)
_READING_FILES = {
    "--help": ["--help"],
    "doc a row": ["doc", "bundle0-0"],
    "render": ["render", "play.yml"],
    "validate a playbook": ["validate", "play.yml"],
    "outdated": ["outdated", "play.yml"],
    "capture": ["capture"],
}
_ASKING_THE_HOST = ("status", "url", "logs", "history", "power status", "resume", "clean --check")
Times = Iterator[tuple[str, float]]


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


def _timed(run: Callable[..., object], *arguments: object, runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        run(*arguments)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


class _Local:
    """One way to reach the host. `write` states the tasks that `apply` then runs."""

    TITLE = "local"

    def __init__(self, live: Live, sshd: Sshd) -> None:
        self.live, self.site, self.sshd = live, live.site, sshd

    def write(self, tasks: str) -> None:
        self.site.playbook(tasks)

    def run(self, *command: object) -> None:
        self.site.run(*command)

    def apply(self, *options: str) -> None:
        self.run("apply", "play.yml", *options)

    def restart(self) -> None:
        self.run("restart")

    def while_stopped(self) -> Times:
        for name, command in _READING_FILES.items():
            yield name, _timed(self.run, *command)
        yield "init", _timed(self.run, "init", self.site.root / "team", runs=1)
        yield "validate a home", _timed(self.run, "validate", self.site.home)
        yield "the floor: a bare boot of the harness", _bare_boot(self.live)

    def while_working(self) -> Times:
        for command in _ASKING_THE_HOST:
            yield command, _timed(self.run, *command.split())
        for command in ("rollback", "rescue --check"):
            yield command, _timed(self.run, *command.split(), runs=1)


class _OverSsh(_Local):
    TITLE = "over ssh"

    def write(self, tasks: str) -> None:
        self.site.write("hosts.yml", f"all: {{hosts: {{far: {{ansible_python_interpreter: {sys.executable}}}}}}}")
        path = self.site.playbook(tasks)
        path.write_text(path.read_text().replace("hosts: localhost", "hosts: far"))

    def run(self, *command: object) -> None:
        self.site.run(*command, "-i", "hosts.yml", "--ssh-config", self.sshd.config)

    def while_stopped(self) -> Times:
        return iter(())


class _ThroughCollection(_Local):
    TITLE = "through the collection"

    def __init__(self, live: Live, sshd: Sshd) -> None:
        super().__init__(live, sshd)
        hosts = {"far": {"ansible_python_interpreter": sys.executable}}
        self.estate = Estate(self.site, install_collection(self.site.root / "collections"), hosts, sshd.config)
        self.estate.env["ANSIBLE_SSH_ARGS"] += " -oControlMaster=auto -oControlPersist=60"  # Ansible's default

    def write(self, tasks: str) -> None:
        self.site.write("tasks.yml", tasks)

    def apply(self, *options: str) -> None:
        self.estate.play("- dshplay.dsh.apply: {file: tasks.yml}", *options)

    def restart(self) -> None:
        self.estate.play("- dshplay.dsh.apply: {tasks: [dsh_restart: {}]}")

    def while_stopped(self) -> Times:
        yield "the floor: Ansible's ping", _timed(self.estate.play, "- ping:")

    def while_working(self) -> Times:
        return iter(())


def _measure(way: _Local, scale: int) -> Times:
    live, (rows, bundles, stored, working) = way.live, (scale * each for each in USUAL)
    harness = live.start_by_hand()
    for number in range(stored):
        live.session(f"stored{number}")
    harness.terminate()
    harness.wait()
    way.write(live.runtime() + _tasks(live, rows, bundles, 1))
    yield "apply, first run", _timed(way.apply, runs=1)
    yield from way.while_stopped()
    way.write(live.tasks(_tasks(live, rows, bundles, 1)))
    way.apply()
    live.log_in()
    yield "apply, no change", _timed(way.apply)
    way.write(live.tasks(_tasks(live, rows, bundles, 2)))
    yield "apply --check, every row differs", _timed(way.apply, "--check")
    yield "apply --check --diff, every row differs", _timed(way.apply, "--check", "--diff")
    for number in range(working):
        live.goal(f"goal{number}", {"seconds": 1})
    yield "restart", _timed(way.restart, runs=1)
    yield "apply, every row differs", _timed(way.apply, runs=1)
    yield from way.while_working()


def _on(work: Path, kind: type[_Local], scale: int) -> dict[str, float]:
    live = new_live(work, f"{kind.__name__}{scale}")
    site = live.site
    kept = {name: value for name, value in site.env.items() if name.startswith(("HOME", "DSH", "PKG", "PATH"))}
    sshd = Sshd(site.root / "sshd", kept)
    try:
        return dict(_measure(kind(live, sshd), scale))
    finally:
        sshd.close()
        live.close()


def run(work: Path) -> None:
    for kind in (_Local, _OverSsh, _ThroughCollection):
        usual, large = _on(work, kind, 1), _on(work, kind, 10)
        for name, seconds in usual.items():
            case = f"{name}, {kind.TITLE}"
            row(case, "dshplay", seconds, "")
            row(f"{case}, ten times the size", "dshplay", large[name], f"({large[name] / seconds:.1f} times as long)")
