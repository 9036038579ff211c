import re
from typing import Any, Literal

from dshplay.api import BadArgument, Claim, Host, Module, Recipe, arg, team_rows


class DshPreset(Module):
    """Define a kind of agent that a session can be started as, or change one that the harness ships.

    The preset follows its base when the harness is upgraded. Rows that a person or another task added stay.

    ```yaml
    - dsh_preset: {name: reviewer, based_on: standard, persona: You review code., without: [tool-web]}
    ```
    """

    identity = ("name", "state", "default")

    name: str = arg("The preset's id.")
    state: Literal["present", "absent"] = arg("`absent` removes it, or restores a shipped one.", default="present")
    based_on: str | None = arg("The preset whose rows it starts with, such as `standard`.", default=None)
    persona: str | None = arg("The opening of the system prompt.", default=None)
    plugins: list[dict[str, Any]] = arg(
        "Rows to add, each with `id`, `name` and `config`. One with the id of a row of the base is merged into it.",
        default=[],
    )
    without: list[str] = arg("The ids of rows to leave out.", default=[])
    default: bool | None = arg("Whether new sessions start with it.", default=None)
    config: dict[str, Any] = arg("The `name`, `description` and `order` that the page shows.", default={})

    @classmethod
    def claims(cls, task: dict[str, Any]) -> list[Claim]:
        if task.get("state") == "absent":
            return []
        registry = [Claim("row", team_rows.PRESET_REGISTRY_ROW)] if task.get("default") else []
        return [Claim("preset", task.get("name")), *registry]

    def check(self) -> None:
        if not re.fullmatch(r"\w[\w-]*", self.name):
            raise BadArgument("name", f"'{self.name}' cannot be a preset's id", "use letters, digits and hyphens")
        if not all(isinstance(row.get("id"), str) for row in self.plugins):
            raise BadArgument("plugins", "a row has no `id`", "write {id: ..., name: PACKAGE}")
        if taken := self.config.keys() & {"id", "plugins"}:
            raise BadArgument("config", f"`config` cannot set {', '.join(sorted(taken))}", "use the argument for it")

    def run(self, host: Host) -> None:
        if self.state == "present":
            host.ensure_profile()
            self._declare(host)
        elif host.profile.exists():
            host.presets.remove(self.name)
        host.private_values.prune()

    def _declare(self, host: Host) -> None:
        presets = host.presets
        if not (self.based_on or self.plugins or self.name in presets.rows()):
            raise BadArgument("name", "this preset would have no tools", "add `based_on: standard`, or `plugins`")
        row = presets.ensure(self.name)
        by_id = {each["id"]: each for each in self.plugins}
        plugins = host.private_values.hide(f"preset.{self.name}", by_id, row.preset_entries())
        presets.declare(self.name, Recipe(self.based_on, self.persona, list(plugins.values()), self.without))
        if self.config:
            host.use("dsh_row", id=row.id, layer=team_rows.layer_of(row), config=self.config)
        if self.default:
            presets.make_default(self.name)
        elif self.default is False:
            presets.stop_being_default(self.name)
