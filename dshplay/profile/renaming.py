"""Finds in a profile what harness/renames.yml lists, and rewrites it for the release at hand."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple

from dshplay import resources
from dshplay.errors import Problem
from dshplay.harness import packages, rows, versions
from dshplay.harness.composition import PRESET_PLUGIN, Layer, Patch, Tree, child_entries, is_insert
from dshplay.harness.syntax.document import parse
from dshplay.harness.syntax.merge import ABSENT, overlay
from dshplay.harness.syntax.values import Js, same, truthy
from dshplay.profile.checks.package_code import mention
from dshplay.profile.checks.tree import SourceMap
from dshplay.profile.profile import USER_LAYERS, Profile
from dshplay.profile.row_edits import RowEditor, RowSpec
from dshplay.profile.stage import Stage

_DSH = "@deepseek-ai/dsh-"
_MAX_REWRITES = 500


@cache
def _table() -> Any:
    path = resources.PACKAGE / "harness" / "renames.yml"
    return parse(path.name, path.read_bytes()).value


class Rewrite(NamedTuple):
    """One patch or row that is out of date. `new` is what takes its place, or ABSENT."""

    layer: Layer
    old: Patch
    new: Any
    message: str
    by_hand: str = ""  # what to do, where it takes a decision
    moved: RowSpec | None = None  # what another row is to get
    key: str | None = None  # the config key that this is about


class _Mapping(NamedTuple):
    """A patch or a row in a file. `siblings` is the list that holds a row, and None for a patch by id."""

    layer: Layer
    value: Patch
    plugin: Any
    siblings: list[Any] | None


def _is_in_force(profile: Profile, entry: dict[str, str]) -> bool:
    return "since" not in entry or versions.satisfies(profile.harness.release.version, f">={entry['since']}")


def _retired_bundles(profile: Profile) -> list[str]:
    retired = {_DSH + each["bundle"] for each in _table()["bundles"] if _is_in_force(profile, each)}
    gone = retired - profile.harness.release.bundles.keys() - profile.dependencies().keys()
    return [name for name in profile.bundles() if name in gone]


class _Finder:
    def __init__(self, profile: Profile, tree: Tree) -> None:
        self._profile, self._tree, self._release = profile, tree, profile.harness.release

    def rewrites(self) -> Iterator[Rewrite]:
        for layer in self._tree.layers:
            for mapping in self._mappings(layer) if layer.path else ():
                for find in (self._plugins, self._keys, self._services, self._providers, self._groups):
                    yield from find(mapping)

    def _mappings(self, layer: Layer) -> Iterator[_Mapping]:
        def inside(entries: list[Any]) -> Iterator[_Mapping]:
            for entry in entries:
                if isinstance(entry, dict):
                    yield from with_rows(_Mapping(layer, entry, entry.get("name"), entries), child_entries(entry))

        def with_rows(mapping: _Mapping, children: list[Any]) -> Iterator[_Mapping]:
            yield mapping
            plugins = packages.field(mapping.value, "config", "plugins") if mapping.plugin == PRESET_PLUGIN else None
            yield from inside(plugins if isinstance(plugins, list) else children)

        for patch in layer.patches:
            if is_insert(patch):
                yield from inside(patch["insert"])
            else:
                row = self._tree.find(patch.get("id"))
                children = child_entries(patch | {"group": row and row.values.get("group")})
                yield from with_rows(_Mapping(layer, patch, row and row.name, None), children)

    def _is_gone(self, entry: dict[str, str]) -> bool:
        old = _DSH + entry["plugin"]
        if self._release.has_plugin(old) or packages.package_of(old) in self._profile.dependencies():
            return False
        return self._release.has_plugin(_DSH + entry["to"]) if "to" in entry else _is_in_force(self._profile, entry)

    def _plugins(self, mapping: _Mapping) -> Iterator[Rewrite]:
        layer, value, _, siblings = mapping
        for entry in _table()["plugins"]:
            old, row_id = _DSH + entry["plugin"], value.get("id")
            has_old_id = "row" in entry and row_id == entry["row"]
            patches_lost_row = siblings is None and has_old_id and not self._tree.find(row_id)
            if not (value.get("name") == old or patches_lost_row) or not self._is_gone(entry):
                continue
            successor = entry.get("to") or entry.get("merged_into")
            if successor is None:
                yield Rewrite(layer, value, ABSENT, f"no longer has {old}")
                continue
            message = f"has {_DSH}{successor} in place of {old}"
            new = value | ({"name": _DSH + successor} if "name" in value else {})
            if patches_lost_row and "to_row" in entry:
                new["id"] = entry["to_row"]
            is_doubled = "merged_into" in entry and (siblings is None or self._runs_beside(_DSH + successor, siblings))
            yield Rewrite(layer, value, ABSENT if is_doubled else new, message, entry.get("by_hand", ""))

    def _runs_beside(self, plugin: str, siblings: list[Any]) -> bool:
        at_top = any(patch.get("insert") is siblings for layer in self._tree.layers for patch in layer.patches)
        others = [row.values for row in self._tree.rows()] if at_top else siblings
        return any(packages.field(each, "name") == plugin and not truthy(each.get("disabled")) for each in others)

    def _keys(self, mapping: _Mapping) -> Iterator[Rewrite]:
        config = packages.section(mapping.value, "config")
        for entry in _table()["keys"]:
            key, target = entry["key"], entry.get("to_row")
            if key not in config or mapping.plugin != _DSH + entry["plugin"]:
                continue
            known = self._release.plugin_keys(mapping.plugin)
            is_dropped = known and known.shape and "keys" in known.shape and key not in known.shape["keys"]
            if not is_dropped or (target and not self._tree.find(target)):
                continue
            new = mapping.value | {"config": {name: value for name, value in config.items() if name != key}}
            message = f"no longer takes {key} on the row '{mapping.value.get('id')}'"
            message += f", but on the row '{target}'" if target else ""
            moved = RowSpec(target, {"config": {key: config[key]}}) if target else None
            yield Rewrite(mapping.layer, mapping.value, new, message, entry.get("by_hand", ""), moved, key)

    def _services(self, mapping: _Mapping) -> Iterator[Rewrite]:
        for entry in _table()["services"]:
            old, to = entry["service"], entry["to"]
            # The rows inside a group or a preset come by themselves.
            holds_rows = mapping.plugin == PRESET_PLUGIN or isinstance(mapping.value.get("config"), list)
            keys = mapping.value.keys() & ({"disabled"} if holds_rows else {"disabled", "config"})
            new = mapping.value | {key: _in_expressions(mapping.value[key], old, to) for key in keys}
            if isinstance(inject := new.get("inject"), list) and old in inject:
                new["inject"] = [to if each == old else each for each in inject if each != to]
            elif isinstance(inject, dict) and old in inject:
                new["inject"] = _renamed_key(inject, old, to)
            if not same(new, mapping.value) and self._stock_injects(to) and not self._stock_injects(old):
                yield Rewrite(mapping.layer, mapping.value, new, f"has the service {to} in place of {old}")

    def _stock_injects(self, service: str) -> bool:
        stock = (row.entry.get("inject") for row in self._tree.rows() if row.layer.path is None)
        return any(isinstance(inject, list | dict) and service in inject for inject in stock)

    @cached_property
    def _renamed_providers(self) -> dict[str, str]:
        configured = [packages.section(row.values, "config", "providers") for row in self._tree.rows()]
        in_force = {each["provider"]: each["to"] for each in _table()["providers"] if _is_in_force(self._profile, each)}
        # One that spells out its `api` needs no catalog, and may keep any name.
        return {
            old: to for old, to in in_force.items() if not any(packages.field(each, old, "api") for each in configured)
        }

    def _providers(self, mapping: _Mapping) -> Iterator[Rewrite]:
        config = packages.section(mapping.value, "config")
        providers = packages.section(config, "providers")
        for old, to in self._renamed_providers.items():
            if mapping.plugin == f"{_DSH}llm-pi-ai" and old in providers and to not in providers:
                new = config | {"providers": _renamed_key(providers, old, to)}
            elif str(mapping.plugin).startswith(_DSH) and config.get("provider") == old:
                new = overlay(config, {"provider": to})
            else:
                continue
            message = f"has the provider {to} in place of {old}"
            yield Rewrite(mapping.layer, mapping.value, mapping.value | {"config": new}, message)

    def _groups(self, mapping: _Mapping) -> Iterator[Rewrite]:
        """The loader that lets a patch reach into a replaced group is also the one that checks each row's shape."""
        value = mapping.value
        is_bare_group = mapping.siblings is not None and value.get("group") is True and value.get("config") is None
        if is_bare_group and self._release.patches_replaced_groups:
            yield Rewrite(mapping.layer, value, value | {"config": []}, "refuses a group without a `config` list")


def _renamed_key(mapping: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    return {new if key == old else key: value for key, value in mapping.items()}


def _in_expressions(value: Any, old: str, new: str) -> Any:
    if isinstance(value, Js):
        return Js(re.sub(rf"\b{old}\b", new, value.source))
    if isinstance(value, list):
        return [_in_expressions(item, old, new) for item in value]
    if isinstance(value, dict):
        return {key: _in_expressions(item, old, new) for key, item in value.items()}
    return value


def check_renames(profile: Profile, tree: Tree, places: SourceMap) -> Iterator[Problem]:
    harness, automatic = f"the harness {profile.harness.release.version}", "run `dshplay validate --fix`"
    for name in _retired_bundles(profile):
        place = mention(profile.files, profile.layout.manifest, name)
        yield Problem(f"{harness} has the bundle {name} built in", automatic, place, "renamed")
    for each in _Finder(profile, tree).rewrites():
        fix = each.by_hand or ("update the bundle" if each.layer.kind == "bundle" else automatic)
        place = places.of_key(each.layer, each.old, "config", each.key) if each.key else places.of(each.layer, each.old)
        yield Problem(f"{harness} {each.message}", fix, place, "renamed")


def apply_renames(stage: Stage, profile: Profile) -> list[str]:
    """Stage every rewrite of the user's own files that needs no decision, and say what each was for."""
    done = [f"has the bundle {name} built in" for name in _retired_bundles(profile)]
    profile.set_bundles([name for name in profile.bundles() if name not in _retired_bundles(profile)])
    editors = {kind: RowEditor(profile, kind, stage.context.accepted) for kind in USER_LAYERS}
    for editor in editors.values():
        editor.follow()  # what is only repeated from a bundle follows that bundle
    # One at a time, since a renamed plugin may have renamed keys too.
    for _ in range(_MAX_REWRITES):
        found = _Finder(profile, profile.tree()).rewrites()
        rewrite = next((each for each in found if not each.by_hand and each.layer.kind != "bundle"), None)
        if rewrite is None or rewrite.layer.kind == "bundle":
            break
        kind, old, new = rewrite.layer.kind, rewrite.old, rewrite.new
        patches = rows.swap(rewrite.layer.patches, old, new)
        was_empty = [patch for patch in rewrite.layer.patches if patch.get("insert") == []]
        profile.set_patches(kind, [patch for patch in patches if patch.get("insert") != [] or patch in was_empty])
        if new is not ABSENT and new.get("id") != old.get("id"):
            editors[kind].rename_record(old["id"], new["id"])
        if rewrite.moved:
            editors[kind].present(rewrite.moved)
        done.append(rewrite.message)
    return [f"the harness {profile.harness.release.version} {message}" for message in done]


def follow_release(stage: Stage) -> None:
    """After a change of release: apply the renames in every profile of the home."""
    service = stage.service()
    of_desktop = service.profile if service and service.is_desktop else None
    for profile in stage.profiles():
        if profile.layout.is_desktop or profile.layout.profile_name == of_desktop:
            continue  # the application brings its own release
        try:
            reasons = apply_renames(stage, profile)
        except Problem as problem:  # a file that cannot be read does not stop an upgrade
            stage.warn(f"the profile {profile.layout.profile_name} was not updated for this release: {problem.message}")
            continue
        for reason in dict.fromkeys(reasons):
            stage.note(f"update the profile {profile.layout.profile_name}, since {reason}")
