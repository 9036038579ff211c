"""Bringing one row to what a task asks for, in the way that the harness will honour."""

from collections.abc import Callable
from typing import Any, NamedTuple

from dshplay.errors import Problem, did_you_mean
from dshplay.harness import restated, rows
from dshplay.harness.composition import Patch, Row, Tree, child_entries, presets_holding, walk_entries
from dshplay.harness.syntax.merge import ABSENT, KeyPath, overlay, without
from dshplay.harness.syntax.values import same
from dshplay.profile import ignored_keys, old_settings
from dshplay.profile.plugin_code import known_keys
from dshplay.profile.profile import Profile, UserLayer

GROUP_PLUGINS = ("cordis:group", "@deepseek-ai/cordis-plugin-group")


class RowSpec(NamedTuple):
    """`values` holds the top-level keys to set; `config` among them is merged unless `merge` is off."""

    id: Any
    values: Patch
    merge: bool = True
    unset: tuple[KeyPath, ...] = ()
    plugin: str | None = None
    expect_name: str | None = None
    group: Any = None
    preset: str | None = None

    def applied_to(self, current: Patch) -> Patch:
        """The keys of a row that this sets, with their new values."""
        values = dict(self.values)
        if self.merge and "config" in values:
            values["config"] = overlay(current.get("config"), values["config"])
        if self.unset and "config" in (merged := current | values):
            values["config"] = merged["config"]
            for path in self.unset:
                values["config"] = without(values["config"], path)
        return values

    def asked(self, prefix: KeyPath = ()) -> list[KeyPath]:
        paths = [*restated.leaf_paths(self.values["config"])] if self.values.get("config") else []
        if not prefix:
            return [*paths, *self.unset]
        others = [(*prefix, key) for key in self.values if key != "config"]
        return [*others, *((*prefix, "config", *path) for path in (*paths, *self.unset))]

    def new_entry(self) -> Patch:
        entry = {"id": self.id, "name": self.plugin}
        if self.plugin in GROUP_PLUGINS:
            entry |= {"group": True, "config": []}
        return entry | self.applied_to(entry)


class RowEditor:
    def __init__(self, profile: Profile, kind: UserLayer, accepted: frozenset[str]) -> None:
        self.profile, self.kind, self.accepted = profile, kind, accepted
        self.above = ("home",) if kind == "profile" else ()

    def present(self, spec: RowSpec) -> None:
        tree = self.profile.tree(about=spec.id if spec.group is None and not spec.preset else None)
        row = tree.find(spec.id)
        if spec.preset:
            self._edit_inside(_preset(tree, spec.preset), spec)
        elif spec.plugin and not (row and row.layer.kind == self.kind and not row.replaced):
            self._insert(tree, spec, row)
        elif row and not row.replaced:
            self._edit(tree, row, spec)
        elif hidden := next((each for each in self.profile.tree().rows() if each.id == spec.id), None):
            while not hidden.reachable and hidden.parent:
                hidden = hidden.parent
            self._edit_inside(hidden, spec)
        else:
            raise _unknown(self.profile.tree(), spec.id)

    def absent(self, spec: RowSpec) -> None:
        if spec.preset:
            self._restore_inside(_preset(self.profile.tree(), spec.preset), lambda row_id: row_id == spec.id)
        else:
            self._remove(lambda row_id: row_id == spec.id)

    def keep_only(self, declared: list[dict[str, Any]]) -> None:
        """Remove what this layer says of every row that is not declared."""
        tree = self.profile.tree()
        kept = {each["id"] for each in declared if not each.get("preset")} | {each.get("group") for each in declared}
        for row in tree.rows():
            if row.preset_entries() is not None and row.id not in kept:
                inside = {each["id"] for each in declared if each.get("preset") in row.preset_names()}
                if inside:
                    kept.add(row.id)
                    self._restore_inside(row, lambda row_id, inside=inside: row_id not in inside)  # type: ignore[misc]
            holder = row.parent if row.id in kept else None
            while holder:
                if holder.layer.kind == self.kind or not row.reachable:
                    kept.add(holder.id)
                holder = holder.parent
        self._remove(lambda row_id: row_id is None or row_id not in list(kept))

    def _remove(self, unwanted: Callable[[Any], bool]) -> None:
        self.profile.set_patches(self.kind, rows.without_rows(self.profile.patches(self.kind), unwanted))
        for row_id in filter(unwanted, list(self._records())):
            self._remember(row_id, None)

    def _insert(self, tree: Tree, spec: RowSpec, taken: Row | None, carried: Patch | None = None) -> None:
        """`carried` are the values of a row that moves here from another group."""
        if taken and not taken.replaced and "duplicate-id" not in self.accepted:
            fix = "leave out `plugin` to change that row, or choose another id"
            raise Problem(f"the id '{spec.id}' is taken by a row of {taken.layer.label}", fix, rule="duplicate-id")
        if spec.group is not None:
            group = tree.find(spec.group)
            if group is None or not group.values.get("group"):
                groups = [row.id for row in tree.rows() if row.values.get("group")]
                fix = did_you_mean(spec.group, groups, "insert it first, with `plugin: cordis:group`")
                raise Problem(f"there is no group '{spec.group}'", fix, rule="unknown-id")
            self._refuse_override(group, {"config": None})
        self._refuse_ignored_keys(spec, spec.plugin)
        entry = (spec if carried is None else spec._replace(values=carried)).new_entry()
        self._outrank_settings(spec, entry)
        patches = rows.with_insert(self.profile.patches(self.kind), entry, spec.group)
        self.profile.set_patches(self.kind, patches, only=spec.id if spec.group is None else None)

    def _edit(self, tree: Tree, row: Row, spec: RowSpec) -> None:
        if spec.expect_name and spec.expect_name not in (row.name, row.entry.get("name")):
            message = f"the row '{row.id}' is {row.name}, not {spec.expect_name}"
            raise Problem(message, "check that it is still the plugin that you mean", rule="name-mismatch")
        if spec.group is not None and (row.parent.id if row.parent else None) != spec.group:
            if not spec.plugin:
                raise Problem(f"the row '{row.id}' is not in the group '{spec.group}'", "leave out `group`")
            self._remove(lambda row_id: row_id == spec.id)
            return self._insert(self.profile.tree(), spec, None, self._carried(row, spec))
        if spec.plugin and spec.plugin != row.entry.get("name"):
            renamed = row.entry | {"name": spec.plugin}
            self.profile.set_patches(self.kind, rows.swap(self.profile.patches(self.kind), row.entry, renamed))
            return self.present(spec)
        values = spec.applied_to(self._current(row))
        self._refuse_shadow(tree, row, values)
        self._refuse_ignored_keys(spec, row.name)
        self._outrank_settings(spec, values)
        return self._set(row, values, spec.asked() if spec.merge else None, spec.expect_name)

    def _carried(self, row: Row, spec: RowSpec) -> Patch:
        current = {key: value for key, value in self._current(row).items() if key not in ("id", "name")}
        return current | spec.applied_to(current)

    def _current(self, row: Row) -> Patch:
        values = {key: row.value_under(key, *self.above) for key in row.values}
        return {key: value for key, value in values.items() if value is not ABSENT}

    def _set(self, row: Row, values: Patch, asked: list[KeyPath] | None, guard: str | None = None) -> None:
        """`asked` is None when the config is given whole, so that nothing in it is restated."""
        self._refuse_override(row, values)
        current = self._current(row)
        if "config" in values:
            own = row.layer.kind == self.kind or any(
                "config" in each and layer.kind == self.kind for layer, each in row.patches
            )
            earlier = self._records().get(row.id)
            restates = not own and not same(values["config"], current.get("config", ABSENT))
            if asked is None:
                self._remember(row.id, None)
            elif restates or (own and earlier):
                inherited = earlier["inherited"] if own and earlier else self._inherited(row)
                self._remember(row.id, restated.record(inherited, asked, earlier if own else None))
        changed = {key: value for key, value in values.items() if not same(value, current.get(key, ABSENT))}
        if changed:
            is_new = all(layer.kind != self.kind for layer, _ in row.history())
            changed = {"name": row.name, **changed} if guard and is_new else changed
            patches = rows.with_values(self.profile.patches(self.kind), self.kind, row, changed)
            alone = (
                not row.children and not row.parent and (row.layer.kind != self.kind or len(row.source["insert"]) == 1)
            )
            self.profile.set_patches(self.kind, patches, only=row.id if alone else None)

    def _inherited(self, row: Row) -> Any:
        return row.value_under("config", self.kind, *self.above)

    def _refuse_override(self, row: Row, values: Patch) -> None:
        for layer, each in row.history():
            keys = sorted(values.keys() & each.keys())
            if layer.kind in self.above and (keys or each is row.entry):
                message = (
                    f"{layer.label} sets {', '.join(keys) or 'up'} the row '{row.id}', and it wins over the profile"
                )
                message = message.replace(" the row", " of the row") if keys else message
                raise Problem(message, "use `layer: home`, or remove that patch", rule="overridden")

    def _refuse_shadow(self, tree: Tree, row: Row, values: Patch) -> None:
        stays_off = row.stays_off() and values.get("disabled", True) is True
        if values and stays_off and "preset-row" not in self.accepted and (presets := presets_holding(tree, row.id)):
            message = f"agents get '{row.id}' from their preset; the top-level row of that id is switched off"
            raise Problem(message, f"add `preset`, one of: {', '.join(presets)}", rule="preset-row")

    def _refuse_ignored_keys(self, spec: RowSpec, plugin: Any) -> None:
        """For the harness's own plugins. The others' keys are checked before the commit, which may read schemas."""
        config = spec.values.get("config")
        if not isinstance(config, dict) or not isinstance(plugin, str) or ignored_keys.RULE in self.accepted:
            return
        for key in ignored_keys.in_config(spec.id, known_keys(self.profile, plugin, third_party=False), config):
            if key.certain:
                raise key.problem()

    def _outrank_settings(self, spec: RowSpec, values: Patch) -> None:
        if "config" in values:
            old_settings.stop_overriding(self.profile, spec.id, values["config"], spec.asked() if spec.merge else [()])

    # Rows that sit in another row's `config`

    def _edit_inside(self, holder: Row, spec: RowSpec) -> None:
        config = self._current(holder).get("config")
        entries = _entries(config)
        found = [
            entry for entry, group in rows.nested(entries) if entry.get("id") == spec.id and spec.group in (None, group)
        ]
        if found:
            entry = found[-1]
            if spec.expect_name and spec.expect_name != entry.get("name"):
                raise Problem(
                    f"the row '{spec.id}' is {entry.get('name')}, not {spec.expect_name}", rule="name-mismatch"
                )
            self._refuse_ignored_keys(spec, spec.plugin or entry.get("name"))
            config = rows.swap(
                config, entry, entry | ({"name": spec.plugin} if spec.plugin else {}) | spec.applied_to(entry)
            )
        elif spec.plugin:
            groups = [entry for entry in walk_entries(entries) if entry.get("id") == spec.group and entry.get("group")]
            if spec.group is not None and not (groups and isinstance(groups[-1].get("config"), list)):
                raise Problem(f"{holder.id} has no group '{spec.group}'", "leave out `group`", rule="unknown-id")
            self._refuse_ignored_keys(spec, spec.plugin)
            siblings = groups[-1]["config"] if spec.group is not None else entries
            config = rows.swap(config, siblings, [*siblings, spec.new_entry()])
        else:
            fix = did_you_mean(
                spec.id, (entry.get("id") for entry in walk_entries(entries)), "add `plugin` to insert it"
            )
            raise Problem(f"{holder.id} has no row '{spec.id}'", fix, rule="unknown-id")
        self._set(holder, {"config": config}, spec.asked(("plugins", spec.id) if spec.preset else (spec.id,)))

    def _restore_inside(self, holder: Row, unwanted: Callable[[Any], bool]) -> None:
        inherited, config = self._inherited(holder), self._current(holder).get("config")
        originals = {entry.get("id"): entry for entry in walk_entries(_entries(inherited))}

        def restore(entries: list[Any]) -> list[Any]:
            restored = []
            for entry in entries:
                if child_entries(entry) and (entry.get("id") in originals or not unwanted(entry.get("id"))):
                    base = originals[entry["id"]] if unwanted(entry.get("id")) else entry
                    restored.append(base | {"config": restore(entry["config"])})
                elif not unwanted(entry.get("id")):
                    restored.append(entry)
                elif entry.get("id") in originals:
                    restored.append(originals[entry.get("id")])
            return restored

        config = rows.swap(config, _entries(config), restore(_entries(config)))
        own = [patch for layer, patch in holder.patches if layer.kind == self.kind]
        if own and same(config, inherited) and all(patch.keys() <= {"id", "name", "config"} for patch in own):
            self._remove(lambda row_id: row_id == holder.id)
        elif own or holder.layer.kind == self.kind:
            self._set(holder, {"config": config}, [])

    # Restated keys

    def _state(self) -> dict[str, Any]:
        return self.profile.files.read_state(self.profile.layout.profile_state / "restated.json")

    def _records(self) -> dict[Any, restated.Record]:
        records: dict[Any, restated.Record] = self._state().get(self.kind, {})
        return records

    def _remember(self, row_id: Any, record: restated.Record | None) -> None:
        records = self._records()
        if not same(records.get(row_id), record):
            records = records | {row_id: record} if record else {key: records[key] for key in records if key != row_id}
            state = {kind: each for kind, each in (self._state() | {self.kind: records}).items() if each}
            with self.profile.keeping_tree():
                self.profile.files.write_state(self.profile.layout.profile_state / "restated.json", state)

    def rename_record(self, old_id: Any, new_id: Any) -> None:
        """Let the restated keys of a row that a release has renamed go on following their bundle."""
        if record := self._records().get(old_id):
            self._remember(old_id, None)
            self._remember(new_id, record)

    def follow(self, only: Any = None) -> None:
        """Bring restated keys up to date with what the rows now inherit."""
        records = self._records()
        for row_id in list(records) if only is None else [only] if only in records else []:
            row, record = self.profile.tree(about=row_id).find(row_id), records[row_id]
            if row is None:
                continue  # its bundle is switched off, and may come back
            if not any(layer.kind == self.kind and "config" in patch for layer, patch in row.patches):
                self._remember(row_id, None)
            elif not same((updated := restated.record(self._inherited(row), [], record)), record):
                config = restated.follow(self._current(row)["config"], record, self._inherited(row))
                self._remember(row_id, updated)
                patches = rows.with_values(self.profile.patches(self.kind), self.kind, row, {"config": config})
                self.profile.set_patches(self.kind, patches, only=None if row.children else row_id)


def _entries(config: Any) -> list[Any]:
    entries = config.get("plugins") if isinstance(config, dict) else config
    return entries if isinstance(entries, list) else []


def _preset(tree: Tree, name: str) -> Row:
    presets = [row for row in tree.rows() if row.preset_entries() is not None]
    for row in reversed(presets):
        if name in row.preset_names():
            return row
    names = [str(row.preset_names()[0]) for row in presets]
    fix = did_you_mean(
        name, names, f"it has {', '.join(names)}" if names else "this harness keeps no presets in its rows"
    )
    raise Problem(f"the profile has no preset '{name}'", fix, rule="unknown-id")


def _unknown(tree: Tree, row_id: Any) -> Problem:
    if presets := presets_holding(tree, row_id):
        return Problem(
            f"the row '{row_id}' is inside a preset", f"add `preset`, one of: {', '.join(presets)}", rule="unknown-id"
        )
    named = [row.id for row in tree.rows() if row.name == row_id]
    fix = f"that is a package; its row is '{named[0]}'" if named else "add `plugin` to insert a new row"
    fix = fix if named else did_you_mean(row_id, (row.id for row in tree.rows()), fix)
    return Problem(f"no row has the id '{row_id}'", fix, rule="unknown-id")
