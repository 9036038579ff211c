"""Finds the code of the plugin that a row names, and what is known of its config keys. Nothing here runs it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from dshplay.harness import packages
from dshplay.harness.config_keys import PluginKeys
from dshplay.harness.layout import MANIFEST
from dshplay.profile.profile import Profile
from dshplay.store.release import read_plugin_keys
from dshplay.system.native import WINDOWS

_CODE = (".js", ".mjs", ".cjs", ".ts", ".mts")
_MAX_DEPTH = 6


def script_path(plugin: str) -> Path | None:
    return Path(unquote(urlsplit(plugin).path).removeprefix("/" * WINDOWS)) if plugin.startswith("file:") else None


def installed_package(profile: Profile, package: str) -> Path | None:
    """The harness offers a row the profile's packages, and also what the listed bundles depend on."""
    bundles = (profile.package_directory(bundle) for bundle in profile.bundles())
    of_bundles = (profile.package_directory(package, start=directory) for directory in bundles if directory)
    return profile.package_directory(package) or next(filter(None, of_bundles), None)


def is_built_in(profile: Profile, plugin: str) -> bool:
    """Whether the harness's own copy is used, and not one that the profile has installed."""
    package = packages.package_of(plugin)
    return package in profile.harness.release.packages and package not in profile.dependencies()


def code_of(profile: Profile, plugin: str) -> list[bytes]:
    """The manifest and scripts of a plugin's package. For a lone script: it, and the scripts beside it."""
    if script := script_path(plugin):
        paths = [script, *_scripts(profile, script.parent, 0)] if profile.files.stat(script).kind == "file" else []
    else:
        package = packages.package_of(plugin)
        directory = installed_package(profile, package) if package else None
        paths = [directory / MANIFEST, *_scripts(profile, directory, _MAX_DEPTH)] if directory else []
    return [profile.files.read(path) or b"" for path in paths]


def _scripts(profile: Profile, directory: Path, depth: int) -> Iterator[Path]:
    for name in profile.files.listdir(directory):
        path = directory / name
        if name.endswith(_CODE) and profile.files.stat(path).kind == "file":
            yield path
        elif (
            depth and name != "node_modules" and name[0] != "." and profile.files.stat(path, False).kind == "directory"
        ):
            yield from _scripts(profile, path, depth - 1)


def keys_file(profile: Profile, plugin: str) -> Path | None:
    """Where the keys of a third-party plugin are kept, named by its content. None if it surely has no schema."""
    code = code_of(profile, plugin)
    if not any(b"Config" in each for each in code):
        return None
    digest = hashlib.sha256(b"" if script_path(plugin) else ascii(plugin).encode())
    for each in code:
        digest.update(hashlib.sha256(each).digest())
    return profile.harness.release.directory / "plugins" / f"{digest.hexdigest()[:32]}.json"


def known_keys(profile: Profile, plugin: str, third_party: bool = True) -> PluginKeys | None:
    """A third-party plugin's are known once change/plugin_schemas.py has read them."""
    if is_built_in(profile, plugin):
        return profile.harness.release.plugin_keys(plugin)
    kept = keys_file(profile, plugin) if third_party else None
    keys = read_plugin_keys(kept) if kept else None
    return keys if keys and keys.declared else None
