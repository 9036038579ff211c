"""The code that runs on a host, as one archive named by its content."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from dshplay import resources

LIBRARIES = ("yaml", "jinja2", "markupsafe", "pexpect", "ptyprocess", "cronsim")
_CONTROLLER_ONLY = ("cli", "playbook", "lint", "authoring", "fleet", "schemas", "__main__.py")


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
        for directory, folders, names in os.walk(root):
            left_out = ("__pycache__", *(_CONTROLLER_ONLY if directory == str(resources.PACKAGE) else ()))
            folders[:] = [name for name in folders if name not in left_out]
            under = prefix + directory[len(str(root)) :].replace(os.sep, "/")
            for name in names:
                if name not in left_out and not name.endswith((".so", ".pyd", ".c", ".pyi")):
                    yield f"{under}/{name}", Path(directory, name)


@cache
def contents() -> dict[str, bytes]:
    return {name: path.read_bytes() for name, path in sorted(dict(_files()).items())}


@cache
def digest() -> str:
    each = (name.encode() + hashlib.sha256(content).digest() for name, content in contents().items())
    return hashlib.sha256(b"".join(each)).hexdigest()[:24]


def _bytecode() -> Iterator[tuple[str, bytes]]:
    """Our code and PyYAML, compiled, in the form of PEP 552 that is not checked against its source.

    On a first run this saves each host 60 ms of processor time or more. It costs the controller 50 ms for all hosts
    together, and makes the archive 2.6 MB in place of 1 MB.
    """
    import marshal
    from importlib.machinery import SourceFileLoader

    for name, path in _files():
        if name.endswith(".py") and name.startswith(("dshplay/", "yaml/")):
            header = importlib.util.MAGIC_NUMBER + b"\1\0\0\0" + importlib.util.source_hash(contents()[name])
            folder, _, file = name.removesuffix(".py").rpartition("/")
            code = SourceFileLoader(name, str(path)).get_code(name)
            yield f"{folder}/__pycache__/{file}.{sys.implementation.cache_tag}.pyc", header + marshal.dumps(code)


@cache
def archive(bytecode: str) -> bytes:
    """One line for the bootstrap. A host whose Python has our `bytecode` is spared compiling."""
    import base64
    import pickle
    import zlib

    files = contents() | dict(_bytecode() if bytecode == importlib.util.MAGIC_NUMBER.hex() else ())
    packed = zlib.compress(pickle.dumps(files, protocol=5), 1)
    return hashlib.sha256(packed).hexdigest().encode() + b" " + base64.b64encode(packed) + b"\n"
