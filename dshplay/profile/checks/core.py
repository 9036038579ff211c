"""Finds rows that take one of the harness's own ids, for when no harness is at hand."""

from __future__ import annotations

import json
from collections.abc import Iterator

from dshplay import resources
from dshplay.errors import Problem
from dshplay.harness.composition import Tree
from dshplay.profile.checks.tree import SourceMap

CORE_IDS = resources.PACKAGE / "harness" / "core_ids.json"


def core_ids(bundles: list[str]) -> tuple[dict[str, str], str]:
    """The bundle that has each id, and the release that this was taken from."""
    known = json.loads(CORE_IDS.read_bytes())
    owners = {row_id: bundle for bundle in bundles for row_id in known["bundles"].get(bundle, "").split()}
    return owners, known["version"]


def check_core_ids(tree: Tree, places: SourceMap, bundles: list[str]) -> Iterator[Problem]:
    owners, version = core_ids(bundles)
    for row in tree.rows():
        if isinstance(row.id, str) and row.id in owners:
            message = f"the id '{row.id}' is also the harness's own, in {owners[row.id]} {version}"
            yield Problem(message, "choose another id", places.of(row.layer, row.entry), "duplicate-id")
