"""The workload of converge.py over real ssh. Each host has its own home and store, behind one sshd on loopback."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from converge import Hosts, compare
from support.sshd import Sshd
from timing import ENV, row

from dshplay import store

CASES = ((1, 0.05), (20, 0.05), (20, None))


@contextmanager
def _fleet(work: Path, count: int, round_trip: float | None) -> Iterator[Hosts]:
    work.mkdir()
    sshd = Sshd(work / "sshd", {"HOME": work}, round_trip)
    try:
        hosts = Hosts(work, [f"host{number}" for number in range(count)], sshd.config)
        for name in hosts.homes:
            # The harness is installed and known to each host; dshplay's code is not.
            (work / "stores" / name).mkdir(parents=True)
            (work / "stores" / name / "releases").symlink_to(store.root() / "releases")
            sshd.give_own_store(name, work / "stores" / name)
        yield hosts
    finally:
        sshd.close()


def _forget_code(work: Path) -> None:
    """A first run also pays for sending dshplay's code to every host."""
    for code in work.glob("*/stores/*/code"):
        shutil.rmtree(code)


def run(work: Path) -> None:
    for number, (count, round_trip) in enumerate(CASES):
        with _fleet(work / str(number), count, round_trip) as hosts:
            engines = {"dshplay": hosts.dshplay(), "pyinfra, batched": hosts.pyinfra(12)}
            engines |= {"pyinfra, by step": hosts.pyinfra(1), "Ansible, Mitogen": hosts.ansible(1, mitogen=True)}
            title = f"{count} over ssh, {f'{round_trip * 1000:g} ms' if round_trip else 'loopback'}"
            compare(title, hosts, engines, runs=1, before_first=partial(_forget_code, work))


def scale(work: Path) -> None:
    for count in (50, 500):
        with _fleet(work / str(count), count, None) as hosts:
            hosts.reset()
            started = time.perf_counter()
            controller = subprocess.Popen(hosts.dshplay()[0], env=ENV, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(controller.pid, 0)
            elapsed = time.perf_counter() - started
            assert status == 0, "a host did not converge"
            row(f"{count} over ssh, loopback, first run", f"dshplay, {usage.ru_maxrss // 1024} MB", elapsed, "")
