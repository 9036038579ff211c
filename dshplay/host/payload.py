"""The code that runs on a host, as one archive named by its content."""

from __future__ import annotations

import hashlib
import importlib.util
import io
import zipfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from dshplay import resources

LIBRARIES = ("yaml", "jinja2", "markupsafe", "pexpect", "ptyprocess", "cronsim")
_CONTROLLER_ONLY = ("cli", "playbook", "lint", "fleet", "schemas", "__main__.py")


def _files() -> Iterator[tuple[str, Path]]:
    roots = {
        "dshplay": resources.PACKAGE,
        "dshplay/modules": resources.MODULES,
        "dshplay/templates": resources.TEMPLATES,
    }
    for library in LIBRARIES:
        spec = importlib.util.find_spec(library)
        if spec and spec.origin:
            roots[library] = Path(spec.origin).parent
    for prefix, root in roots.items():
        for path in root.rglob("*"):
            parts = path.relative_to(root).parts
            portable = "__pycache__" not in parts and path.suffix not in (".so", ".pyd", ".c", ".pyi")
            if portable and not (prefix == "dshplay" and parts[0] in _CONTROLLER_ONLY) and path.is_file():
                yield "/".join((prefix, *parts)), path


@cache
def contents() -> dict[str, bytes]:
    return {name: path.read_bytes() for name, path in sorted(dict(_files()).items())}


@cache
def digest() -> str:
    """The receiver works this out again from what it unpacks."""
    each = (name.encode() + hashlib.sha256(content).digest() for name, content in contents().items())
    return hashlib.sha256(b"".join(each)).hexdigest()[:24]


@cache
def archive() -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, content in contents().items():
            bundle.writestr(name, content)
    return buffer.getvalue()
