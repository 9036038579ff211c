"""What an installed harness holds. It is asked once, and the answer is kept until its files change."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from dshplay import resources, store
from dshplay.errors import Problem
from dshplay.harness import packages, versions
from dshplay.harness.composition import Layer, Patch
from dshplay.harness.config_keys import PluginKeys
from dshplay.harness.defects import DEFECTS
from dshplay.harness.dotenv import ALLOWED_BY_SOME
from dshplay.harness.layout import MANIFEST, PATCH
from dshplay.harness.patchfile import patches_of
from dshplay.harness.syntax.document import parse
from dshplay.system import disk, programs

NO_TELEMETRY = {"DSH_TELEMETRY_DISABLED": "1", "DSH_TELEMETRY_MODE": "DISABLED"}
KEY_READER = resources.COMPANION / "config-keys.mjs"
_INSPECTOR = resources.COMPANION / "inspect.mjs"


def _stamp(path: str | Path) -> str:
    """Changes with any write: unlike the modification time, the change time cannot be set back."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{os.path.realpath(path)}:{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class Release:
    def __init__(self, executable: Path, directory: Path) -> None:
        report = disk.read_state(directory / "release.json")
        self.executable = executable
        self.directory = directory
        self.version: str = report["version"]
        self.packaged: bool = report["packaged"]
        self.packages = frozenset(report["packages"])
        self._subpaths: dict[str, list[str]] = report["subpaths"]
        self.bundles: dict[str, list[Patch]] = report["bundles"]
        # Where releases differ. Each was found by trying, since a version number says nothing of one not yet seen.
        self.patches_replaced_groups: bool = report["patches_replaced_groups"]
        self.allowed_in_env = frozenset(report["allowed_in_env"])
        self.imports_settings: bool = report["imports_settings"]
        self._plugins: dict[str, PluginKeys | None] = {}
        # A launcher script can stay the same while what it starts is replaced.
        self.current: bool = _stamp(report["origin"]) == report["origin_stamp"]

    @classmethod
    def of(cls, executable: Path, progress: Callable[[str], None] = lambda _: None) -> Release:
        if not executable.is_file():
            raise Problem(
                f"there is no harness at {executable}",
                "check `dsh_bin`, or install one with dsh_runtime",
                rule="no-harness",
            )

        def build(directory: Path) -> None:
            progress(f"reading the built-in bundles of {executable.name}")
            _inspect(executable, directory)

        inputs = f"{_stamp(executable)}{DEFECTS}".encode() + _INSPECTOR.read_bytes() + KEY_READER.read_bytes()
        name = f"releases/{hashlib.sha256(inputs).hexdigest()[:20]}"
        release = cls(executable, store.provide(name, build))
        if not release.current:
            disk.remove_tree(release.directory)
            release = cls(executable, store.provide(name, build))
        return release

    def layer(self, bundle: str) -> Layer:
        return Layer("bundle", bundle, None, self.bundles[bundle])

    def has_plugin(self, plugin: str) -> bool:
        """Whether the release has this package and, for `package/part`, exports that part."""
        package = packages.package_of(plugin)
        if package is None or package not in self.packages:
            return False
        exported, part = self._subpaths.get(package), "." + plugin.removeprefix(package)
        return part == "." or not exported or any(packages.matches_export(each, part) for each in exported)

    def plugin_keys(self, plugin: str) -> PluginKeys | None:
        """The config keys of a built-in plugin, if they are known."""
        if plugin not in self._plugins:
            self._plugins[plugin] = read_plugin_keys(_keys_file(self.directory, plugin))
        return self._plugins[plugin]

    def templates(self) -> list[str]:
        return sorted(os.listdir(self.directory / "templates"))

    def template_bundle_list(self, name: str) -> list[str]:
        bundles: list[str] = json.loads(self.template(name)[MANIFEST])["dsh"]["profile"]["bundles"]
        return bundles

    def template_bundles(self) -> set[str]:
        return {bundle for name in self.templates() for bundle in self.template_bundle_list(name)}

    def template(self, name: str) -> dict[str, bytes]:
        """The files that the harness writes for a new profile."""
        return {path.name: path.read_bytes() for path in (self.directory / "templates" / name).iterdir()}


def _keys_file(directory: Path, plugin: str) -> Path:
    """One file for each plugin, so that a run reads only those that it configures."""
    return directory / "plugins" / f"{hashlib.sha256(ascii(plugin).encode()).hexdigest()[:20]}.json"


def read_plugin_keys(path: Path) -> PluginKeys | None:
    content = disk.read_optional(path)
    try:
        return PluginKeys(**json.loads(content)) if content else None
    except (ValueError, TypeError):  # nothing is known of the plugin, or the file is damaged
        return None


def write_lone_row(profile: Path, script: Path, config: dict[str, Any]) -> None:
    """Make `profile` boot nothing but one of our scripts. The harness's packages can be imported from there."""
    row = {"id": "dshplay-inspect", "name": f"./dshplay-inspect/{script.name}", "config": config}
    manifest = json.loads(disk.read_optional(profile / MANIFEST) or "{}")
    manifest["dsh"] = {"profile": {"bundles": [], "patchReload": "startup"}}
    disk.make_private_directory(profile / "dshplay-inspect")
    for each in (script, KEY_READER):
        (profile / "dshplay-inspect" / each.name).write_bytes(each.read_bytes())
    disk.write_atomic(profile / MANIFEST, json.dumps(manifest).encode())
    disk.write_atomic(profile / PATCH, json.dumps([{"insert": [row]}]).encode())


def _inspect(executable: Path, out: Path) -> None:
    extract = {version: defects.extract for version, defects in DEFECTS.items()}
    config = {"out": str(out), "extract": extract, "envNames": ALLOWED_BY_SOME}
    with store.scratch() as home:
        write_lone_row(home / "profiles" / "inspect", _INSPECTOR, config)
        env = {"DSH_HOME": str(home), **NO_TELEMETRY}
        finished = programs.run([executable, "--profile", "inspect"], env=env, cwd=home, timeout=120)
    report = _take(out / "report.json")
    if not report:
        raise Problem(f"{executable} did not answer as a harness does:\n{finished.tail()}", _advice(executable))
    report["bundles"] = {
        name: [patch for text in texts for patch in patches_of(parse(name, text.encode()))]
        for name, texts in report["bundles"].items()
    }
    (out / "plugins").mkdir()
    for plugin, keys in _take(out / "plugins.json").items():
        _keys_file(out, plugin).write_bytes(json.dumps(keys).encode())
    disk.write_state(out / "release.json", report | {"origin_stamp": _stamp(report["origin"])})


def _advice(executable: Path) -> str:
    """An installation from npm runs under the host's Node, which may be too old for it."""
    with suppress(Problem, OSError, ValueError, LookupError, TypeError):
        wanted = json.loads((executable.resolve().parents[1] / MANIFEST).read_bytes())["engines"]["node"]
        installed = programs.run(["node", "--version"], timeout=30).stdout.strip().removeprefix("v")
        if not versions.satisfies(installed, wanted):
            return f"it asks for Node {wanted}, and this host has {installed}: install a newer Node"
    return "check `dsh_bin`"


def _take(path: Path) -> dict[str, Any]:
    """Read and remove a file that the inspector may have written."""
    written: dict[str, Any] = json.loads(disk.read_optional(path) or "{}")
    path.unlink(missing_ok=True)
    return written
