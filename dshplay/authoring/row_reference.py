"""The manual of a row, made from its plugin's own schema and from the home's layers."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from dshplay.harness import packages, restated, team_rows
from dshplay.harness.composition import PRESET_PLUGIN, Layer, Row, walk_entries
from dshplay.harness.syntax import writer
from dshplay.harness.syntax.merge import ABSENT, KeyPath, overlay
from dshplay.harness.syntax.values import same
from dshplay.profile.old_settings import effective_config
from dshplay.profile.plugin_code import is_built_in, keys_file, known_keys
from dshplay.profile.stage import Stage

_WIDEST = 70
_PLAIN_VALUE = r"[^{]{1,60}|\{\}"  # short, and with nothing that a playbook would take for a template
_MODULES = {
    team_rows.PROVIDERS_ROW: "dsh_provider",
    team_rows.MODEL_ROW: "dsh_model",
    team_rows.MCP_PLUGIN: "dsh_mcp_server",
    PRESET_PLUGIN: "dsh_preset",
}
_BLANKS: dict[str, Any] = {"boolean": True, "number": 1, "list": [], "mapping": {}}


class Key(NamedTuple):
    """One key of a plugin's config. In `path`, `*` is any key of a mapping and `[]` any item of a list."""

    path: KeyPath
    type: str
    default: Any
    required: bool
    live: bool  # the harness swaps its value in place
    about: str

    @property
    def name(self) -> str:
        return ".".join(self.path).replace(".[]", "[]")


class Subject(NamedTuple):
    """What `doc` can be asked about: a row, a row in a preset, or a plugin that no row has."""

    plugin: str
    row: Row | None = None
    preset: Row | None = None

    @property
    def name(self) -> str:
        if self.row is None:
            return self.plugin
        return f"{self.preset.preset_names()[0]}/{self.row.id}" if self.preset else str(self.row.id)


class RowReference:
    def __init__(self, stage: Stage) -> None:
        self._stage, self._profile = stage, stage.profile

    @cached_property
    def subjects(self) -> dict[str, Subject]:
        found = []
        for row in self._profile.tree().rows():
            found.append(Subject(str(row.name), row))
            found += [Subject(str(each.name), each, row) for top in row.preset_rows() for each in top.walk()]
        offered = [*sorted(self._stage.harness.release.packages), *self._profile.dependencies()]
        ours = (name for name in offered if name.startswith(packages.HARNESS_SCOPE) or not self._is_built_in(name))
        return {each.name: each for each in (*map(Subject, ours), *found)}

    def find(self, name: str) -> Subject | None:
        """A plain id also finds a row in a preset, when that is the one that agents get."""
        subject = self.subjects.get(name)
        if subject and not (subject.row and subject.row.stays_off()):
            return subject
        return next((each for each in self.subjects.values() if each.name.endswith(f"/{name}") and each.row), subject)

    def _is_built_in(self, plugin: str) -> bool:
        return is_built_in(self._profile, plugin)

    def read_schemas(self, subjects: list[Subject]) -> None:
        """Have the harness read the schemas of installed plugins that it has not been asked about."""
        installed = {each.plugin for each in subjects if not self._is_built_in(each.plugin)}
        unread = [name for name in installed if (path := keys_file(self._profile, name)) and not path.exists()]
        if unread:
            from dshplay.change.plugin_schemas import read_schemas  # start-up cost

            read_schemas(self._stage, unread)

    def keys(self, plugin: str) -> list[Key]:
        known = known_keys(self._profile, plugin)
        keys: dict[KeyPath, Key] = {}
        for field in known.fields if known else ():
            path, about = tuple(field["path"]), field.get("description") or ""
            # A key comes twice when the config has several forms.
            types = [*(keys[path].type.split(" | ") if path in keys else ()), *field["type"].split(" | ")]
            live = bool(field.get("volatile")) or any(path[: len(up)] == up and keys[up].live for up in keys)
            about = str(about.get("en") or about.get("", "")) if isinstance(about, dict) else about
            default, required = field.get("default", ABSENT), bool(field.get("required"))
            keys[path] = Key(path, " | ".join(dict.fromkeys(types)), default, required, live, about)
        return list(keys.values())

    def in_force(self, subject: Subject) -> Iterator[tuple[str, Any, str]]:
        """Each key that the row's config has, its value, and what set that."""
        row = subject.row
        if row is None or row.children:
            return
        history = [(self._label(layer), config) for layer, config in _configs(subject)]
        if not subject.preset:
            history.append(("settings.yaml", effective_config(self._profile, row)))
        config = history[-1][1]
        self._stage.secrets.add_named(config)
        for path in restated.leaf_paths(config) if config not in (None, {}) else ():
            value = packages.field(config, *path)
            setter = history[-1][0]
            for label, earlier in reversed(history):
                if not same(packages.field(earlier, *path), value):
                    break
                setter = label
            if path != ("plugins",) or row.name != PRESET_PLUGIN:
                yield ".".join(path) or "config", self._stage.secrets.redact(value), setter

    def _label(self, layer: Layer) -> str:
        return layer.label if layer.kind == "bundle" else f"the {layer.kind}'s patch"

    def summary(self, subject: Subject) -> Iterator[str]:
        row = subject.row
        if row is None:
            users = [each.name for each in self.subjects.values() if each.row and each.plugin == subject.plugin]
            yield f"{subject.plugin}: a plugin of " + (f"the rows {', '.join(users)}" if users else "no row yet")
        else:
            disabled = row.values.get("disabled", False)
            state = "on" if not disabled else "off" if disabled is True else f"off if {writer.inline(disabled)}"
            yield f"{subject.name}: a row of {subject.plugin}, {state}"
            if inside := [str(each.id) for top in (*row.preset_rows(), *row.children) for each in top.walk()]:
                yield f"Its rows: {', '.join(inside)}"
        if module := _MODULES.get(subject.name) or _MODULES.get(subject.plugin):
            yield f"The module {module} is made for this."

    def task(self, subject: Subject) -> str:
        """A task that sets the row's first plain key to what it is, or inserts the plugin."""
        row, keys = subject.row, [key for key in self.keys(subject.plugin) if len(key.path) == 1]
        arguments: dict[str, Any] = {"id": row.id if row else re.sub(r"^(?:.*/)?(?:dsh-)?", "", subject.plugin)}
        if subject.preset:
            arguments["preset"] = subject.preset.preset_names()[0]
        if team_rows.layer_of(subject.preset or row) == "home":
            arguments["layer"] = "home"
        if row is None:
            needed = {key.name: _example(key) for key in keys if key.required}
            arguments |= {"plugin": subject.plugin} | ({"config": needed} if needed else {})
        else:
            current = overlay({key.name: _example(key) for key in keys}, team_rows.config_of(row))
            self._stage.secrets.add_named(current)
            shown = (name for name, value in current.items() if value == self._stage.secrets.redact(value))
            name = next((name for name in shown if re.fullmatch(_PLAIN_VALUE, writer.inline(current[name]))), None)
            arguments |= {"config": {name: current[name]}} if name else {"disabled": not row.values.get("disabled")}
        return f"- dsh_row: {writer.inline(arguments)}"

    def search(self, word: str) -> Iterator[tuple[str, list[str]]]:
        """Each subject whose name, plugin or keys hold the word, with those keys. A plugin is listed once."""
        self.read_schemas(list(self.subjects.values()))
        word, seen = word.lower(), set()
        rows_first = sorted(self.subjects.values(), key=lambda each: (not each.row, each.row and each.row.stays_off()))
        for subject in rows_first:
            identity = subject.plugin, subject.row.id if subject.row else None
            if identity in seen or not (subject.row or self.keys(subject.plugin)):
                continue
            seen |= {identity, (subject.plugin, None)}
            keys = [key.name for key in self.keys(subject.plugin) if word in f"{key.path[-1]} {key.about}".lower()]
            if keys or word in f"{subject.name} {subject.plugin.removeprefix('@deepseek-ai/dsh-')}".lower():
                yield subject.name, keys


def _configs(subject: Subject) -> Iterator[tuple[Layer, Any]]:
    """The row's config as each layer left it."""
    holder = subject.preset or subject.row
    for layer, patch in holder.history() if holder else ():
        if subject.preset and subject.row and "config" in patch:
            entries = walk_entries(packages.field(patch, "config", "plugins") or ())
            yield layer, next((each.get("config") for each in entries if each.get("id") == subject.row.id), None)
        elif "config" in patch:
            yield layer, patch["config"]


def _example(key: Key) -> Any:
    if key.default is not ABSENT:
        return key.default
    first = key.type.partition(" | ")[0]
    return first.strip('"') if first.startswith('"') else _BLANKS.get(first, "TEXT")


def shortened(text: str) -> str:
    return text if len(text) <= _WIDEST else f"{text[: _WIDEST - 3]}..."


def default_text(key: Key) -> str:
    if key.required:
        return "required"
    return "-" if key.default is ABSENT or key.default in ({}, []) else shortened(writer.inline(key.default))
