"""Finds out, on the controller, what a bundle's version range or address stands for now. Nothing is installed."""

import hashlib
import json
import os
import re
from typing import Any, NamedTuple

from dshplay import store
from dshplay.errors import Problem
from dshplay.harness import packages
from dshplay.harness.layout import LOCKFILE, MANIFEST, WORKSPACE
from dshplay.harness.syntax.document import parse
from dshplay.playbook import git_files
from dshplay.playbook.package_files import manifest_in, registry_dependencies
from dshplay.profile import sources
from dshplay.store import runtime
from dshplay.system import programs

Npmrc = tuple[tuple[str, str], ...]
_WAIT = 120


class Found(NamedTuple):
    """`entry` is for the lock. `manifest` has at least what the package asks of the harness."""

    entry: dict[str, Any]
    manifest: dict[str, Any]


def _resolve(dependencies: dict[str, str], npmrc: Npmrc) -> dict[str, Any]:
    """Return the lockfile that pnpm makes for these dependencies."""
    argv = [str(runtime.pnpm(lambda _: None)), "install", "--lockfile-only", "--no-frozen-lockfile", "--ignore-scripts"]
    env = {"PATH": runtime.search_path(os.environ.get("PATH", os.defpath)), "NO_COLOR": "1"}
    with store.scratch() as directory:
        (directory / MANIFEST).write_text(json.dumps({"dependencies": dependencies}), "utf-8")
        (directory / WORKSPACE).write_text("autoInstallPeers: false\nfetchRetries: 0\nupdateNotifier: false\n")
        (directory / ".npmrc").write_text("".join(f"{key}={value}\n" for key, value in npmrc), "utf-8")
        finished = programs.run(argv, env=env | runtime.COREPACK_AS_IT_IS, cwd=directory, timeout=_WAIT)
        if finished.rc:
            message = f"pnpm on the controller could not resolve {', '.join(dependencies)}:\n{finished.tail(6)}"
            raise Problem(message, "check the name, version and registry", rule="unavailable")
        return dict(parse(LOCKFILE, (directory / LOCKFILE).read_bytes()).value)


def _bare(reference: Any) -> str:
    """Leave out the peers that pnpm notes in brackets."""
    return str(reference).partition("(")[0]


def _direct(lockfile: dict[str, Any]) -> dict[str, str]:
    listed = packages.section(lockfile, "importers", ".", "dependencies")
    return {name: _bare(each["version"]) for name, each in listed.items()}


def _pins(lockfile: dict[str, Any], edges: dict[str, str]) -> dict[str, str]:
    """Map each `PARENT>CHILD`, which is how pnpm's overrides name a dependency, to its version and checksum."""
    for parent, snapshot in packages.section(lockfile, "snapshots").items():
        peers = packages.section(lockfile, "packages", _bare(parent), "peerDependencies")
        children = packages.section(snapshot, "dependencies") | packages.section(snapshot, "optionalDependencies")
        if re.fullmatch(f"{packages.NAME}@{packages.EXACT_VERSION}", _bare(parent)):
            edges = edges | {f"{_bare(parent)}>{name}": _bare(children[name]) for name in children.keys() - peers}
    pins = {}
    for selector, version in sorted(edges.items()):
        package = f"{selector.partition('>')[2]}@{version}"
        if integrity := packages.field(lockfile, "packages", package, "resolution", "integrity"):
            pins[selector] = f"{version} {integrity}"
    return {selector: pin for selector, pin in pins.items() if re.fullmatch(packages.PIN, pin)}


def in_registry(name: str, versions: str, npmrc: Npmrc) -> Found:
    lockfile = _resolve({name: versions}, npmrc)
    version = _direct(lockfile)[name]
    package = packages.section(lockfile, "packages", f"{name}@{version}")
    integrity = str(packages.field(package, "resolution", "integrity"))
    entry = {"version": version, "dependencies": _pins(lockfile, {})}
    return Found(entry | ({"checksum": integrity} if integrity.startswith("sha512-") else {}), package)


def of_manifest(name: str, manifest: dict[str, Any], npmrc: Npmrc) -> Found:
    """For a package that is in no registry itself."""
    wanted = registry_dependencies(manifest)
    lockfile = _resolve(wanted, npmrc) if wanted else {}
    edges = {f"{name}>{child}": version for child, version in _direct(lockfile).items()}
    return Found({"dependencies": _pins(lockfile, edges)}, manifest)


def at_address(name: str, source: str, npmrc: Npmrc) -> Found:
    if sources.is_git(source):
        commit = git_files.commit_of(source)
        path = git_files.checkout(sources.git_parts(source)[0], commit) / MANIFEST
        manifest = manifest_in({MANIFEST: path.read_bytes()} if path.is_file() else {})
        entry = {"commit": commit}
    else:
        content = sources.download(source)
        manifest, entry = manifest_in({"": content}), {"checksum": f"sha256:{hashlib.sha256(content).hexdigest()}"}
    return Found(entry | of_manifest(name, manifest, npmrc).entry, manifest)
