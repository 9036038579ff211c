"""A throw-away copy of a staged home: all that a start reads, without conversations, schedules or secrets."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from dshplay.change.trial_data import StoredData
from dshplay.harness import dotenv, packages, rows, session_logs
from dshplay.harness.composition import is_file_name, walk_entries
from dshplay.harness.layout import Layout
from dshplay.harness.syntax.values import to_json_form
from dshplay.profile.profile import USER_LAYERS, UserLayer
from dshplay.profile.stage import Stage
from dshplay.secrets import is_literal_secret, is_secret_name
from dshplay.system import disk
from dshplay.system.native import WINDOWS, filesystem

PLACEHOLDER = "placeholder"
# A plugin with more data than this starts on an empty folder in the copy.
_DATA_FILES, _DATA_BYTES = 2000, 64 << 20


def _stand_in(secret: object) -> str:
    """A placeholder that the harness takes for a key only if it would take the secret: printable ASCII, no spaces."""
    is_malformed = any(not "!" <= letter <= "~" for letter in str(secret).strip())
    return "malformed placeholder" if is_malformed else PLACEHOLDER


def without_secrets(values: dict[str, str]) -> dict[str, str]:
    return {
        name: _stand_in(value) if is_secret_name(name) or is_literal_secret("", value) else value
        for name, value in values.items()
    }


class TrialHome:
    def __init__(self, stage: Stage, directory: Path) -> None:
        self.stage, self.live = stage, stage.layout
        self.layout = Layout(directory, "desktop-copy" if self.live.is_desktop else self.live.profile_name)
        self._profile = stage.resolve(self.live.profile)
        self._copy(self._profile, self.layout.profile)
        self._copy(stage.resolve(self.live.profile.parent / "node_modules"), directory / "profiles" / "node_modules")
        for name in ("settings.yaml", ".agent-presets"):
            self._copy(stage.resolve(self.live.home / name), directory / name)
        for skill in self._skill_files():
            self._copy(stage.resolve(skill), directory / skill.relative_to(self.live.home))
        for name in ("package.json.lock", "cordis.yml"):
            (self.layout.profile / name).unlink(missing_ok=True)
        for kind in USER_LAYERS:
            self._copy_patches(kind)
        self.workdir = directory / "workdir"
        self.workdir.mkdir()
        self.stand_ins: dict[Path, Path] = {}  # for places outside the copy
        self._write_placeholders()

    def add_stored_data(self, data: StoredData) -> None:
        """Copy the workspaces, the session index, and of each session only its header."""
        parts = (
            ("sessions", data.sessions, data.logs(), session_logs.header_of),
            ("storages", data.storages, data.records(), Path.read_bytes),
        )
        for folder, root, files, read in parts:
            for file in files:
                copy = self.layout.home / folder / file.relative_to(root)
                if self.stage.writes and not self.stage.exists(file):
                    continue
                copy.parent.mkdir(parents=True, exist_ok=True)
                try:
                    copy.write_bytes(read(file))
                except PermissionError:
                    copy.touch(0)  # the harness will meet the same
                except FileNotFoundError:
                    pass  # the live harness has just removed it

    def stand_in(self, place: Path) -> Path:
        """Give a plugin a place of its own for the data that it keeps at `place`."""
        if place not in self.stand_ins:
            copy = self.layout.home / "plugin-data" / str(len(self.stand_ins)) / place.name
            copy.parent.mkdir(parents=True)
            with suppress(OSError):
                self._copy_data(place, copy)
            self.stand_ins[place] = copy
        return self.stand_ins[place]

    def _copy_data(self, place: Path, copy: Path) -> None:
        """Copy it if it is small. Links are left out, since they would lead back to the real data."""
        if place.is_dir():
            copy.mkdir()
        entries = [place, *islice(place.rglob("*"), _DATA_FILES)]
        files = [each for each in entries if each.is_file() and (each == place or not each.is_symlink())]
        if len(entries) > _DATA_FILES or sum(each.stat().st_size for each in files) > _DATA_BYTES:
            return
        for file in files:
            (copy / file.relative_to(place)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy / file.relative_to(place))

    def _skill_files(self) -> Iterator[Path]:
        folder = self.live.home / "skills"
        for name in self.stage.listdir(folder):
            is_folder = self.stage.stat(folder / name).kind == "directory"
            if is_folder or name.endswith(".md"):
                yield folder / name / "SKILL.md" if is_folder else folder / name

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
        credentials = self.stage.stat(self.live.credentials)
        refs = packages.section(self.stage.load(self.live.credentials, private=True), "refs")
        stand_ins = {name: _stand_in(value) for name, value in refs.items()}
        content = json.dumps({"version": 1, "refs": stand_ins}).encode()
        # With its mode, since the harness refuses a file that others can read.
        has_mode = credentials.kind == "file" and not WINDOWS
        disk.write_atomic(self.layout.credentials, content, credentials.mode if has_mode else disk.PRIVATE)
        self._copy_env(self.live.env, self.layout.env)
        service = self.stage.service()
        if service and service.workdir and Path(service.workdir) != self.live.home:
            self._copy_env(Path(service.workdir, ".env"), self.workdir / ".env")
        self._write_secret_placeholders(self.live.home / "secrets")

    def _write_secret_placeholders(self, folder: Path) -> None:
        """Rows read these files with `!!js`."""
        for path in (folder / name for name in self.stage.listdir(folder)):
            copy = self.layout.home / path.relative_to(self.live.home)
            if self.stage.stat(path).kind == "file":
                disk.make_private_directory(copy.parent)
                disk.write_atomic(copy, PLACEHOLDER.encode())
            elif self.stage.stat(path, follow=False).kind == "directory":
                self._write_secret_placeholders(path)

    def _copy_env(self, path: Path, copy: Path) -> None:
        source = self.stage.source(path, private=True) if self.stage.stat(path).kind == "file" else None
        values = without_secrets(dotenv.values(source.text if source else ""))
        text = "".join(f"{name}={dotenv.quote(value)}\n" for name, value in values.items())
        copy.write_bytes(text.encode(errors="surrogateescape"))


def _clone(source: Path, copy: Path, share: bool) -> None:
    if share:
        try:
            return os.link(source, copy)
        except OSError:
            pass  # another file system
    shutil.copy(source, copy)
    return None
