"""Adds a profile's row ids and config keys to the playbook's JSON Schema, for completion in an editor."""

import json
from typing import Any

from dshplay import resources
from dshplay.authoring.row_reference import Key, RowReference, default_text

Schema = dict[str, Any]


def _config_schema(keys: list[Key]) -> Schema:
    """Only offers names. A value may be a template or `!!js`, so `validate` is left to judge it."""
    root: Schema = {}
    for key in keys:
        node = root
        for step in key.path:
            part = {"*": "additionalProperties", "[]": "items"}.get(step)
            node = node.setdefault(part, {}) if part else node.setdefault("properties", {}).setdefault(step, {})
        node["description"] = f"{key.type} ({default_text(key)}) {key.about}".strip()
    return root


def playbook_schema(reference: RowReference) -> str:
    subjects = [each for each in reference.subjects.values() if each.row]
    reference.read_schemas(subjects)
    plugins = {str(each.row.id): each.plugin for each in subjects if each.row}
    schema = json.loads((resources.SCHEMAS / "playbook.json").read_bytes())
    arguments = schema["definitions"]["task"]["properties"]["dsh_row"]["anyOf"][0]
    arguments["properties"]["id"]["examples"] = sorted(plugins)
    arguments["allOf"] = [
        {
            "if": {"properties": {"id": {"const": row_id}}, "required": ["id"]},
            "then": {"properties": {"config": _config_schema(keys)}},
        }
        for row_id, plugin in sorted(plugins.items())
        if (keys := reference.keys(plugin))
    ]
    return json.dumps(schema, indent=1) + "\n"
