"""Reading a playbook without its secrets."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from dshplay.errors import Problem
from dshplay.harness.syntax.document import Node
from dshplay.playbook.inventory import Inventory
from dshplay.playbook.planner import Options
from dshplay.playbook.project import Project, extra_variables
from dshplay.playbook.reading import File, Reader
from dshplay.secrets import is_literal_secret


def offline_project(playbook: Path, inventory: tuple[str, ...], limit: str, extra_vars: tuple[str, ...]) -> Project:
    reader = Reader(offline=True)
    return Project(playbook, reader, Inventory(reader, inventory), Options(extra_variables(reader, extra_vars)), limit)


def literal_secrets(reader: Reader) -> Iterator[Problem]:
    for file in reader.files.values():
        if file.root:
            yield from _secrets(file, file.root, "")


def _secrets(file: File, node: Node, name: str) -> Iterator[Problem]:
    if (
        node.kind == "scalar"
        and isinstance(node.value, str)
        and node.tag != "!vault"
        and is_literal_secret(name, node.value)
    ):
        fix = "read it with lookup('env', ...), or keep it in a vault"
        yield Problem("this looks like a secret", fix, file.position(node), "literal-secret")
    elif node.kind != "alias":
        for index, item in enumerate(node.items):
            key = str(node.keys[index].value) if node.keys else ""
            yield from _secrets(file, item, "secret" if (name, key) == ("dsh_credential", "value") else key)
