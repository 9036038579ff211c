"""Twenty steps on each host (3 directories, 1 JSON edit, 12 rows, 3 templates, 1 handler), by each engine."""

import json
import shutil
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from timing import BIN, HERE, peers, row, seconds

from dshplay.store import runtime
from dshplay.store.release import Release

WORKLOAD = HERE / "workload"
Command = tuple[list[Any], dict[str, str]]


class Hosts:
    """Each host is a home of its own. With `ssh_config`, they are reached through it by name."""

    def __init__(self, work: Path, names: list[str], ssh_config: Path | None = None) -> None:
        self.work, self.ssh_config = work, ssh_config
        self.release = Release.of(runtime.harness("0.2.1rc2", print))
        self.homes = {name: work / "homes" / name for name in names}
        shared = {"dsh_bin": str(self.release.executable), "ansible_python_interpreter": "/usr/bin/python3"}
        shared |= (
            {} if ssh_config else {"ansible_connection": "local", "ansible_python_interpreter": str(peers() / "python")}
        )
        hosts = {name: {"dsh_home": str(home)} for name, home in self.homes.items()}
        (work / "hosts.yml").write_text(json.dumps({"all": {"hosts": hosts, "vars": shared}}))
        through = {"ssh_config_file": str(ssh_config)} if ssh_config else {}
        (work / "hosts.py").write_text(
            f"hosts = {[(name if ssh_config else '@local', each | through) for name, each in hosts.items()]}"
        )

    def reset(self) -> None:
        shutil.rmtree(self.work / "homes", ignore_errors=True)
        for home in self.homes.values():
            (home / "profiles/web").mkdir(parents=True)
            for name, content in (
                self.release.template("web") | {"cordis.patch.yml": b"- {id: timer, disabled: false}\n"}
            ).items():
                (home / "profiles/web" / name).write_bytes(content)

    def result(self) -> list[dict[str, Any]]:
        """What the files mean, which must be the same after every engine."""
        return [
            {
                str(path.relative_to(home)): yaml.safe_load(path.read_text())
                if path.suffix in (".yml", ".json")
                else path.read_text()
                for path in home.rglob("*")
                if path.is_file() and ".dshplay" not in path.parts
            }
            for home in self.homes.values()
        ]

    def dshplay(self) -> Command:
        through = ["--ssh-config", self.ssh_config] if self.ssh_config else []
        return [BIN / "dshplay", "apply", WORKLOAD / "dshplay.yml", "-i", self.work / "hosts.yml", *through], {}

    def pyinfra(self, rows_per_step: int) -> Command:
        return [peers() / "pyinfra", "-y", self.work / "hosts.py", WORKLOAD / "pyinfra_deploy.py"], {
            "ROWS_PER_STEP": str(rows_per_step)
        }

    def ansible(self, rows_per_step: int, mitogen: bool = False) -> Command:
        env = {
            "ANSIBLE_PIPELINING": "1",
            "ANSIBLE_FORKS": "20",
            "ANSIBLE_HOME": str(self.work / "ansible"),
            "LC_ALL": "C.UTF-8",
        }
        env |= {"ANSIBLE_SSH_COMMON_ARGS": f"-F {self.ssh_config}"} if self.ssh_config else {}
        if mitogen:
            plugins = next(peers().parent.glob("lib/*/site-packages/ansible_mitogen/plugins/strategy"))
            env |= {"ANSIBLE_STRATEGY_PLUGINS": str(plugins), "ANSIBLE_STRATEGY": "mitogen_linear"}
        return [
            peers() / "ansible-playbook",
            "-i",
            self.work / "hosts.yml",
            "-e",
            f"rows_per_step={rows_per_step}",
            WORKLOAD / "ansible.yml",
        ], env


def compare(
    title: str, hosts: Hosts, engines: dict[str, Command], runs: int, before_first: Callable[[], None] = lambda: None
) -> None:
    """Engines take turns, after one unmeasured round that fills every bytecode cache."""
    times: dict[tuple[str, str], list[float]] = {}
    results = []
    for turn in range(runs + 1):
        for name, (argv, env) in engines.items():
            hosts.reset()
            before_first()
            for kind in ("first run", "no change")[: 2 if turn else 1]:
                elapsed = seconds(argv, **env)
                times.setdefault((kind, name), []).extend([elapsed] if turn else [])
            results.append(hosts.result())
            assert results[-1] == results[0], f"{name} left other files"
    for (kind, name), each in sorted(times.items(), key=lambda item: item[0][0]):
        ratio = statistics.median(each) / statistics.median(times[kind, "dshplay"])
        row(f"{title}, {kind}", name, statistics.median(each), "" if name == "dshplay" else f"{ratio:.1f}x")


def local(work: Path) -> None:
    hosts = Hosts(work, ["localhost"])
    engines = {"dshplay": hosts.dshplay(), "pyinfra, batched": hosts.pyinfra(12), "Ansible": hosts.ansible(1)}
    compare("apply, local", hosts, engines, runs=5)
