"""What one installed harness holds. It is asked once, and the answer is kept for as long as its files are the same."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path

from dshplay import resources, store
from dshplay.errors import Problem
from dshplay.harness.composition import Layer, Patch
from dshplay.harness.defects import DEFECTS
from dshplay.harness.layout import MANIFEST, PATCH
from dshplay.harness.patchfile import patches_of
from dshplay.harness.syntax.document import parse
from dshplay.system import disk, programs

NO_TELEMETRY = {"DSH_TELEMETRY_DISABLED": "1", "DSH_TELEMETRY_MODE": "DISABLED"}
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
        self.bundles: dict[str, list[Patch]] = report["bundles"]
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

        inputs = f"{_stamp(executable)}{DEFECTS}".encode() + _INSPECTOR.read_bytes()
        name = f"releases/{hashlib.sha256(inputs).hexdigest()[:20]}"
        release = cls(executable, store.provide(name, build))
        if not release.current:
            disk.remove_tree(release.directory)
            release = cls(executable, store.provide(name, build))
        return release

    def layer(self, bundle: str) -> Layer:
        return Layer("bundle", bundle, None, self.bundles[bundle])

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


def _inspect(executable: Path, out: Path) -> None:
    config = {"out": str(out), "extract": {version: defects.extract for version, defects in DEFECTS.items()}}
    with store.scratch() as home:
        profile = home / "profiles" / "inspect"
        profile.mkdir(parents=True)
        (profile / _INSPECTOR.name).write_bytes(_INSPECTOR.read_bytes())
        (profile / MANIFEST).write_text(json.dumps({"dsh": {"profile": {"bundles": [], "patchReload": "startup"}}}))
        row = {"id": "inspect", "name": f"./{_INSPECTOR.name}", "config": config}
        (profile / PATCH).write_text(json.dumps([{"insert": [row]}]))
        env = {"DSH_HOME": str(home), **NO_TELEMETRY}
        finished = programs.run([executable, "--profile", "inspect"], env=env, cwd=home, timeout=120)
    written = out / "report.json"
    if not written.exists():
        raise Problem(f"{executable} did not answer as a harness does:\n{finished.tail()}", "check `dsh_bin`")
    report = json.loads(written.read_bytes())
    written.unlink()
    report["bundles"] = {
        name: [patch for text in texts for patch in patches_of(parse(name, text.encode()))]
        for name, texts in report["bundles"].items()
    }
    disk.write_state(out / "release.json", report | {"origin_stamp": _stamp(report["origin"])})
