"""Reports the config keys in a home's files that their plugins ignore. Each is a warning."""

from __future__ import annotations

from collections.abc import Iterator

from dshplay.errors import Position, Problem
from dshplay.harness.composition import Row, Tree
from dshplay.harness.rulebook import lenient
from dshplay.profile import ignored_keys
from dshplay.profile.checks.tree import SourceMap
from dshplay.profile.ignored_keys import IgnoredKey
from dshplay.profile.profile import Profile


def place_of_key(places: SourceMap, row: Row, key: IgnoredKey) -> Position:
    return places.of_key(*row.config_origin(), "config", *key.path)


def check_config_keys(profile: Profile, tree: Tree, places: SourceMap) -> Iterator[Problem]:
    for row, key in ignored_keys.in_tree(profile, tree):
        yield lenient(key.problem(place_of_key(places, row, key)))
