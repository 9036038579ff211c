"""Finds plugins that conflict with each other, or with dshplay, as harness/conflicts.yml lists them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from itertools import combinations
from typing import Any

from dshplay import resources
from dshplay.errors import Problem
from dshplay.harness import packages
from dshplay.harness.composition import Row, Tree
from dshplay.harness.rulebook import lenient
from dshplay.harness.syntax.document import parse
from dshplay.profile.checks.community import check_config
from dshplay.profile.checks.tree import SourceMap, may_be_enabled
from dshplay.profile.stage import Stage
from dshplay.system.native import WINDOWS


@cache
def _table() -> Any:
    path = resources.PACKAGE / "harness" / "conflicts.yml"
    return parse(path.name, path.read_bytes()).value


def _known_plugins(tree: Tree) -> dict[str, Row]:
    # Forks and private copies put a scope before the same name.
    known = {name.rpartition("/")[2]: name for name in _table()["plugins"] if not name.startswith("dshplay")}
    named = ((str(packages.package_of(str(row.name))).rpartition("/")[2], row) for row in tree.rows())
    return {known[name]: row for name, row in named if name in known and may_be_enabled(row)}


def check_conflicts(stage: Stage | None, tree: Tree, places: SourceMap) -> Iterator[Problem]:
    """Without a stage, only what holds on any host is reported."""
    rows, roles = _known_plugins(tree), _table()["plugins"]
    if not rows:
        return
    for name, row in rows.items():
        yield from check_config(name, row, places)
    service = stage.service() if stage else None
    ours = ["dshplay"] * bool(service) + ["dshplay-power"] * bool(
        stage and stage.read_state(stage.layout.policy).get("power")
    )
    for one, other in combinations([*ours, *rows], 2):
        for conflict in _table()["conflicts"] if other in rows else ():
            first, second = conflict["roles"]
            if any(first in roles[a] and second in roles[b] for a, b in ((one, other), (other, one))):
                row = rows[other]
                fix = f"remove {other} with dsh_bundle and `state: absent`, or disable the row '{row.id}'"
                message = f"{other} conflicts with {one}: {conflict['result']}"
                yield lenient(
                    Problem(message, fix, places.of(row.layer, row.entry), "plugin-conflict"),
                    conflict["severity"] == "warning",
                )
                break
    for condition in _table()["conditions"]:
        name = condition["plugin"]
        if name not in rows:
            continue
        row = rows[name]
        config = packages.section(row.values, "config")
        resumers = [other for other in (*ours, *rows) if other != name and {"loads", "rearms"} & {*roles[other]}]
        holds = {
            "canary-with-resumer": config.get("canary") is True and resumers,
            "no-target": not re.search(r"[0-9a-f]{8}", str(config.get("targetSessionId")).replace("0" * 8, "")),
            "has-config": config,
            "no-state-file": service
            and service.inherited
            and "DSH_PHOENIX_STATE_FILE" not in {**service.env, **service.inherited},
            "not-desktop": stage and not stage.layout.is_desktop,
            "not-windows": stage and not stage.context.rehearsal and not WINDOWS,
        }
        if holds[condition["when"]]:
            problem = Problem(
                f"{name}: {condition['result']}", condition["fix"], places.of(row.layer, row.entry), "plugin-conflict"
            )
            yield lenient(problem, condition["severity"] == "warning")
