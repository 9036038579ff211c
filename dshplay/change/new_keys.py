"""Refuses a change that writes a config key which its plugin ignores. One that was there already may stay."""

from __future__ import annotations

from dshplay.change.plugin_schemas import read_schemas
from dshplay.errors import Position, Problem
from dshplay.harness.composition import Tree
from dshplay.harness.config_keys import holds
from dshplay.profile import ignored_keys
from dshplay.profile.checks.config_keys import place_of_key
from dshplay.profile.checks.tree import SourceMap
from dshplay.profile.stage import Stage
from dshplay.stage.context import RunContext


def new_ignored_keys(stage: Stage) -> list[Problem]:
    if ignored_keys.RULE in stage.context.accepted or not (stage.profile.exists() and stage.harness.find()):
        return []
    try:
        tree = stage.profile.tree()
    except Problem:  # a file that cannot be read has its own rules
        return []
    if not stage.context.check:
        read_schemas(stage)
    found = [
        (row, key)
        for row, key in ignored_keys.in_tree(stage.profile, tree)
        if key.certain and row.config_origin()[0].kind != "bundle"
    ]
    if not found:
        return []
    untouched = Stage(stage.layout, RunContext(stage.harness.release.executable))
    untouched.share_assumptions(stage)
    try:
        # A key of a bundle's own is only repeated in the user's file.
        earlier = [untouched.profile.tree(), Tree(layer for layer in tree.layers if layer.kind == "bundle")]
    except Problem:  # this change repairs the file, so what it held cannot be told
        return []
    known = [row for each in earlier for row in each.rows_with_presets()]
    places = SourceMap(stage.document, Position(str(stage.layout.patch)))
    return [
        key.problem(place_of_key(places, row, key))
        for row, key in found
        if not any(each.id == row.id and holds(each.values.get("config"), key.path) for each in known)
    ]
