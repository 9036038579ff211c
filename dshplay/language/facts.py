"""What a playbook can know of a host, under Ansible's names. Each is worked out only when it is used."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from dshplay.harness.layout import Layout
from dshplay.system.native import filesystem


def _platform(name: str) -> Callable[[], Any]:
    def ask() -> Any:
        import platform

        return getattr(platform, name)()

    return ask


def _machine(name: str, key: str = "") -> Callable[[], Any]:
    def ask() -> Any:
        from dshplay.language import machine  # start-up cost

        found = getattr(machine, name)()
        return found[key] if key else found

    return ask


user_name = filesystem.user
_DISTRIBUTION = ("distribution", "distribution_version", "distribution_major_version", "distribution_release")

_FACTS: dict[str, Callable[[], Any]] = {
    "architecture": _platform("machine"),
    **{name: _machine("distribution", name) for name in ("os_family", *_DISTRIBUTION)},
    "date_time": _machine("date_time"),
    "machine": _platform("machine"),
    "memtotal_mb": _machine("memory"),
    "nodename": _platform("node"),
    "user_gid": getattr(os, "getgid", lambda: None),
    "user_uid": getattr(os, "getuid", lambda: None),
    "env": lambda: dict(os.environ),
    "hostname": lambda: _platform("node")().partition(".")[0],
    "kernel": _platform("release"),
    "processor_vcpus": os.cpu_count,
    "python_version": _platform("python_version"),
    "system": _platform("system"),
    "user_dir": lambda: str(Path.home()),
    "user_id": user_name,
    "user_shell": _machine("user_shell"),
}
NAMES = frozenset({"ansible_facts", "dsh_home", *(f"ansible_{name}" for name in _FACTS)})


class Facts(Mapping[str, Any]):
    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    def __getitem__(self, name: str) -> Any:
        if name not in NAMES:
            raise KeyError(name)
        if name == "ansible_facts":
            return {fact: ask() for fact, ask in _FACTS.items()}
        return str(self.layout.home) if name == "dsh_home" else _FACTS[name.removeprefix("ansible_")]()

    def __iter__(self) -> Iterator[str]:
        return iter(NAMES)

    def __len__(self) -> int:
        return len(NAMES)
