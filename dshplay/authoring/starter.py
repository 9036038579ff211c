"""The files of a new project, by their path in it."""

import json
from pathlib import Path

from dshplay import resources
from dshplay.authoring import own_wheel
from dshplay.authoring.homes import stock_home
from dshplay.authoring.row_reference import RowReference
from dshplay.authoring.row_schema import playbook_schema
from dshplay.errors import Problem
from dshplay.playbook.reading import Reader
from dshplay.stage.context import Progress
from dshplay.store import runtime

STARTER = resources.TEMPLATES / "project"
_VARIABLES = "group_vars/all.yml"
_TASKS_SCHEMA = {"type": "array", "items": {"$ref": "playbook.json#/definitions/task"}}


def own_files() -> dict[str, bytes]:
    """Those that the team goes on to edit."""
    paths = (path for path in STARTER.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(STARTER).as_posix().replace("dot-", "."): path.read_bytes() for path in paths}


def generated_files() -> dict[str, bytes]:
    """Those that come from this release of dshplay."""
    schemas = {f".schemas/{path.name}": path.read_bytes() for path in resources.SCHEMAS.glob("*.json")}
    schemas[".schemas/tasks.json"] = f"{json.dumps(_TASKS_SCHEMA)}\n".encode()
    return schemas | {f".tools/{own_wheel.NAME}": own_wheel.build()}


def schema_with_rows(project: Path, progress: Progress) -> bytes:
    """The playbook's schema, with the rows of the harness that the project pins. This installs that release."""
    version = Reader().variables(project / _VARIABLES).get("harness_version")
    if not isinstance(version, str):
        raise Problem(f"{project / _VARIABLES} has no plain `harness_version`", "see `dshplay doc --schema`")
    stage = stock_home(runtime.harness(runtime.wheel_version(version), progress), progress)
    return playbook_schema(RowReference(stage)).encode()
