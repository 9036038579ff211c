"""Deciding when a profile's packages need installing, and staging the result. A failure touches nothing."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from dshplay.errors import Problem
from dshplay.harness import packages
from dshplay.harness.layout import ARCHIVES, LOCKFILE, MANIFEST, WORKSPACE
from dshplay.harness.syntax.document import parse
from dshplay.profile.repairs import repair
from dshplay.profile.stage import Stage
from dshplay.system import disk
from dshplay.system.native import WINDOWS

_RECEIPT = ".dshplay-receipt.json"


class Requirement(NamedTuple):
    """A package as the manifest should name it. `spec` None removes it; `archive` makes the tarball that it names."""

    name: str
    spec: str | None
    builds: tuple[str, ...] = ()
    archive: Callable[[], bytes] | None = None
    npmrc: tuple[tuple[str, str], ...] = ()
    pins: tuple[tuple[str, str], ...] = ()  # the version for each `PARENT>CHILD` among its dependencies


def _digest(directory: Path, files: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for name in files:
        digest.update(
            name.encode(errors="surrogateescape")
            + hashlib.sha256(disk.read_optional(directory / name) or b"\0").digest()
        )
    return digest.hexdigest()


def _own_files(directory: Path) -> list[str]:
    found = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    return sorted(path.as_posix() for path in found if "node_modules" not in path.parts)


def _pins(receipt: dict[str, Any]) -> dict[str, str]:
    return {selector: version for entry in receipt.values() for selector, version in entry.get("pins", {}).items()}


class Installer:
    """Stages packages. `upcoming` gives what the tasks below will require, so that one pnpm call serves them all."""

    def __init__(self, stage: Stage, upcoming: Callable[[], Iterable[Requirement]] = tuple) -> None:
        self._upcoming = upcoming
        self.stage = stage
        self.layout = stage.layout
        self._built: dict[str, Path] = {}
        self._batching = True
        # Packages that another task's pnpm call has already put right.
        self._refreshed: set[str] = set()
        self._removed_rows: dict[str, list[Any]] = {}
        self._settings: dict[str, tuple[str, str]] = {}  # each key of .npmrc, its value, and the package it is for

    def require(self, wanted: Requirement, also: Iterable[Requirement] = ()) -> None:
        """Stage one package. If pnpm has to run, it does `also` too, and what the tasks below will ask for."""
        held = self._holds(wanted)
        if not held:
            self._install_with(wanted, also)
        self._declare(wanted)
        if not held or wanted.name in self._refreshed:
            self._refreshed.discard(wanted.name)
            self.stage.note(f"install {wanted.name}" if wanted.spec else f"uninstall {wanted.name}")

    def rows_before_removal(self, name: str) -> list[Any]:
        return self._removed_rows.get(name) or self.stage.profile.rows_of(name)

    def complete(self) -> None:
        """Install what the manifest names and node_modules lacks."""
        profile = self.stage.profile
        missing = [
            Requirement(name, spec, tuple(self.allowed_builds(name)), pins=self._pins_of(name))
            for name, spec in profile.dependencies().items()
            if not profile.package_directory(name)
        ]
        if missing:
            self._install(missing)

    def _receipt(self) -> dict[str, Any]:
        return packages.section(self.stage.read_state(self.layout.node_modules / _RECEIPT), "packages")

    def allowed_builds(self, name: str) -> list[str]:
        return packages.field(self._receipt(), name, "builds") or []

    def installed_version(self, name: str) -> Any:
        return packages.field(self.stage.load(self.layout.node_modules / name / MANIFEST), "version")

    def integrity(self, name: str, version: str) -> Any:
        lock = self.stage.load(self.layout.profile / LOCKFILE)
        return packages.field(lock, "packages", f"{name}@{version}", "resolution", "integrity")

    def _pins_of(self, name: str) -> tuple[tuple[str, str], ...]:
        return tuple(packages.section(self._receipt(), name, "pins").items())

    def _has_pins(self, wanted: Requirement) -> bool:
        """A package that was installed before it was locked is left alone if it has those very versions."""
        installed = dict(self._pins_of(wanted.name))
        if installed or not wanted.pins:
            return not wanted.pins or installed == dict(wanted.pins)
        return all(self.integrity(selector.partition(">")[2], version) for selector, version in wanted.pins)

    def _holds(self, wanted: Requirement) -> bool:
        directory = self.stage.location(self.layout.node_modules / wanted.name)
        present = directory is not None and (directory / MANIFEST).exists()
        if wanted.spec is None:
            return not present or wanted.name not in self.stage.profile.dependencies()
        if directory is None or not present or not self._has_pins(wanted):
            return False
        entry = self._receipt().get(wanted.name)
        if entry is None:
            # Installed by someone else: all that we can tell is whether it is what the manifest asked for.
            named = self.stage.profile.dependencies().get(wanted.name) == wanted.spec
            exact = re.fullmatch(packages.EXACT_VERSION, wanted.spec)
            return not wanted.builds and (self.installed_version(wanted.name) == wanted.spec if exact else named)
        as_asked = (entry["spec"], entry["builds"]) == (wanted.spec, list(wanted.builds))
        return bool(as_asked and entry["digest"] == _digest(directory, entry["files"]))

    def _declare(self, wanted: Requirement) -> None:
        stage, profile = self.stage, self.stage.profile
        self._claim_settings(wanted)
        previous = str(profile.dependencies().get(wanted.name))
        if previous != wanted.spec and previous.startswith(f"file:{ARCHIVES}/") and ".." not in previous:
            stage.remove(self.layout.profile / previous.removeprefix("file:"), shown=False)
        profile.set_dependency(wanted.name, wanted.spec)
        archive = self.layout.profile / str(wanted.spec).removeprefix("file:")
        if wanted.archive and not stage.exists(archive):
            stage.mkdir(archive.parent, 0o700, shown=False)
            stage.write(archive, wanted.archive(), disk.PRIVATE, shown=False)
        if wanted.npmrc and self._configure(dict(wanted.npmrc)):
            stage.note("set the registry in .npmrc")

    def _claim_settings(self, wanted: Requirement) -> None:
        """Refuse two values for one key of .npmrc, or a package would come from a registry not its own."""
        for key, value in wanted.npmrc:
            claimed, owner = self._settings.get(key, (value, wanted.name))
            if claimed != value and owner != wanted.name:
                what = "token" if key.endswith("_authToken") else "registry"
                raise Problem(
                    f"{wanted.name} and {owner} would share one {what}, but their tasks name two",
                    "name the same one, or give one package by its tarball's address under `source`",
                )
            self._settings[key] = value, owner

    def _configure(self, settings: dict[str, str]) -> bool:
        path = self.layout.profile / ".npmrc"
        lines = (self.stage.read(path) or b"").decode(errors="surrogateescape").splitlines()
        missing = {key: value for key, value in settings.items() if f"{key}={value}" not in lines}
        if not missing:
            return False
        lines = [line for line in lines if line.partition("=")[0].strip() not in missing]
        text = "".join(f"{line}\n" for line in [*lines, *map("=".join, missing.items())])
        return self.stage.write(path, text.encode(errors="surrogateescape"), disk.PRIVATE, shown=False)

    def _install_with(self, wanted: Requirement, also: Iterable[Requirement]) -> None:
        later = [*also, *self._upcoming()] if self._batching else []
        others = {each.name: each for each in later if each.name != wanted.name}
        differing = [each for each in others.values() if not self._holds(each)]
        try:
            self._install([wanted, *differing])
            self._refreshed.update(each.name for each in differing)
        except Problem:
            if not differing:
                raise
            # One by one from here, so that the failure lands on the task that causes it.
            self._batching = False
            self._install([wanted])

    def _install(self, batch: list[Requirement]) -> None:
        stage = self.stage
        receipt = dict(self._receipt())
        self._removed_rows |= {each.name: stage.profile.rows_of(each.name) for each in batch if each.spec is None}
        writes, notes = len(stage.writes), len(stage.notes)
        try:
            for each in batch:
                self._declare(each)
                receipt[each.name] = {"spec": each.spec, "builds": list(each.builds), "pins": dict(each.pins)}
            dependencies = stage.profile.dependencies()
            receipt = {name: entry for name, entry in receipt.items() if entry["spec"] == dependencies.get(name, "")}
            asked = [(name, entry["builds"], entry.get("pins")) for name, entry in receipt.items()]
            key = json.dumps([dependencies, asked])
            if key not in self._built or not (self._built[key] / "node_modules").exists():
                stage.context.progress("pnpm install: " + ", ".join(each.name for each in batch))
                self._built[key] = self._build(receipt, batch)
        finally:
            stage.rewind(writes)
            del stage.notes[notes:]
        built = self._built[key]
        stage.move_in(self.layout.node_modules, built / "node_modules")
        stage.write(self.layout.profile / LOCKFILE, disk.read_optional(built / LOCKFILE) or b"", shown=False)
        stage.save(self.layout.workspace, parse(WORKSPACE, (built / WORKSPACE).read_bytes()).value, shown=False)
        if WINDOWS and stage.exists(self.layout.profile_state / "repairs"):
            repair(stage, stage.profile)  # they are copies there, which pnpm does not make

    def _build(self, receipt: dict[str, Any], batch: list[Requirement]) -> Path:
        from dshplay.profile import pnpm  # start-up cost: only a change needs it

        directory = pnpm.mirror(self.stage)
        dependencies = self.stage.profile.dependencies()
        settings = self.stage.load(self.layout.workspace) or {"nodeLinker": "hoisted", "autoInstallPeers": False}
        if not isinstance(settings, dict):
            pnpm.refuse_bad_settings(self.stage)
        allowed = {name for entry in receipt.values() for name in entry["builds"]}
        # What we allowed earlier, and any key for an older copy of these packages, is decided afresh.
        ours = {name for entry in self._receipt().values() for name in entry["builds"]} | {each.name for each in batch}
        earlier = packages.section(settings, "allowBuilds")
        builds = {
            key: value for key, value in earlier.items() if pnpm.package_in(key) not in ours and isinstance(value, bool)
        }
        builds |= dict.fromkeys(sorted(name for name in allowed if ":" not in str(dependencies.get(name))), True)
        builds |= {
            f"{name}@{entry['spec']}": name in allowed for name, entry in receipt.items() if ":" in entry["spec"]
        }
        listed, were_ours = packages.section(settings, "overrides"), _pins(self._receipt())
        settings = {key: value for key, value in settings.items() if key != "overrides"}  # the stage's own must stay
        if overrides := _pins(receipt) | {key: listed[key] for key in listed if listed[key] != were_ours.get(key)}:
            settings["overrides"] = overrides
        pnpm.install(self.stage, directory, settings, builds, allowed)
        modules = directory / "node_modules"
        modules.mkdir(exist_ok=True)
        for name, entry in receipt.items():
            files = _own_files(modules / name)
            receipt[name] = entry | {"files": files, "digest": _digest(modules / name, files)}
        disk.write_state(modules / _RECEIPT, {"packages": receipt})
        if self.stage.context.check:
            pnpm.anchor_links(directory, self.stage.resolve(self.layout.profile))
        pnpm.carry_over_unmanaged(self.stage, modules)
        return directory
