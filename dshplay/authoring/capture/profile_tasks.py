"""Captures one profile: its bundles, and what the two patch files say of its rows."""

import os
import re
from pathlib import Path
from typing import Any

from dshplay.authoring.capture.project_files import ProjectFiles
from dshplay.authoring.capture.task_writer import TaskWriter, Template
from dshplay.authoring.capture.team_tasks import TeamTasks
from dshplay.harness import packages
from dshplay.harness.composition import Layer, Patch, Row, is_file_name, is_insert
from dshplay.harness.layout import COMPANION_ROW, MANIFEST
from dshplay.harness.syntax.merge import ABSENT
from dshplay.harness.syntax.values import Js, same
from dshplay.profile.installer import Installer
from dshplay.profile.private_values import file_of, leaves
from dshplay.profile.profile import UserLayer
from dshplay.profile.stage import Stage


def difference(inherited: Any, config: Any, path: tuple[str, ...] = ()) -> tuple[Any, list[list[str]]]:
    """What to merge over `inherited`, and what to unset, to get `config`."""
    if not (isinstance(inherited, dict) and isinstance(config, dict)):
        return config, []
    changes, unset = {}, [[*path, key] for key in inherited if key not in config]
    for key, value in config.items():
        if not same(value, inherited.get(key, ABSENT)):
            change, gone = difference(inherited.get(key), value, (*path, key))
            unset += gone
            if not (gone and change == {}):
                changes[key] = change
    return changes, unset


def _switches(values: Patch) -> dict[str, Any]:
    """Take out of a row's keys those that dsh_row has arguments for."""
    kinds = {"disabled": bool | Js, "inject": list | dict | Js}
    return {key: values.pop(key) for key in kinds if isinstance(values.get(key), kinds[key])}


class ProfileTasks:
    def __init__(self, stage: Stage, out: TaskWriter, files: ProjectFiles) -> None:
        self.stage, self.profile, self.layout = stage, stage.profile, stage.layout
        self._out, self._files = out, files
        self._team = TeamTasks(stage, out)
        # As in a clone of someone's dotfiles. The rows of such a bundle cannot be seen.
        self.lacks_bundles = any(
            name in self.profile.bundles() and not self.profile.package_directory(name)
            for name in self.profile.dependencies()
        )

    def bundles(self) -> None:
        release, listed, name = self.stage.harness.release, self.profile.bundles(), self.layout.profile_name
        stock = {each: release.template_bundle_list(each) for each in release.templates()}
        template = name if name in stock else max(stock, key=lambda each: len(set(stock[each]) & set(listed)))
        dependencies = self.profile.dependencies()
        added = [
            each for each in listed if each not in stock[template] and (each in dependencies or each in release.bundles)
        ]
        arguments: dict[str, Any] = {} if name in stock else {"template": template}
        arguments |= {} if listed == [*stock[template], *added] else {"bundles": list(dict.fromkeys(listed))}
        self._out.task("dsh_profile", arguments)
        for each in dict.fromkeys([*added, *dependencies]):
            origin = self._origin(each, str(dependencies[each])) if each in dependencies else {}
            allowed = packages.section(self.stage.load(self.layout.workspace), "allowBuilds")
            builds = Installer(self.stage).allowed_builds(each) or [each] * any(
                runs is True and f"{key}@".startswith(f"{each}@") for key, runs in allowed.items()
            )
            self._out.task(
                "dsh_bundle",
                {
                    "name": each,
                    **origin,
                    **({} if each in listed else {"enabled": False}),
                    **({"allow_builds": builds} if builds else {}),
                },
            )

    def _origin(self, name: str, spec: str) -> dict[str, str]:
        if local := re.fullmatch(r"(?:file|link):(.*)", spec):
            path = Path(os.path.normpath(self.layout.profile / os.path.expanduser(local[1])))
            return {"source": self._files.take(path, f"bundles/{self.layout.profile_name}/{name}") or str(path)}
        if re.match(r"git|https?:|[\w-]+/[\w.-]+(?:#|$)", spec):
            return {"source": spec if ":" in spec else f"github:{spec}"}
        installed = packages.field(self.stage.load(self.layout.node_modules / name / MANIFEST), "version")
        return {"version": installed or spec.lstrip("^~=")}

    def reached(self, kind: UserLayer) -> set[int]:
        """The places in a patch file of the patches that do something in this profile, or may."""
        tree = self.profile.tree()
        skipped = {id(each.patch) for each in tree.skipped if not (self.lacks_bundles and each.reason == "unknown-id")}
        patches = next(layer.patches for layer in tree.layers if layer.kind == kind)
        return {place for place, patch in enumerate(patches) if id(patch) not in skipped}

    def layer(self, kind: UserLayer, leave: set[int]) -> None:
        """`leave` are the places of patches that another profile's play takes."""
        tree = self.profile.tree()
        layer = next(each for each in tree.layers if each.kind == kind)
        skipped = {id(each.patch): each.reason for each in tree.skipped}
        rows: dict[int, list[Row]] = {}
        for row in tree.rows():
            own = [each for at, each in row.history() if at is layer]
            if own and (row.reachable or row.layer is not layer):
                rows.setdefault(id(row.source if row.layer is layer else own[0]), []).append(row)
        for patch in (each for place, each in enumerate(layer.patches) if place not in leave):
            if self.lacks_bundles and skipped.get(id(patch)) == "unknown-id":
                self._unseen(layer, patch)
            elif id(patch) in skipped:
                self._out.comment(f"This patch does nothing ({skipped[id(patch)]})", patch)
            for row in rows.get(id(patch), ()):
                if row.id == COMPANION_ROW:
                    continue
                if isinstance(row.id, str) and tree.find(row.id) is row:
                    if not (layer.kind == "profile" and self._team.capture(row)):
                        self._row(layer, row)
                else:
                    self._out.comment("No task can name this row, since it has no id of its own", row.values)
                    label = row.id or row.name
                    self._out.left_out.append(f"the row {label} is only a comment, since it has no id of its own")

    def _unseen(self, layer: Layer, patch: Patch) -> None:
        """Keep a patch of a row that a bundle which is not installed here may bring."""
        entries = [each for each in patch["insert"] if isinstance(each, dict)] if is_insert(patch) else [patch]
        for entry in entries:
            values = {key: value for key, value in entry.items() if key not in ("id", "name", "insert")}
            arguments = {"id": entry.get("id")} | ({"layer": "home"} if layer.kind == "home" else {})
            if entry is not patch:
                self._copy_script(layer, entry.get("name"))
                arguments |= {"plugin": entry.get("name"), "group": patch["id"]}
            elif "name" in entry:
                arguments["expect_name"] = entry["name"]
            if "config" in values:
                arguments |= {"config": values.pop("config"), "merge": False}
            self._row_task(arguments | _switches(values), values)

    def _row_task(self, arguments: dict[str, Any], other_keys: Patch) -> None:
        for path in dict.fromkeys(filter(None, (file_of(self.layout, each) for each in leaves(arguments)))):
            secret = self._out.secret((self.stage.read(path) or b"").decode(errors="replace"), path.name)
            folder = Template("{{ dsh_home }}/" + path.parent.relative_to(self.layout.home).as_posix())
            self._out.task("file", {"path": folder, "state": "directory", "mode": "0700"})
            self._out.task("copy", {"content": secret, "dest": Template(f"{folder}/{path.name}"), "mode": "0600"})
        self._out.task("dsh_row", arguments | ({"keys": other_keys} if other_keys else {}))

    def _row(self, layer: Layer, row: Row) -> None:
        inserts = row.layer is layer
        above = ("home",) if layer.kind == "profile" else ()
        values = {
            key: value
            for at, each in row.history()
            if at is layer
            for key, value in each.items()
            if key not in ("id", "insert")
        }
        name = row.entry.get("name") if inserts else values.get("name")
        values.pop("name", None)
        arguments: dict[str, Any] = {"id": row.id} | ({"layer": "home"} if layer.kind == "home" else {})
        if inserts:
            self._copy_script(layer, name)
            arguments |= {"plugin": name} | ({"group": row.parent.id} if row.parent else {})
            if row.children and all(child.reachable for child in row.children):
                values.pop("config", None)  # its rows get tasks of their own
        elif hidden := {
            key: values.pop(key) for at, each in row.patches if at.kind in above for key in each if key in values
        }:
            self._out.comment("The home's patch file overrides this", {"id": row.id, **hidden})
        if name and not inserts:
            arguments["expect_name"] = name
        arguments |= _switches(values)
        if "config" in values:
            arguments |= self._config(
                ABSENT if inserts else row.value_under("config", layer.kind, *above), values.pop("config")
            )
        self._row_task(arguments, values)

    def _config(self, inherited: Any, config: Any) -> dict[str, Any]:
        if not isinstance(config, dict | list | Js):
            return {"config": config, "merge": False}
        changes, unset = difference(inherited, config)
        if isinstance(inherited, dict) and isinstance(config, dict) and len(unset) > max(2, len(config)):
            return {"config": config, "merge": False}
        paths = [path if any("." in key for key in path) else ".".join(path) for path in unset]
        return ({"config": changes} if changes != {} or not isinstance(inherited, dict) else {}) | (
            {"unset": paths} if paths else {}
        )

    def _copy_script(self, layer: Layer, name: Any) -> None:
        script = (
            Path(os.path.normpath(layer.path.parent / name))
            if layer.path and is_file_name(name) and not os.path.isabs(name)
            else None
        )
        if script and script.is_file() and script.is_relative_to(self.layout.home):
            self._files.copy_task(script)
