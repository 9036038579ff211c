"""Captures a row with dsh_provider, dsh_model, dsh_mcp_server or dsh_preset, where that writes the very same row."""

from typing import Any

from dshplay.authoring.capture.task_writer import TaskWriter
from dshplay.errors import Problem
from dshplay.harness import packages, team_rows
from dshplay.harness.composition import PRESET_PLUGIN, Patch, Row
from dshplay.harness.syntax.values import Js, same
from dshplay.language import arguments
from dshplay.language.plan import ModuleRef
from dshplay.profile.presets import Presets
from dshplay.profile.private_values import file_of, leaves
from dshplay.profile.stage import Stage
from dshplay.run import module

Task = tuple[str, dict[str, Any]]
_REACHED_BY = ("command", "args", "env", "cwd", "url", "headers")


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, [], {})}


def _is_valid(name: str, values: dict[str, Any]) -> bool:
    """Whether the module takes these arguments, and reads each as it is."""
    try:
        built = arguments.build(module.load(ModuleRef(name)), values)
    except Problem:
        return False
    return all(same(getattr(built, key), value) for key, value in values.items())


def _server(entry: Patch, preset: str | None) -> Task | None:
    config = dict(packages.section(entry, "config"))
    name, transport = config.pop("serverName", None), config.pop("transport", None)
    reached = {key: config.pop(key) for key in _REACHED_BY if key in config}
    is_plain = entry.keys() == {"id", "name", "config"} and entry["name"] == team_rows.MCP_PLUGIN
    is_as_written = all(reached.values()) and transport == ("streamable-http" if "url" in reached else "stdio")
    if not (is_plain and is_as_written and entry["id"] == f"mcp-{name}"):
        return None
    return "dsh_mcp_server", _given({"name": name, **reached, "preset": preset, "config": config})


class TeamTasks:
    def __init__(self, stage: Stage, out: TaskWriter) -> None:
        self._stage, self._out = stage, out

    def capture(self, row: Row) -> bool:
        """Write the tasks for what the profile's patch file says of a row. False if it takes dsh_row."""
        tasks = self._tasks(row)
        # The modules would move a secret out of the patch file, and a capture changes nothing in its own home.
        if not tasks or self._out.holds_secret(row.values.get("config")):
            return False
        if not all(task and _is_valid(*task) for task in tasks):
            return False
        for name, values in filter(None, tasks):
            self._out.task(name, self._with_lookups(values, str(values.get("name"))))
        return True

    def _tasks(self, row: Row) -> list[Task | None]:
        config = team_rows.config_of(row)
        if row.parent or any(layer.kind == "home" for layer, _ in row.history()):
            return []
        if row.layer.kind == "profile":
            return self._preset(row) if row.name == PRESET_PLUGIN else [_server(row.values, None)]
        if any(layer.kind == "profile" and patch.keys() - {"id", "name", "config"} for layer, patch in row.patches):
            return []
        if row.id == team_rows.MODEL_ROW and config.keys() <= {"provider", "model", "reasoningEffort"}:
            return [("dsh_model", {key.replace("Effort", "_effort"): value for key, value in config.items()})]
        is_own = not isinstance(row.value_under("config", "profile"), dict)
        if row.id == team_rows.PROVIDERS_ROW and config.keys() == {"providers"} and is_own:
            return [self._provider(*each) for each in packages.section(config, "providers").items()]
        return []

    def _provider(self, name: str, provider: Any) -> Task | None:
        if not isinstance(provider, dict):
            return None
        config = dict(provider)
        values = {"name": name, "api": config.pop("api", None), "base_url": config.pop("baseURL", None)}
        if isinstance(models := config.get("models"), list) and models:
            short = (each["id"] if isinstance(each, dict) and each.keys() == {"id"} else each for each in models)
            values["models"] = list(short)
            del config["models"]
        return "dsh_provider", _given(values | {"config": config})

    def _preset(self, row: Row) -> list[Task | None]:
        config = dict(team_rows.config_of(row))
        name, entries = config.pop("id", None), config.pop("plugins", None)
        if row.values.keys() != {"id", "name", "config"} or row.id != f"preset-{name}" or not row.preset_entries():
            return []
        presets = Presets(self._stage)
        recipe, made = packages.section(presets.records(), name, "recipe"), presets.made(name)
        if not (recipe and same(entries[: len(made)], made)):
            recipe, made = {"plugins": entries}, entries
        servers = [_server(each, name) if isinstance(each, dict) else None for each in entries[len(made) :]]
        if not all(servers):
            recipe, servers = {"plugins": entries}, []
        # A secret of a server in the preset belongs to that server's task, and not to this one.
        files = [file_of(self._stage.layout, each) for each in leaves(recipe)]
        if any(path and path.parent.name != f"preset.{name}" for path in files):
            return []
        return [("dsh_preset", _given({"name": name, **recipe, "config": config})), *servers]

    def _with_lookups(self, value: Any, owner: str) -> Any:
        """Replace each expression that reads a private file, which the module will write again."""
        if isinstance(value, dict):
            return {key: self._with_lookups(item, owner) for key, item in value.items()}
        if isinstance(value, list):
            return [self._with_lookups(item, owner) for item in value]
        path = file_of(self._stage.layout, value) if isinstance(value, Js) else None
        if path is None:
            return value
        key = path.name.rpartition(".")[2]
        name = key if key.upper().startswith(owner.upper()) else f"{owner}_{key}"
        return self._out.secret((self._stage.read(path) or b"").decode(errors="replace"), name)
