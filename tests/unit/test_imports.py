"""Imports point one way, from the controller's side to the host's."""

import ast
import sys

import pytest
from support import ROOT

from dshplay.wire.payload import LIBRARIES

COMMON = ("errors", "secrets", "resources")
# The service and the keeper are two processes of one host, and each calls the other.
ON_HOSTS = {
    **dict.fromkeys(COMMON, COMMON),
    "harness": {*COMMON, "harness"},
    **dict.fromkeys(("host", "keeper", "api"), (*COMMON, "harness", "host", "keeper")),
}
ON_THE_CONTROLLER = {
    "playbook": {*ON_HOSTS, "playbook"},
    "lint": {*ON_HOSTS, "playbook", "lint", "__version__"},
    "fleet": {*ON_HOSTS, "playbook", "fleet"},
    "cli": {*ON_HOSTS, "playbook", "lint", "fleet", "cli", "__version__"},
}


def imports(pattern):
    paths = sorted(ROOT.glob(pattern))
    assert paths
    for path in paths:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((path.name, (prefix + each.name).split(".")) for each in node.names)


def sources(part):
    return f"dshplay/{part}/**/*.py" if (ROOT / "dshplay" / part).is_dir() else f"dshplay/{part}.py"


@pytest.mark.parametrize(("part", "allowed"), (ON_HOSTS | ON_THE_CONTROLLER).items())
def test_direction(part, allowed):
    assert [
        (file, name) for file, name in imports(sources(part)) if name[0] == "dshplay" and name[1] not in allowed
    ] == []


@pytest.mark.parametrize("pattern", [*map(sources, ON_HOSTS), "modules/*.py"])
def test_a_host_needs_only_what_it_is_sent(pattern):
    known = {*sys.stdlib_module_names, *LIBRARIES, "dshplay", "typing_extensions"}  # the last for mypy alone
    assert [(file, name) for file, name in imports(pattern) if name[0] not in known] == []


def test_modules_use_the_public_api_alone():
    assert {name[1] for _, name in imports("modules/*.py") if name[0] == "dshplay"} == {"api"}
