"""The workload of converge.py over real ssh. Each host has its own home and store, behind one sshd on loopback."""

import itertools
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from converge import Hosts, compare
from support.sshd import Sshd
from timing import ENV, row, seconds

from dshplay import store

CASES = ((1, 0.05), (20, 0.05), (20, None))
TURNS = 5


@contextmanager
def _fleet(work: Path, count: int, round_trip: float | None, own_stores: bool = True) -> Iterator[tuple[Hosts, Sshd]]:
    work.mkdir()
    sshd = Sshd(work / "sshd", {"HOME": work} | ({} if own_stores else {"DSHPLAY_STORE": work / "store"}), round_trip)
    try:
        hosts = Hosts(work, [f"host{number}" for number in range(count)], sshd.config)
        stores = {name: work / "stores" / name for name in hosts.homes} if own_stores else {}
        for path in stores.values() or [work / "store"]:
            # The harness is installed and known to each host; dshplay's code is not.
            path.mkdir(parents=True)
            (path / "releases").symlink_to(store.root() / "releases")
        for name, path in stores.items():
            sshd.give_own_store(name, path)
        yield hosts, sshd
    finally:
        sshd.close()


def _title(count: int, round_trip: float | None) -> str:
    return f"{count} over ssh, {f'{round_trip * 1000:g} ms' if round_trip else 'loopback'}"


def _disconnect(sshd: Sshd) -> None:
    """End the kept connections, and give the standbys on the hosts the second that they take to follow."""
    sshd.disconnect()
    time.sleep(1.2)


def _bare_ssh(hosts: Hosts, *options: str) -> float:
    """The floor: `ssh HOST true` for all hosts at once."""
    started = time.perf_counter()
    argvs = (["ssh", "-n", "-F", str(hosts.ssh_config), *options, name, "true"] for name in hosts.homes)
    clients = [subprocess.Popen(argv) for argv in argvs]
    assert not any([client.wait() for client in clients])  # noqa: C419  # wait for all
    return time.perf_counter() - started


def _converge(hosts: Hosts) -> None:
    """Bring the homes to the workload's state by pyinfra, which spares each host dshplay's trial boot."""
    hosts.reset()
    for argv, env in (hosts.pyinfra(12), hosts.dshplay()):
        seconds(argv, **env)


def run(work: Path) -> None:
    """A run that changes nothing: cold, with no connection open, and then repeated at once."""
    for number, (count, round_trip) in enumerate(CASES):
        with _fleet(work / str(number), count, round_trip) as (hosts, sshd):
            _converge(hosts)
            dshplay = partial(seconds, [*hosts.dshplay()[0], "--fail-on-drift"])
            pyinfra, pyinfra_env = hosts.pyinfra(12)
            shared = ["-oControlMaster=auto", f"-oControlPath={work}/%n", "-oControlPersist=60"]
            turns = []
            for _ in range(TURNS):
                _disconnect(sshd)
                times = {"pyinfra": seconds(pyinfra, **pyinfra_env), "ssh, cold": _bare_ssh(hosts)}
                times |= {"cold": dshplay(), "repeated": dshplay()}
                _bare_ssh(hosts, *shared)
                turns.append(times | {"ssh, reused": _bare_ssh(hosts, *shared)})
        median = {name: statistics.median(times[name] for times in turns) for name in turns[0]}
        for kind, floor in (("repeated", "ssh, reused"), ("cold", "ssh, cold")):
            case = f"{_title(count, round_trip)}, no change, {kind}"
            row(case, "dshplay", median[kind], "")
            row(case, "pyinfra, batched", median["pyinfra"], f"{median['pyinfra'] / median[kind]:.1f}x")
            row(case, "the floor: bare ssh", median[floor], f"dshplay adds {median[kind] - median[floor]:.2f} s")


def peers(work: Path) -> None:
    """First runs too, and every peer. This takes long, since each host boots a trial copy of the harness."""

    def start_afresh(sshd: Sshd) -> None:
        _disconnect(sshd)
        for code in work.glob("*/stores/*/code"):  # a first run also pays for sending dshplay's code
            shutil.rmtree(code)

    for number, (count, round_trip) in enumerate(CASES):
        with _fleet(work / str(number), count, round_trip) as (hosts, sshd):
            engines = {"dshplay": hosts.dshplay(), "pyinfra, batched": hosts.pyinfra(12)}
            engines |= {"pyinfra, by step": hosts.pyinfra(1), "Ansible, Mitogen": hosts.ansible(1, mitogen=True)}
            compare(_title(count, round_trip), hosts, engines, runs=1, before_first=partial(start_afresh, sshd))


def _clients_megabytes(sshd: Sshd) -> float:
    """The memory of all ssh clients of this fleet, with shared pages counted once."""
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "comm").read_text() == "ssh\n" and (process / "cwd").readlink() in (sshd.work, Path("/")):
                total += int((process / "smaps_rollup").read_text().partition("Pss:")[2].split()[0])
        except OSError, IndexError:
            continue  # it has ended
    return total / 1024


def _peak_megabytes(pid: int) -> float:
    """The most memory that a process has had. `ru_maxrss` would start at that of the benchmark itself."""
    peak = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()
    return int(peak[0]) / 1024 if peak else 0


def scale(work: Path, counts: tuple[int, ...] = (100, 1000)) -> None:
    """A cold run that changes nothing. The hosts share a store, since sshd would search a key for each in turn."""
    for count in counts:
        with _fleet(work / str(count), count, None, own_stores=False) as (hosts, sshd):
            hosts.reset()
            first, *others = hosts.homes.items()
            argv = hosts.dshplay()[0]
            seconds([*argv, "-l", first[0]])
            for _, home in others:
                shutil.copytree(first[1], home, ignore=shutil.ignore_patterns("history"), dirs_exist_ok=True)
            _disconnect(sshd)
            started, own, clients = time.perf_counter(), 0.0, 0.0
            controller = subprocess.Popen([*argv, "--fail-on-drift"], env=ENV, cwd=sshd.work, stdout=subprocess.DEVNULL)
            for tick in itertools.count():
                if controller.poll() is not None:
                    break
                own = max(own, _peak_megabytes(controller.pid))
                clients = max(clients, _clients_megabytes(sshd) if tick % 20 == 0 else 0)
                time.sleep(0.1)
            elapsed = time.perf_counter() - started
            assert controller.returncode == 0, "a host failed or changed"
            memory = f"{own:.0f} MB, and {clients:.0f} MB of ssh clients"
            each = f"{elapsed / count * 1000:.0f} ms a host"
            row(f"{_title(count, None)}, no change, cold", f"dshplay, {memory}", elapsed, each)
