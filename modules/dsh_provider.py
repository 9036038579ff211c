import re
from typing import Any, Literal

from dshplay.api import BadArgument, Claim, Host, Js, Module, RowSpec, Secret, arg, old_settings, packages, team_rows


class DshProvider(Module):
    """Add a source of models, such as a team's gateway.

    Other providers stay, and so do keys of this one that the task does not name.

    ```yaml
    - dsh_provider:
        name: gateway
        api: openai-completions
        base_url: https://llm.example/v1
        api_key: "{{ lookup('env', 'DEEPSEEK_API_KEY') }}"
        models: [team-large, {id: team-small, contextWindow: 32000}]
    ```
    """

    identity = ("name", "state")

    name: str = arg("What `dsh_model` calls it. For one that the harness knows, such as `openai`, a key is enough.")
    state: Literal["present", "absent"] = arg("`absent` removes it and its key.", default="present")
    api: str | None = arg("`openai-completions`, `openai-responses` or `anthropic-messages`.", default=None)
    base_url: str | Js | None = arg("The address of the API.", default=None)
    api_key: Secret | None = arg("Kept in the home's `.credentials.yaml`, as `NAME_API_KEY`.", default=None)
    models: list[Any] | None = arg("All of its models, each an id or a mapping with an `id`.", default=None)
    config: dict[str, Any] = arg("Any other key of a provider; see `dshplay doc llm-pi-ai`.", default={})

    @classmethod
    def claims(cls, task: dict[str, Any]) -> list[Claim]:
        return [] if task.get("state") == "absent" else [Claim("provider", task.get("name"))]

    def check(self) -> None:
        if self.state == "absent":
            return
        if not re.fullmatch(f"(?=[a-z]){team_rows.PLAIN_NAME}", self.name):
            fix = "start with a letter, and use lower-case letters, digits and hyphens"
            raise BadArgument("name", f"'{self.name}' cannot be a provider's name", fix)
        if isinstance(self.base_url, str) and not re.fullmatch(r"(?i)https?://\S+", self.base_url):
            raise BadArgument("base_url", "`base_url` is no http(s) address", "write https://HOST/v1")
        if self.api_key is not None and not self.api_key.strip():
            raise BadArgument("api_key", "`api_key` is empty", "check where it comes from, or leave it out")
        ids = [packages.field(model, "id") for model in self._models()]
        if not all(isinstance(each, str) and each for each in ids):
            raise BadArgument("models", "a model has no id", "write its id as text, or a mapping with `id`")
        if len(set(ids)) < len(ids):
            raise BadArgument("models", "a model is listed twice", "keep one")

    def _models(self) -> list[Any]:
        return [{"id": model} if isinstance(model, str) else model for model in self.models or ()]

    def run(self, host: Host) -> None:
        if self.state == "absent":
            if host.profile.exists():
                self._remove(host)
            return
        host.ensure_profile()
        given = {"api": self.api, "baseURL": self.base_url, "models": self.models and self._models()}
        provider = self.config | {key: value for key, value in given.items() if value is not None}
        if self.api_key is not None:
            key_name = provider.setdefault("apiKeyEnv", team_rows.key_name(self.name))
            host.use("dsh_credential", name=key_name, value=self.api_key)
        current = team_rows.providers(host.profile.tree()).get(self.name)
        provider = host.private_values.hide(f"provider.{self.name}", provider, current)
        self._edit(host, RowSpec(team_rows.PROVIDERS_ROW, {"config": {"providers": {self.name: provider}}}))

    def _remove(self, host: Host) -> None:
        row = host.profile.tree().find(team_rows.PROVIDERS_ROW)
        if row is None:
            return
        others = dict(packages.section(old_settings.effective_config(host.profile, row), "providers"))
        old_settings.stop_overriding(host.profile, row.id, {}, [("providers", self.name)])
        key_name = packages.field(others.pop(self.name, None), "apiKeyEnv")
        self._edit(host, RowSpec(team_rows.PROVIDERS_ROW, {}, unset=(("providers", self.name),)))
        # The harness's own provider reads the first without naming it.
        shared = ["DEEPSEEK_API_KEY", *(packages.field(each, "apiKeyEnv") for each in others.values())]
        if key_name == team_rows.key_name(self.name) and key_name not in shared:
            host.use("dsh_credential", name=key_name, state="absent")

    def _edit(self, host: Host, spec: RowSpec) -> None:
        """Not through dsh_row, which would claim the whole row, and so every provider in it."""
        host.rows(team_rows.layer_of(host.profile.tree().find(spec.id))).present(spec)
        host.private_values.prune(f"provider.{self.name}")
