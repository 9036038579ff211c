"""Package manifests: reading them, and what they say about bundles and harness versions."""

from __future__ import annotations

import json
import re
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.syntax.source import Source
from dshplay.harness.versions import satisfies

NAME = r"(?:@[a-z0-9~][\w.~-]*/)?[A-Za-z0-9~][\w.~-]*"
HARNESS_SCOPE = "@deepseek-ai/"
EXACT_VERSION = r"\d+\.\d+\.\d+(?:-[\w.-]+)?(?:\+[\w.-]+)?"
PIN = rf"{EXACT_VERSION} \S+"  # a dependency's version and checksum, as dshplay.lock has them


def parse_manifest(source: Source) -> dict[str, Any]:
    try:
        manifest = json.loads(source.text)
    except json.JSONDecodeError as error:
        fix = "JSON allows no comments, single quotes or trailing commas"
        raise Problem(f"this is not valid JSON: {error.msg}", fix, source.position(error.pos), "bad-manifest") from None
    except (RecursionError, ValueError):
        raise Problem("a value is too deep or too long", "simplify it", source.position(0), "too-large") from None
    if not isinstance(manifest, dict):
        raise Problem("a manifest must be a JSON object", "wrap it in {}", source.position(0), "bad-manifest")
    return manifest


def field(manifest: Any, *path: str) -> Any:
    for key in path:
        manifest = manifest.get(key) if isinstance(manifest, dict) else None
    return manifest


def section(manifest: Any, *path: str) -> dict[str, Any]:
    found = field(manifest, *path)
    return found if isinstance(found, dict) else {}


def patch_files(manifest: dict[str, Any]) -> list[str] | None:
    """A bundle's patch files, or None for a package that is not a bundle."""
    declared = field(manifest, "dsh", "bundle", "patch")
    files = [declared] if isinstance(declared, str) else declared
    return files if isinstance(files, list) and all(isinstance(file, str) for file in files) else None


def package_of(specifier: str) -> str | None:
    """`@scope/pkg` of `@scope/pkg/tools`. None for a file, a URL or a built-in such as `cordis:group`."""
    found = re.match(rf"{NAME}(?=/|$)", specifier)
    return found[0] if found else None


def matches_export(key: str, subpath: str) -> bool:
    """Whether a key of `exports`, which may hold one `*`, covers a subpath such as `./tools`."""
    start, star, end = key.partition("*")
    return subpath.startswith(start) and subpath.endswith(end) if star else key == subpath


def exported_file(manifest: dict[str, Any], subpath: str = ".") -> str | None:
    """The file that `exports` gives an import of `subpath`. None if it names none, or only by a pattern."""
    target = manifest.get("exports")
    if isinstance(target, dict) and any(key.startswith(".") for key in target):
        target = target.get(subpath)
    elif subpath != ".":
        return None
    while isinstance(target, dict):
        target = next((target[key] for key in target if key in ("node", "import", "default")), None)
    return target if isinstance(target, str) else None


def unmet_requirements(manifest: dict[str, Any], harness_version: str) -> dict[str, Any]:
    engines = section(manifest, "engines")
    peers = section(manifest, "peerDependencies")
    wanted = (
        {"engines.dsh": engines["dsh"]}
        if "dsh" in engines
        else {
            name: versions
            for name, versions in peers.items()
            if re.match(r"@deepseek-ai/dsh(?:-|$)", name)
            and versions not in ("workspace:^", "workspace:~", "workspace:*")
        }
    )
    return {name: versions for name, versions in wanted.items() if not _satisfies(harness_version, versions)}


def _satisfies(version: str, versions: Any) -> bool:
    return isinstance(versions, str) and satisfies(version, versions)
