"""Finds the config keys that a row's plugin does not take, and which the harness would ignore without a word."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from dshplay.errors import Position, Problem, did_you_mean
from dshplay.harness.composition import Row, Tree
from dshplay.harness.config_keys import ConfigPath, PluginKeys, undeclared_keys
from dshplay.profile.plugin_code import known_keys
from dshplay.profile.profile import Profile

RULE = "unknown-config-key"


class IgnoredKey(NamedTuple):
    """`certain` is false when the plugin's source has the name somewhere, so that it may read the key after all."""

    row_id: Any
    path: ConfigPath
    declared: list[str]
    certain: bool

    def problem(self, position: Position | None = None) -> Problem:
        key = ".".join(map(str, self.path))
        ignores = "ignores" if self.certain else "does not declare, and may ignore,"
        message = f"the row '{self.row_id}' {ignores} the config key '{key}'"
        takes = f"it takes {', '.join(self.declared)}" if self.declared else "remove it; this plugin takes no config"
        if self.path in (("enabled",), ("disabled",)) and "enabled" not in self.declared:
            return Problem(message, "switch the row off with `disabled: true`, beside `config`", position, RULE)
        return Problem(message, did_you_mean(self.path[-1], self.declared, takes), position, RULE)


def in_config(row_id: Any, keys: PluginKeys | None, config: Any) -> Iterator[IgnoredKey]:
    if keys is None:
        return
    for path, declared in undeclared_keys(keys.shape, config):
        is_read = len(path) == 1 and path[0] in keys.read
        if not is_read:
            yield IgnoredKey(row_id, path, declared, path[-1] not in (*keys.mentioned, *keys.read))


def configured_rows(tree: Tree) -> Iterator[Row]:
    """The rows whose config comes from a file, and not from the harness itself."""
    for row in tree.rows_with_presets():
        if isinstance(row.name, str) and isinstance(row.values.get("config"), dict) and row.config_origin()[0].path:
            yield row


def in_tree(profile: Profile, tree: Tree, third_party: bool = True) -> Iterator[tuple[Row, IgnoredKey]]:
    keys: dict[str, PluginKeys | None] = {}
    for row in configured_rows(tree):
        if row.name not in keys:
            keys[row.name] = known_keys(profile, row.name, third_party)
        yield from ((row, each) for each in in_config(row.id, keys[row.name], row.values["config"]))
