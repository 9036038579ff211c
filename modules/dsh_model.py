from typing import Any, Literal

from dshplay.api import BadArgument, Claim, Host, Module, arg, old_settings, team_rows


class DshModel(Module):
    """Choose the model that new sessions start with.

    ```yaml
    - dsh_model: {provider: gateway, model: team-large}
    ```
    """

    identity = ("state",)

    provider: str | None = arg("The name of a `dsh_provider`, or `deepseek-official`.", default=None)
    model: str | None = arg("One of that provider's models.", default=None)
    reasoning_effort: str | None = arg("One that the model offers, such as `high`.", default=None)
    state: Literal["present", "absent"] = arg("`absent` goes back to the harness's own choice.", default="present")

    @classmethod
    def claims(cls, task: dict[str, Any]) -> list[Claim]:
        return [] if task.get("state") == "absent" else [Claim("row", team_rows.MODEL_ROW)]

    def check(self) -> None:
        for name in ("provider", "model") if self.state == "present" else ():
            if not getattr(self, name):
                raise BadArgument(name, f"the argument '{name}' is required", "add it, or `state: absent`")

    def run(self, host: Host) -> None:
        if self.state == "absent" and not host.profile.exists():
            return
        host.ensure_profile()
        row = host.profile.tree().find(team_rows.MODEL_ROW)
        task: dict[str, Any] = {"id": team_rows.MODEL_ROW, "layer": team_rows.layer_of(row), "state": self.state}
        if self.state == "present":
            task["config"] = config = {"provider": self.provider, "model": self.model}
            if self.reasoning_effort:
                config["reasoningEffort"] = self.reasoning_effort
            elif not config.items() <= team_rows.config_of(row).items():
                task["unset"] = ["reasoningEffort"]  # it was chosen for another model, and this one may lack it
        else:
            old_settings.stop_overriding(host.profile, team_rows.MODEL_ROW, {}, [()])
        host.use("dsh_row", **task)
