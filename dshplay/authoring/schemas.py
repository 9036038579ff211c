"""The JSON Schemas, made from the declarations of modules and keywords."""

import inspect
import json
import typing
from typing import Any, Literal

from dshplay.authoring.reference import modules
from dshplay.language import arguments
from dshplay.language.arguments import Duration, Secret
from dshplay.language.expressions import Condition, Expression
from dshplay.language.modes import Mode
from dshplay.playbook import keywords
from dshplay.playbook.inventory import CONNECTION_VARIABLES
from dshplay.profile.checks.patches import ROW_KEYS

Schema = dict[str, Any]
_DRAFT = "http://json-schema.org/draft-07/schema#"
_TEMPLATE: Schema = {"type": "string", "pattern": r"\{[{%]"}
_SCALAR: Schema = {"type": ["string", "number"]}
_BOOLEAN: Schema = {
    "anyOf": [
        {"type": "boolean"},
        {"enum": [form(word) for word in arguments.BOOLEANS for form in (str.lower, str.title, str.upper)]},
    ]
}
_CONDITION: Schema = {"type": ["string", "boolean"]}
_TYPES: dict[Any, Schema] = {
    str: _SCALAR,
    Secret: _SCALAR,
    Mode: _SCALAR,
    Duration: _SCALAR,
    bool: _BOOLEAN,
    Any: {},
    object: {},
    int: {"type": "integer"},
    float: {"type": "number"},
    Condition: _CONDITION,
    Expression: _CONDITION,
}


def _type_schema(kind: Any) -> Schema:
    options: list[Schema] = []
    for each in arguments.alternatives(kind):
        origin, inner = typing.get_origin(each), typing.get_args(each)
        if origin is Literal:
            options.append({"enum": list(inner)})
        elif origin is list:
            options += [{"type": "array", "items": _type_schema(inner[0])}, _type_schema(inner[0])]
        elif origin is dict:
            options.append({"type": "object", "additionalProperties": _type_schema(inner[1])})
        elif arguments.is_arguments(each):
            options.append(arguments_schema(each))
        elif each is not type(None):
            # An editor sees `!!js`, and a path to upload, as text.
            options.append(_TYPES.get(each, {"type": "string"}))
    return {"anyOf": options if _SCALAR in options else [*options, _TEMPLATE]}


def _object(properties: dict[str, Schema], required: tuple[str, ...] = (), closed: bool = True) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        **({"required": required} if required else {}),
        "additionalProperties": not closed,
    }


def arguments_schema(cls: Any) -> Schema:
    known = arguments.parameters(cls).values()
    properties = {
        name: {"description": each.doc, **_type_schema(each.type)}
        for each in known
        for name in (each.name, *each.aliases)
    }
    return _object(
        properties, tuple(each.name for each in known if each.default is arguments.REQUIRED and not each.aliases)
    )


def _described(words: dict[str, str]) -> dict[str, Schema]:
    return {word: {"description": about} for word, about in words.items()}


def _playbook_schema() -> Schema:
    calls = {
        name: {
            "description": inspect.cleandoc(cls.__doc__ or "").partition("\n")[0],
            "anyOf": [arguments_schema(cls), {"type": ["string", "null"]}],
        }
        for name, cls in modules().items()
    }
    calls["set_fact"]["anyOf"] = [{"type": ["object", "string"]}]
    # Open, for the modules beside a playbook.
    task = _object(
        _described(keywords.TASK)
        | _described({word: each.about for word, each in keywords.DIRECTIVES.items()})
        | calls,
        closed=False,
    )
    tasks: Schema = {"type": ["array", "null"], "items": {"$ref": "#/definitions/task"}}
    play = _described(keywords.PLAY)
    play |= {key: play[key] | tasks for key in ("pre_tasks", "tasks", "post_tasks", "handlers")}
    imported = _object({key: {} for key in keywords.IMPORT_PLAYBOOK}, ("import_playbook",))
    return {"type": "array", "items": {"anyOf": [_object(play, ("hosts",)), imported]}, "definitions": {"task": task}}


def _inventory_schema() -> Schema:
    variables = {
        "type": ["object", "null"],
        "properties": {name: {} for name in (*CONNECTION_VARIABLES, "dsh_home", "dsh_profile", "dsh_bin")},
    }
    groups = {"type": ["object", "null"], "additionalProperties": {"$ref": "#/definitions/group"}}
    group = _object(
        {
            "hosts": {"type": ["object", "null"], "additionalProperties": variables},
            "vars": variables,
            "children": groups,
        }
    )
    return groups | {"definitions": {"group": group | {"type": ["object", "null"]}}}


def _patch_schema() -> Schema:
    row: dict[str, Schema] = {key: {} for key in ROW_KEYS}
    row |= {
        "id": {
            "type": ["string", "number"],
            "description": "The row to change or, with `insert`, the group to insert into.",
        },
        "name": {"type": "string", "description": "An inserted row's plugin. In a patch, a guard and never a rename."},
        "config": {"description": "Replaces the inherited config whole."},
        "disabled": {"type": ["boolean", "string", "object", "null"], "not": {"enum": ["yes", "no", "on", "off"]}},
    }
    patch = _object(row | {"insert": {"type": ["array", "null"], "items": _object(row, ("name",))}})
    return {"type": "array", "items": patch | {"anyOf": [{"required": ["id"]}, {"required": ["insert"]}]}}


def _manifest_schema() -> Schema:
    names: Schema = {"type": "array", "items": {"type": "string"}, "uniqueItems": True}
    bundle = _object(
        {"patch": {"anyOf": [{"type": "string"}, names], "description": "The bundle's patch files."}},
        ("patch",),
        closed=False,
    )
    profile = _object({"bundles": names | {"description": "The enabled bundles. Later ones win."}}, closed=False)
    engines = _object(
        {"dsh": {"type": "string", "description": "The harness versions that this package works with."}}, closed=False
    )
    return _object(
        {"dsh": _object({"bundle": bundle, "profile": profile}, closed=False), "engines": engines}, closed=False
    )


def schema_text(title: str, schema: Schema) -> str:
    return json.dumps({"$schema": _DRAFT, "title": title, **schema}, indent=1) + "\n"


def generated() -> dict[str, str]:
    """By path in the repository."""
    schemas = {
        "playbook": _playbook_schema(),
        "inventory": _inventory_schema(),
        "patch": _patch_schema(),
        "manifest": _manifest_schema(),
    }
    return {f"schemas/{name}.json": schema_text(f"dshplay {name}", each) for name, each in schemas.items()}
