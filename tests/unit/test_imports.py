"""Imports point one way, from the controller's side to the host's, and form no circle."""

import ast
import sys
from collections import Counter
from graphlib import TopologicalSorter

import pytest
from support import ROOT

from dshplay.wire.payload import LIBRARIES

# Each part may import those before it.
ON_HOSTS = [
    *("resources", "lazy", "secrets", "errors", "harness", "system", "language", "store", "protocol"),
    *("stage", "profile", "wire", "service", "change", "run", "keeper", "api"),
]
PARTS = [*ON_HOSTS, "playbook", "fleet", "lint", "authoring", "cli", "__main__"]
# A program of its own, which is sent as text and starts the server.
BOOTSTRAP = "dshplay.wire.bootstrap"

FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(ROOT.glob("dshplay/**/*.py"))
}


def imported_names(path):
    """Every import, also those inside functions and those only for types."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import, which this test cannot follow"
            yield from (f"{node.module}.{each.name}" for each in node.names)


def imported_files(path):
    ours = (name for name in imported_names(path) if name.startswith("dshplay."))
    return {name if name in FILES else name.rpartition(".")[0] for name in ours}


def part_of(name):
    return name.split(".")[1]


def test_no_file_imports_itself_however_indirectly():
    TopologicalSorter({name: imported_files(path) for name, path in FILES.items()}).prepare()


@pytest.mark.parametrize("part", PARTS)
def test_a_part_imports_only_those_before_it(part):
    own = [name for name in FILES.keys() - {"dshplay", BOOTSTRAP} if part_of(name) == part]
    allowed = PARTS[: PARTS.index(part) + 1]
    imports = [(name, other) for name in own for other in imported_files(FILES[name]) - {"dshplay"}]
    assert own and [(name, other) for name, other in imports if part_of(other) not in allowed] == []


def test_no_package_holds_a_quarter_of_the_python():
    lines = Counter()
    for name in FILES.keys() - {"dshplay"}:
        lines[part_of(name)] += FILES[name].read_bytes().count(b"\n")
    assert lines.keys() == set(PARTS)
    assert max(lines.values()) < lines.total() / 4


def test_a_host_needs_only_what_it_is_sent():
    known = {*sys.stdlib_module_names, *LIBRARIES, "dshplay", "typing_extensions"}  # the last for mypy alone
    sent = [path for name, path in FILES.items() if name != "dshplay" and part_of(name) in ON_HOSTS]
    imports = [(path.name, name) for path in (*sent, *ROOT.glob("modules/*.py")) for name in imported_names(path)]
    assert [(file, name) for file, name in imports if name.partition(".")[0] not in known] == []


def test_modules_use_the_public_api_alone():
    assert {name for path in ROOT.glob("modules/*.py") for name in imported_files(path)} == {"dshplay.api"}
