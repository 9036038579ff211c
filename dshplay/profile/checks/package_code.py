"""Checks the files that a package's manifest promises: its code, and its browser half."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dshplay.errors import Position, Problem
from dshplay.harness import packages
from dshplay.harness.layout import MANIFEST
from dshplay.stage.files import Files

_BUILD_SCRIPTS = {"build", "prepare", "prepack", "prepublishOnly", "install", "postinstall"}
_REGISTRATION = re.compile(rb"__ModuleLoader__\s*\.\s*load\b")
_LITERAL_ID = re.compile(rb"""__ModuleLoader__\s*\.\s*load\(\s*\{\s*["']?id["']?\s*:\s*["']([^"'\\\n]*)["']\s*[,}]""")


def mention(files: Files, manifest: Path, word: str) -> Position:
    """Where a manifest last has this word in quotes."""
    source = files.source(manifest)
    return source.position(max(0, source.text.rfind(f'"{word}"'))) if source else Position(str(manifest))


def check_code(files: Files, directory: Path, subpath: str, built: bool) -> Iterator[Problem]:
    """`subpath` is what a row imports, `.` or `./part`. A checkout is not `built`, and may lack what a build makes."""
    manifest = files.load(directory / MANIFEST)
    may_be_built = not built and bool(_BUILD_SCRIPTS & packages.section(manifest, "scripts").keys())
    candidates = _candidates(manifest, subpath)
    if candidates and not any(files.stat(directory / each).kind == "file" for each in candidates):
        yield _missing(files, directory, candidates[0], "missing-main", may_be_built)
    if subpath == "." and packages.field(manifest, "dsh", "client", "platform") == "web":
        yield from _check_client(files, directory, manifest, may_be_built)


def _candidates(manifest: dict[str, Any], subpath: str) -> list[str]:
    """The files that Node would try. There are none where only Node can tell."""
    if manifest.get("exports") is not None:
        exported = packages.exported_file(manifest, subpath)
        return [exported] if exported else []
    main = manifest.get("main")
    from_main = [main, f"{main}.js", f"{main}/index.js"] if isinstance(main, str) and main else []
    return [*from_main, "index.js"] if subpath == "." else []


def _missing(files: Files, directory: Path, file: str, rule: str, may_be_built: bool) -> Problem:
    name, place = files.load(directory / MANIFEST).get("name"), mention(files, directory / MANIFEST, file)
    if may_be_built:
        return Problem(f"{file} of {name} was not checked, since it is not built", "build it first", place, "unchecked")
    fix = "correct the path, or install a build of the package that has the file"
    return Problem(f"the package '{name}' lacks {file}", fix, place, rule)


def _check_client(files: Files, directory: Path, manifest: dict[str, Any], may_be_built: bool) -> Iterator[Problem]:
    name, file = manifest.get("name"), packages.exported_file(manifest, "./client")
    if file is None:
        message = f"the package '{name}' declares dsh.client, and exports no ./client"
        place = mention(files, directory / MANIFEST, "client")
        yield Problem(message, 'add "./client" to `exports`', place, "client-failed")
        return
    if files.stat(directory / file).kind != "file":
        yield _missing(files, directory, file, "client-failed", may_be_built)
        return
    code = files.read(directory / file) or b""
    literal = list(_LITERAL_ID.finditer(code))
    ids = [found[1].decode(errors="replace").removesuffix("/client") for found in literal]
    # An id that is computed can be anything.
    if ids and name not in ids and len(ids) == len(_REGISTRATION.findall(code)):
        place = Position(str(directory / file), code.count(b"\n", 0, literal[0].start(1)) + 1)
        message = f"the browser half of '{name}' registers as '{ids[0]}', so the page does not load"
        yield Problem(message, f'register it with the package\'s name, `id: "{name}"`', place, "client-failed")
