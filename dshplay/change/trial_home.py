"""A throw-away copy of a staged home: its profile and plugins, without its sessions, schedules or secrets."""

from __future__ import annotations

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from dshplay.harness import dotenv, packages, rows
from dshplay.harness.composition import is_file_name, walk_entries
from dshplay.harness.layout import Layout
from dshplay.harness.syntax.values import to_json_form
from dshplay.profile.profile import USER_LAYERS, UserLayer
from dshplay.profile.stage import Stage
from dshplay.secrets import is_literal_secret, is_secret_name
from dshplay.system import disk
from dshplay.system.native import WINDOWS, filesystem

PLACEHOLDER = "placeholder"


def without_secrets(values: dict[str, str]) -> dict[str, str]:
    return {
        name: PLACEHOLDER if is_secret_name(name) or is_literal_secret("", value) else value
        for name, value in values.items()
    }


class TrialHome:
    def __init__(self, stage: Stage, directory: Path) -> None:
        self.stage, self.live = stage, stage.layout
        self.layout = Layout(directory, "desktop-copy" if self.live.is_desktop else self.live.profile_name)
        self._profile = stage.resolve(self.live.profile)
        self._copy(self._profile, self.layout.profile)
        self._copy(stage.resolve(self.live.profile.parent / "node_modules"), directory / "profiles" / "node_modules")
        self._copy(stage.resolve(self.live.home / "settings.yaml"), directory / "settings.yaml")
        for name in ("package.json.lock", "cordis.yml"):
            (self.layout.profile / name).unlink(missing_ok=True)
        for kind in USER_LAYERS:
            self._copy_patches(kind)
        self._write_placeholders()

    def _copy(self, source: Path, copy: Path) -> None:
        stage = self.stage
        entry, backing = stage.stat(source, follow=False), stage.location(source)
        if entry.kind in ("absent", "special") or os.path.lexists(copy):
            return
        disk.make_private_directory(copy.parent)
        if entry.kind == "link":
            target = stage.resolve(source)
            is_inside = target.is_relative_to(self._profile)
            if is_inside and not WINDOWS:
                copy.symlink_to(self.layout.profile / target.relative_to(self._profile))
            elif is_inside or stage.stat(target).kind == "file":
                self._copy(target, copy)  # the harness writes to some of these
            elif target.exists():
                filesystem.make_link(copy, target)
        elif entry.kind == "directory":
            copy.mkdir()
            for name in stage.listdir(source):
                with suppress(FileNotFoundError):  # the live harness's temporary files come and go
                    self._copy(source / name, copy / name)
        elif entry.data is None and backing:
            _clone(backing, copy, share="node_modules" in source.parts)
        else:
            copy.write_bytes(stage.read(source) or b"")

    def _copy_patches(self, kind: UserLayer) -> None:
        """A relative plugin path must still lead to its file."""
        path = self.stage.profile.patch_path(kind)
        original = patches = self.stage.profile.patches(kind)
        for entry in walk_entries(entry for patch in original for entry in patch.get("insert") or ()):
            name: Any = entry.get("name")
            if not is_file_name(name) or os.path.isabs(name):
                continue
            script = Path(os.path.normpath(path.parent / name))
            if script.is_relative_to(self.live.home):
                # With its folder, for what it imports; but never the whole home.
                part = script if script.parent in (self.live.home, self.live.profile.parent) else script.parent
                self._copy(self.stage.resolve(part), self.layout.home / part.relative_to(self.live.home))
            else:
                patches = rows.swap(patches, entry, entry | {"name": str(script)})
        copy = self.layout.patch if kind == "profile" else self.layout.home_patch
        if patches is not original:
            disk.write_atomic(copy, json.dumps(patches, default=to_json_form).encode())
        else:
            self._copy(self.stage.resolve(path), copy)

    def _write_placeholders(self) -> None:
        refs = packages.section(self.stage.load(self.live.credentials, private=True), "refs")
        disk.write_atomic(
            self.layout.credentials, json.dumps({"version": 1, "refs": dict.fromkeys(refs, PLACEHOLDER)}).encode()
        )
        source = self.stage.source(self.live.env, private=True)
        values = without_secrets(dotenv.values(source.text if source else ""))
        text = "".join(f"{name}={dotenv.quote(value)}\n" for name, value in values.items())
        disk.write_atomic(self.layout.env, text.encode(errors="surrogateescape"))


def _clone(source: Path, copy: Path, share: bool) -> None:
    if share:
        try:
            return os.link(source, copy)
        except OSError:
            pass  # another file system
    shutil.copy(source, copy)
    return None
