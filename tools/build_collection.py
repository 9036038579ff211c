"""Builds the Ansible collection: `build_collection.py ANSIBLE_GALAXY OUTPUT_DIRECTORY`.

It carries dshplay and its libraries, so that neither the controller nor a host needs anything else.
"""

import shutil
import subprocess
import sys
import tempfile
from importlib import import_module, metadata
from pathlib import Path

from dshplay import __version__, resources
from dshplay.wire.payload import LIBRARIES

ROOT = Path(__file__).parents[1]
# Compiled parts are for one Python only, and each library does without them.
_LEFT_OUT = shutil.ignore_patterns("__pycache__", "*.so", "*.pyd", "*.c", "*.pyi")


def _add_library(name: str, lib: Path) -> None:
    shutil.copytree(import_module(name).__path__[0], lib / name, ignore=_LEFT_OUT)
    distribution = metadata.distribution("pyyaml" if name == "yaml" else name)
    licence = next(file for file in distribution.files or () if file.name.startswith("LICENSE"))
    (lib / f"{name}.LICENSE").write_bytes(licence.read_binary())


def assemble(directory: Path) -> None:
    shutil.copytree(ROOT / "collection", directory, ignore=_LEFT_OUT, dirs_exist_ok=True)
    shutil.copy(ROOT / "LICENSE", directory)
    shutil.copy(ROOT / "docs" / "collection.md", directory / "README.md")
    with (directory / "galaxy.yml").open("a") as galaxy:
        galaxy.write(f"version: {__version__}\n")
    lib = directory / "engine" / "lib"
    shutil.copytree(resources.PACKAGE, lib / "dshplay", ignore=_LEFT_OUT)
    for folder in (resources.MODULES, resources.SCHEMAS, resources.TEMPLATES):
        shutil.copytree(folder, lib / "dshplay" / folder.name, ignore=_LEFT_OUT)
    for name in (*LIBRARIES, "click"):
        _add_library(name, lib)


if __name__ == "__main__":
    galaxy, output = sys.argv[1:]
    with tempfile.TemporaryDirectory() as work:
        assemble(Path(work))
        sys.exit(subprocess.run([galaxy, "collection", "build", "--force", "--output-path", output, work]).returncode)
