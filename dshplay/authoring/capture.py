"""Writes a playbook that reproduces an existing home."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.harness import dotenv, packages
from dshplay.harness.composition import Layer, Patch, Row, is_file_name
from dshplay.harness.layout import COMPANION_ROW, MANIFEST
from dshplay.harness.literal_secrets import holds_secret
from dshplay.harness.rulebook import severity
from dshplay.harness.syntax import writer
from dshplay.harness.syntax.merge import ABSENT
from dshplay.harness.syntax.values import Js, same
from dshplay.profile.checks.home import check_home
from dshplay.profile.installer import Installer
from dshplay.profile.profile import USER_LAYERS
from dshplay.profile.stage import Stage
from dshplay.profile.stored_secrets import learn_stored_secrets
from dshplay.secrets import mask_shapes, shapes
from dshplay.secrets.names import Secrecy, named_items
from dshplay.secrets.shapes import Found

_ONE_LINE = 100


class _Unsafe(writer.Tagged):
    tag = "!unsafe"


class _Template(str):
    """Text whose braces we wrote, and which is therefore meant to be rendered."""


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


def _code_in(value: Any) -> Iterator[Js]:
    if isinstance(value, Js):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _code_in(item)


class Capture:
    def __init__(self, stage: Stage) -> None:
        self.stage, self.profile, self.layout = stage, stage.profile, stage.layout
        self.lines: list[str] = []
        self.wanted_variables: list[str] = []
        self.left_out: list[tuple[str, str]] = []  # each row, and why
        self._variable_for: dict[str, str] = {}

    def playbook(self) -> str:
        stage, layout = self.stage, self.layout
        if not self.profile.exists():
            raise Problem(f"there is no profile at {layout.profile}", "check --home and --profile")
        learn_stored_secrets(stage)
        if pinned := stage.harness.pinned():
            self._task("dsh_runtime", {"version": pinned["version"]})
        self._bundles()
        for kind in USER_LAYERS:
            self._layer(next(layer for layer in self.profile.tree().layers if layer.kind == kind))
        self._secrets()
        self._service()
        home = re.sub(f"^{re.escape(str(Path.home()))}(?=/)", "~", str(layout.home))
        variables: dict[str, Any] = {"dsh_home": home, "dsh_profile": layout.profile_name}
        variables |= {"dsh_bin": str(stage.context.dsh_bin)} if stage.context.dsh_bin and not pinned else {}
        # An unknown key is only a warning in this home, but `apply` refuses to write one into another.
        findings = check_home(stage)
        accepted = sorted(
            {each.rule for each in findings if severity(each) == "error" or each.rule == "unknown-config-key"}
        )
        head = {
            "name": f"Captured from {home}",
            "hosts": "localhost",
            "vars": variables | ({"dsh_accept": accepted} if accepted else {}),
        }
        export = [f"# Export these secrets first: {', '.join(self.wanted_variables)}"] if self.wanted_variables else []
        return "\n".join(
            [*export, *writer.block([self._quoted(head)]), "  tasks:", *writer.indented(self.lines, 4), ""]
        )

    def _lookup(self, secret: str, name: str, conversion: str = "") -> str:
        """The expression that reads a secret from the environment. One that is used twice is asked for once."""
        if secret not in self._variable_for:
            name = re.sub(r"\W+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name), flags=re.ASCII).upper()
            while name in self.wanted_variables:
                name += "_"
            self.wanted_variables.append(name)
            self._variable_for[secret] = name
        return f"{{{{ lookup('env', '{self._variable_for[secret]}'){conversion} }}}}"

    def _secrets_in(self, key: str, text: str) -> list[Found]:
        """By name and shape, or as a value that the home keeps secret elsewhere."""
        found = shapes.find_under(key, text)
        for value in self.stage.secrets.certain:
            spans = (match.span() for match in re.finditer(re.escape(value), text))
            found += [Found(*span, "secret", Secrecy.CERTAIN) for span in spans]
        return shapes.merged(found)

    def _quoted(self, value: Any, owner: str = "", key: str = "") -> Any:
        """Write a value for a playbook: braces stay the harness's, and secrets become lookups."""
        if isinstance(value, dict):
            items = (self._quoted(item, owner, name) for name, item in named_items(value))
            return dict(zip(map(self._quoted, value), items, strict=True))
        if isinstance(value, list):
            return [self._quoted(item, owner, name or key) for name, item in named_items(value)]
        if type(value) is int and owner and self._secrets_in(key, str(value)):
            return _Template(self._lookup(str(value), f"{owner}_{key.lstrip('-')}", " | int"))
        if not isinstance(value, str) or isinstance(value, _Template):
            return value
        has_braces = "{{" in value or "{%" in value
        if not (found := self._secrets_in(key, value) if owner else []):
            return _Unsafe(value) if has_braces else value
        if "{" in value:  # which would not survive beside ours
            found = [found[0]._replace(start=0, end=len(value))]
        return _Template(
            shapes.replace(
                value, found, lambda each: self._lookup(value[each.start : each.end], f"{owner}_{each.name}")
            )
        )

    def _task(self, module: str, arguments: dict[str, Any]) -> None:
        owner = str(arguments.get("id") or arguments.get("name") or module)
        if any(map(holds_secret, _code_in(arguments))):
            why = "a `!!js` expression in it holds a secret; move that to .env"
            self._comment(f"This is left out, since {why}", {module: arguments})
            self.left_out.append((owner, why))
            return
        arguments = self._quoted(arguments, owner)
        line = f"- {module}: {writer.inline(arguments)}"
        self.lines += [line] if len(line) <= _ONE_LINE else writer.block([{module: arguments}])

    def _comment(self, why: str, patch: Patch) -> None:
        secrets = self.stage.secrets
        secrets.add_named(patch)
        lines = [mask_shapes(secrets.mask(line)) for line in writer.block([secrets.mask(patch)])]
        self.lines += [f"# {line}".rstrip() for line in (f"{why}:", *lines)]

    def _bundles(self) -> None:
        release, listed, name = self.stage.harness.release, self.profile.bundles(), self.layout.profile_name
        stock = {each: release.template_bundle_list(each) for each in release.templates()}
        template = name if name in stock else max(stock, key=lambda each: len(set(stock[each]) & set(listed)))
        dependencies = self.profile.dependencies()
        added = [
            each for each in listed if each not in stock[template] and (each in dependencies or each in release.bundles)
        ]
        arguments: dict[str, Any] = {} if name in stock else {"template": template}
        arguments |= {} if listed == [*stock[template], *added] else {"bundles": list(dict.fromkeys(listed))}
        self._task("dsh_profile", arguments)
        for each in dict.fromkeys([*added, *dependencies]):
            origin = self._origin(each, str(dependencies[each])) if each in dependencies else {}
            allowed = packages.section(self.stage.load(self.layout.workspace), "allowBuilds")
            builds = Installer(self.stage).allowed_builds(each) or [each] * any(
                runs is True and f"{key}@".startswith(f"{each}@") for key, runs in allowed.items()
            )
            self._task(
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
            return {"source": os.path.normpath(self.layout.profile / os.path.expanduser(local[1]))}
        if re.match(r"git|https?:|[\w-]+/[\w.-]+(?:#|$)", spec):
            return {"source": spec if ":" in spec else f"github:{spec}"}
        installed = packages.field(self.stage.load(self.layout.node_modules / name / MANIFEST), "version")
        return {"version": installed or spec.lstrip("^~=")}

    def _layer(self, layer: Layer) -> None:
        tree = self.profile.tree()
        skipped = {id(each.patch): each.reason for each in tree.skipped}
        rows: dict[int, list[Row]] = {}
        for row in tree.rows():
            own = [each for at, each in row.history() if at is layer]
            if own and (row.reachable or row.layer is not layer):
                rows.setdefault(id(row.source if row.layer is layer else own[0]), []).append(row)
        for patch in layer.patches:
            if id(patch) in skipped:
                self._comment(f"This patch does nothing ({skipped[id(patch)]})", patch)
            for row in rows.get(id(patch), ()):
                if row.id == COMPANION_ROW:
                    continue
                if isinstance(row.id, str) and tree.find(row.id) is row:
                    self._row(layer, row)
                else:
                    self._comment("No task can name this row, since it has no id of its own", row.values)
                    self.left_out.append((str(row.id or row.name), "it has no id of its own"))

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
            self._comment("The home's patch file overrides this", {"id": row.id, **hidden})
        if name and not inserts:
            arguments["expect_name"] = name
        for key, kinds in (("disabled", bool | Js), ("inject", list | dict | Js)):
            if isinstance(values.get(key), kinds):
                arguments[key] = values.pop(key)
        if "config" in values:
            arguments |= self._config(
                ABSENT if inserts else row.value_under("config", layer.kind, *above), values.pop("config")
            )
        self._task("dsh_row", arguments | ({"keys": values} if values else {}))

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
            folder = script.parent.relative_to(self.layout.home).as_posix()
            self._task("copy", {"src": str(script), "dest": _Template("{{ dsh_home }}/" + folder + "/")})

    def _secrets(self) -> None:
        source = self.stage.source(self.layout.env, private=True)
        names = [
            ("dsh_env", name) for name in dotenv.values(source.text if source else "") if not dotenv.stops_boot(name)
        ]
        names += [
            ("dsh_credential", name)
            for name in packages.section(self.stage.load(self.layout.credentials, private=True), "refs")
        ]
        for module, name in names:
            self.wanted_variables += [name] * (name not in self.wanted_variables)
            self._task(module, {"name": name, "value": _Template(f"{{{{ lookup('env', {name!r}) }}}}")})

    def _service(self) -> None:
        service, policy = self.stage.service(), self.stage.read_state(self.layout.policy)
        if service and service.profile == self.layout.profile_name:
            self._task("dsh_service", dict(service.declared))
            for module, key in (("dsh_resume_rules", "resume"), ("dsh_power_policy", "power")):
                if key in policy:
                    self._task(module, policy[key])
