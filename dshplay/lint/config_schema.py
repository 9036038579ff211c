"""Checks config against the schemas that plugins declare. Reading a schema runs the plugin's code."""

import json
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator

from dshplay.change.plugin_schemas import read_schemas
from dshplay.change.trial import Trial
from dshplay.errors import Position, Problem
from dshplay.harness.syntax.values import JS_KEY, to_json_form
from dshplay.profile.checks.config_keys import check_config_keys
from dshplay.profile.checks.tree import SourceMap, is_enabled
from dshplay.profile.stage import Stage


def check_keys_with_schemas(stage: Stage) -> Iterator[Problem]:
    read_schemas(stage)
    places = SourceMap(stage.document, Position(str(stage.layout.manifest)))
    return check_config_keys(stage.profile, stage.profile.tree(), places)


def check_configs(trial: Trial) -> Iterator[Problem]:
    with trial.copy() as copy:
        printed = trial.run(copy, "--dump-config-schema").stdout  # it exits with 1 even for the stock profile
    try:
        schema = json.loads(printed)
    except ValueError:
        message = f"config values were not checked: the harness {trial.stage.harness.release.version} gave no schema"
        yield Problem(message, "", Position(str(trial.stage.layout.manifest)), "unchecked")
        return
    for entry in schema["x-cordis"]["entries"]:
        row = trial.tree.find(entry.get("id"))
        if row is None or entry["status"] != "schema" or entry["name"] != row.name or not is_enabled(row):
            continue
        if not any(layer.path and "config" in each for layer, each in row.history()):
            continue
        config = json.loads(json.dumps(row.values["config"], default=to_json_form))
        validator = Draft202012Validator({"$ref": entry["configRef"], "$defs": schema["$defs"]})
        for error in (
            cause for top in validator.iter_errors({} if config is None else config) for cause in _causes(top)
        ):
            key = ".".join(map(str, ["config", *error.absolute_path]))
            # The value itself may be a secret.
            wanted = (
                error.message
                if error.validator == "required"
                else f"it must fit {error.validator}: {json.dumps(error.validator_value)[:200]}"
            )
            place = trial.place_of(row.id, "config", *error.absolute_path)
            yield Problem(f"{key} of the row '{row.id}': {wanted}", "correct the value", place, "bad-config")


def _causes(error: Any) -> Iterator[Any]:
    """Find the innermost errors. Every value may also be a `!!js`, and that alternative explains nothing."""
    branches: dict[int, list[Any]] = {}
    for each in error.context or ():
        branches.setdefault(each.relative_schema_path[0], []).append(each)
    real = [
        errors
        for errors in branches.values()
        if not any(
            JS_KEY in json.dumps(each.schema.get("required", "")) for each in errors if isinstance(each.schema, dict)
        )
    ]
    if not real:
        yield error
        return
    for each in max(real, key=lambda errors: max(len(each.absolute_path) for each in errors)):
        yield from _causes(each)
