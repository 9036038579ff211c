"""Builds agent presets from others, and keeps what a person has changed in them.

The harness's presets do not inherit: each lists all of its rows. So for each declared preset we remember the rows
that we last made, and can then tell a change of its base or of its task from a change made by hand.
"""

from typing import Any, NamedTuple

from dshplay.errors import Problem, did_you_mean
from dshplay.harness import packages, rows, team_rows
from dshplay.harness.composition import PRESET_PLUGIN, Patch, Row, walk_entries
from dshplay.harness.syntax.merge import ABSENT, overlay, three_way
from dshplay.harness.syntax.values import same
from dshplay.language.arguments import BadArgument
from dshplay.profile.row_edits import RowSpec
from dshplay.profile.stage import Stage


class Recipe(NamedTuple):
    """How a preset's rows are made from those of its base."""

    based_on: str | None
    persona: str | None
    plugins: list[Patch]
    without: list[str]

    def applied_to(self, entries: list[Any]) -> list[Any]:
        persona = {"id": "persona", "name": team_rows.PERSONA_PLUGIN, "config": {"prefix": self.persona}}
        for wanted in [*([] if self.persona is None else [persona]), *self.plugins]:
            entry = _find(entries, wanted["id"])
            entries = rows.swap(entries, entry, overlay(entry, wanted)) if entry else [*entries, wanted]
        for row_id in self.without:
            if entry := _find(entries, row_id):
                entries = rows.swap(entries, entry, ABSENT)
        return entries


def _find(entries: list[Any], row_id: Any) -> Patch | None:
    return next((entry for entry in walk_entries(entries) if entry.get("id") == row_id), None)


def _shipped(row: Row | None) -> list[Any] | None:
    """The preset's rows as its bundle has them."""
    entries = packages.field(row.value_under("config", "profile", "home"), "plugins") if row else None
    return entries if isinstance(entries, list) else None


class Presets:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._path = stage.layout.state / "presets" / f"{stage.layout.profile_name}.json"

    def rows(self) -> dict[str, Row]:
        return team_rows.presets(self._stage.profile.tree())

    def records(self) -> dict[str, Any]:
        """Each declared preset's `recipe`, and the rows that it `made`."""
        return self._stage.read_state(self._path)

    def made(self, name: str) -> list[Any]:
        return packages.field(self.records(), name, "made") or []

    def is_coming(self, name: str) -> bool:
        """Whether a task of this play declares the preset."""
        return any(claim.kind == "preset" and claim.name in (name, None) for claim in self._stage.context.claims)

    def ensure(self, name: str) -> Row:
        """Find a preset's row, or insert an empty one."""
        if name not in self.rows():
            release = self._stage.harness.release
            if PRESET_PLUGIN not in release.packages:
                fix = "use 0.2.1rc2 or later, or `copy` a preset's folder into the home's .agent-presets"
                raise Problem(f"the harness {release.version} does not keep presets in rows", fix)
            config = {"id": name, "plugins": []}
            self._stage.rows().present(RowSpec(f"preset-{name}", {"config": config}, plugin=PRESET_PLUGIN))
        return self.rows()[name]

    def declare(self, name: str, recipe: Recipe, ancestors: tuple[str, ...] = ()) -> None:
        """Bring the preset, and those that are based on it, to their recipes."""
        if name in ancestors:
            message = f"the presets {', '.join(ancestors)} are based on each other"
            raise BadArgument("based_on", message, "base one of them on `standard`")
        row = self.ensure(name)
        current, record = row.preset_entries() or [], self.records().get(name)
        base = self._base(name, recipe)
        made = [] if base is None else recipe.applied_to(base)
        last_made = record["made"] if record else _shipped(row)
        if last_made:
            entries = three_way(last_made, current, made, lambda _path, _by_hand, declared: declared)
        elif not recipe.based_on:
            entries = current
        else:
            own = {entry.get("id") for entry in walk_entries(made)}
            entries = [*made, *(entry for entry in current if packages.field(entry, "id") not in own)]
        if base is not None:
            entries = recipe.applied_to(entries)
            _check(recipe, [*base, *current, *(record["made"] if record else [])], entries, record)
        if not same(entries, current):
            self._stage.rows(team_rows.layer_of(row)).present(RowSpec(row.id, {"config": {"plugins": entries}}))
        self._stage.write_state(self._path, self.records() | {name: {"recipe": recipe._asdict(), "made": made}})
        for other, each in self.records().items():
            if other != name and each["recipe"]["based_on"] == name and other in self.rows():
                self.declare(other, Recipe(**each["recipe"]), (*ancestors, name))

    def _base(self, name: str, recipe: Recipe) -> list[Any] | None:
        """The rows to start from. None if a task further down has yet to make them."""
        known = self.rows()
        if recipe.based_on in (None, name):
            return _shipped(known[name]) or []
        based_on = str(recipe.based_on)
        if (shipped := _shipped(known.get(based_on))) is not None:
            return shipped
        its_recipe = packages.section(self.records(), based_on, "recipe") if based_on in known else {}
        if its_recipe.get("based_on") or its_recipe.get("plugins"):
            return self.made(based_on) or None
        if not its_recipe and self.is_coming(based_on):
            return None
        if based_on not in known:
            others = [each for each in known if each != name]
            fix = did_you_mean(based_on, others, f"it has {', '.join(others)}")
            raise BadArgument("based_on", f"the profile has no preset '{based_on}'", fix)
        return known[based_on].preset_entries()

    def remove(self, name: str) -> None:
        """Take away a preset, or restore one that a bundle ships."""
        row = self.rows().get(name)
        if row:
            self._stage.rows(team_rows.layer_of(row)).absent(RowSpec(row.id, {}))
        self.forget_all_but(self.records().keys() - {name})
        if name not in self.rows():
            self.stop_being_default(name)

    def forget_all_but(self, names: set[str]) -> None:
        self._stage.write_state(self._path, {name: each for name, each in self.records().items() if name in names})

    def make_default(self, name: str) -> None:
        # The key that the page sets. Unlike `default`, it changes in a running harness.
        self._edit_registry({"selectedDefault": name}, ())

    def stop_being_default(self, name: str) -> None:
        row = self._stage.profile.tree().find(team_rows.PRESET_REGISTRY_ROW)
        config = team_rows.config_of(row)
        if config.get("selectedDefault") == name:
            self._edit_registry({}, (("selectedDefault",),))
        if row and config.get("default") == name:
            self._edit_registry({"default": packages.field(row.entry, "config", "default")}, ())

    def _edit_registry(self, config: Patch, unset: tuple[tuple[str, ...], ...]) -> None:
        layer = team_rows.layer_of(self._stage.profile.tree().find(team_rows.PRESET_REGISTRY_ROW))
        self._stage.rows(layer).present(RowSpec(team_rows.PRESET_REGISTRY_ROW, {"config": config}, unset=unset))


def _check(recipe: Recipe, before: list[Any], entries: list[Any], record: dict[str, Any] | None) -> None:
    known = [entry.get("id") for entry in walk_entries(before)]
    for row_id in recipe.without:
        if row_id not in known and row_id not in (record["recipe"]["without"] if record else ()):
            fix = did_you_mean(row_id, known, "`dshplay doc preset-standard` lists the rows of that preset")
            raise BadArgument("without", f"the preset has no row '{row_id}'", fix)
    for wanted in recipe.plugins:
        if "name" not in (_find(entries, wanted["id"]) or {"name": None}):
            fix = did_you_mean(wanted["id"], known, "add the plugin's `name` to insert it")
            raise BadArgument("plugins", f"the preset has no row '{wanted['id']}'", fix)
