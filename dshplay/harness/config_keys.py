"""Comparing a row's config with the keys that its plugin takes. companion/config-keys.mjs finds those."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

ConfigPath = tuple[str | int, ...]
# Has `keys` for an object, `values` for a mapping with free keys, and `items` for a list. None allows anything.
Shape = dict[str, Any] | None


class UndeclaredKey(NamedTuple):
    """A key that the schema lacks. `declared` are the keys that it has at that place."""

    path: ConfigPath
    declared: list[str]


class PluginKeys(NamedTuple):
    """What a plugin takes. A schema lets other keys through, so the names in the plugin's source count too."""

    shape: Shape
    declared: bool  # false for a plugin that has no schema, and takes no config
    read: list[str]  # names that it takes from its config
    mentioned: list[str]  # names that it takes from anything
    fields: Sequence[dict[str, Any]] = ()  # for `doc`: each key's path, type, default and marks


def undeclared_keys(shape: Shape, value: Any, path: ConfigPath = ()) -> Iterator[UndeclaredKey]:
    """Values of the wrong type are left to the harness, which refuses them itself."""
    if not shape:
        return
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from undeclared_keys(shape.get("items"), item, (*path, index))
    elif isinstance(value, dict) and "values" in shape:
        for key, item in value.items() if "keys" not in shape else ():
            yield from undeclared_keys(shape["values"], item, (*path, key))
    elif isinstance(value, dict) and "keys" in shape:
        for key, item in value.items():
            if key in shape["keys"]:
                yield from undeclared_keys(shape["keys"][key], item, (*path, key))
            else:
                yield UndeclaredKey((*path, key), list(shape["keys"]))


def holds(value: Any, path: ConfigPath) -> bool:
    """Whether `value` has a key at `path`. Items of a list move, so an index stands for any of them."""
    if not path:
        return True
    if isinstance(path[0], int):
        return isinstance(value, list) and any(holds(item, path[1:]) for item in value)
    return isinstance(value, dict) and path[0] in value and holds(value[path[0]], path[1:])
