"""Reads the manifest of a package that the controller has as files or as a tarball."""

import io
import json
from contextlib import suppress
from typing import Any

from dshplay.harness import packages
from dshplay.harness.layout import MANIFEST
from dshplay.harness.syntax.source import MAX_BYTES


def manifest_in(files: dict[str, bytes]) -> dict[str, Any]:
    """`files` are those of an `Upload`. A manifest that cannot be read is empty: installing it will say why."""
    content = _from_tarball(files[""]) if "" in files else files.get(MANIFEST, b"")
    with suppress(ValueError, RecursionError):
        manifest = json.loads(content)
        return manifest if isinstance(manifest, dict) else {}
    return {}


def _from_tarball(tarball: bytes) -> bytes:
    import tarfile  # start-up cost
    import zlib

    with (
        suppress(tarfile.TarError, OSError, EOFError, zlib.error),
        tarfile.open(fileobj=io.BytesIO(tarball)) as archive,
    ):
        for member in archive:
            is_manifest = member.isfile() and member.name.removeprefix("./").partition("/")[2] == MANIFEST
            if is_manifest and (file := archive.extractfile(member)):
                return file.read(MAX_BYTES)
    return b""


def registry_dependencies(manifest: dict[str, Any]) -> dict[str, str]:
    """The dependencies that are given by a version range, and are not inside the package."""
    bundled = manifest.get("bundleDependencies") or manifest.get("bundledDependencies") or []
    listed = packages.section(manifest, "dependencies") | packages.section(manifest, "optionalDependencies")
    ranges = {name: str(spec) for name, spec in listed.items() if not {":", "/"} & {*str(spec)}}
    return {name: ranges[name] for name in ranges if isinstance(bundled, list) and name not in bundled}
