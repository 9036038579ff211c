"""Compares `dshplay.lock` with what its sources offer now."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from dshplay.harness import packages, versions
from dshplay.playbook import bundle_lookup
from dshplay.playbook.lock import Entry, LockFile
from dshplay.playbook.project import Rollout
from dshplay.store import runtime

_SPELLED_OUT = {"a": "alpha", "b": "beta", "rc": "rc"}


class Newer(NamedTuple):
    """`update` is what --update would take, and `latest` what the playbook's range keeps out."""

    name: str
    locked: str
    update: str
    latest: str
    fits: str


def _harness_versions(rollouts: list[Rollout]) -> list[str]:
    """The releases that the playbook pins, spelled as manifests spell them."""
    plans = (plan for rollout in rollouts for batch in rollout.batches for _, plan in batch)
    calls = (
        call for plan in plans for task in plan.all_tasks() if task.module.name == "dsh_runtime" for call in task.calls
    )
    pinned = {runtime.wheel_version(each) for call in calls if isinstance(each := call.args.get("version"), str)}
    return sorted(re.sub(r"(a|b|rc)(\d+)", lambda part: f"-{_SPELLED_OUT[part[1]]}.{part[2]}", each) for each in pinned)


def _label(entry: Entry | None) -> str:
    entry = entry or {}
    return str(entry.get("version") or entry.get("commit", "")[:10] or entry.get("checksum", "")[:17] or "-")


def _verdict(manifest: dict[str, Any], harnesses: list[str]) -> str:
    needs = {each for version in harnesses for each in packages.unmet_requirements(manifest, version).values()}
    return f"no, needs {', '.join(sorted(map(str, needs)))}" if needs else "yes" if harnesses else "unknown"


def compare(lock: LockFile, rollouts: list[Rollout]) -> Iterator[Newer]:
    """`lock` has looked everything up afresh while `rollouts` were planned."""
    harnesses = _harness_versions(rollouts)
    for key, entry in sorted(lock.used.items()):
        stored, update, latest, fits = lock.stored(key), "-", "-", {}
        if entry != stored:
            is_same_package = stored and _label(entry) == _label(stored)
            update = "dependencies" if is_same_package or _label(entry) == "-" else _label(entry)
            if key in lock.manifests:
                fits[update] = _verdict(lock.manifests[key], harnesses)
        if "version" in entry:
            newest = bundle_lookup.in_registry(key.name, "latest", lock.registries[key])
            if versions.order(newest.entry["version"]) > versions.order(entry["version"]):
                latest = newest.entry["version"]
                fits[latest] = _verdict(newest.manifest, harnesses)
        if (update, latest) != ("-", "-"):
            each = [f"{version}: {verdict}" for version, verdict in fits.items()] if len(fits) > 1 else fits.values()
            yield Newer(key.name, _label(stored), update, latest, "; ".join(each) or "-")
