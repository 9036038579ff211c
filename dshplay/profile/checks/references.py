"""Checks that the presets, providers and models which rows name exist."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from dshplay.errors import Position, Problem, did_you_mean
from dshplay.harness import packages
from dshplay.harness.composition import PRESET_PLUGIN, Row, Tree
from dshplay.harness.rulebook import lenient
from dshplay.harness.syntax.values import Js
from dshplay.profile.checks.tree import SourceMap, is_enabled, may_be_enabled
from dshplay.profile.old_settings import effective_config
from dshplay.profile.plugin_code import code_of, is_built_in
from dshplay.profile.profile import Profile

_DSH = "@deepseek-ai/dsh-"
_DEFAULT_MODEL_ROW = "agent-default-model"
_PRESET_REGISTRY = f"{_DSH}agent-preset-registry"
_SUBAGENT = f"{_DSH}tool-subagent"
# Each key of its `providers` is a provider. Other model plugins bring providers of a fixed name.
_CONFIGURED_PROVIDERS = f"{_DSH}llm-pi-ai"
# Plugin -> where its config has a `provider` and a `model`.
_MODEL_USERS = {
    f"{_DSH}{_DEFAULT_MODEL_ROW}": (),
    f"{_DSH}acp": (),
    f"{_DSH}session-title-first-prompt-llm": (),
    f"{_DSH}session-title-all-prompts-llm": (),
    _SUBAGENT: ("agentOptions",),
}


def check_empty_default_model(tree: Tree, places: SourceMap) -> Iterator[Problem]:
    """For a tree that lacks the harness's own rows, this is all that can be told."""
    patches = [each for each in tree.skipped if each.patch.get("id") == _DEFAULT_MODEL_ROW and "config" in each.patch]
    for layer, patch, _, _ in patches[-1:]:
        for key in ("provider", "model"):
            if packages.field(patch, "config", key) == "":
                yield _empty(_DEFAULT_MODEL_ROW, key, places.of(layer, patch, "config", key))


def _empty(row_id: Any, key: str, place: Position) -> Problem:
    return Problem(f"the {key} of the row '{row_id}' is empty", f"name a {key}", place, "unknown-model")


def _missing(what: str, name: str, known: list[Any]) -> tuple[str, str]:
    listed = f"it has {', '.join(map(str, known))}" if known else "it has none"
    near = did_you_mean(name, known)
    return f"{what} '{name}', which the profile does not have", f"{near} {listed}".strip()


class References:
    """The checks for a tree that has all of its layers."""

    def __init__(self, profile: Profile, tree: Tree, places: SourceMap) -> None:
        self._profile, self._places = profile, places
        self._rows = [row for row in tree.rows_with_presets() if isinstance(row.name, str) and may_be_enabled(row)]

    def check(self) -> Iterator[Problem]:
        for row in filter(is_enabled, self._rows):
            if row.name in _MODEL_USERS:
                yield from self._check_model(row, *_MODEL_USERS[row.name])
            if row.name in (_PRESET_REGISTRY, _SUBAGENT):
                yield from self._check_presets(row)

    def _config(self, row: Row, *path: str) -> Any:
        config = row.values.get("config") if row.parent else effective_config(self._profile, row)
        for key in path:
            config = config.get(key) if isinstance(config, dict) else config if isinstance(config, Js) else None
        return config

    def _place(self, row: Row, *path: str) -> Position:
        return self._places.of(*row.config_origin(), "config", *path)

    @cached_property
    def _third_party(self) -> set[str]:
        return {
            row.name for row in self._rows if row.name != "cordis:group" and not is_built_in(self._profile, row.name)
        }

    def _unless_registered(self, problem: Problem, call: bytes) -> Iterator[Problem]:
        """A third-party plugin can register one in its code, or through a library. Then only a boot can tell."""
        if not any(call in code for name in self._third_party for code in code_of(self._profile, name)):
            yield lenient(problem, bool(self._third_party))

    @cached_property
    def _presets(self) -> list[Any] | None:
        """Their ids. None if a `!!js` decides one."""
        ids = [self._config(row, "id") for row in self._rows if row.name == PRESET_PLUGIN]
        return None if any(isinstance(each, Js) for each in ids) else ids

    def _check_presets(self, row: Row) -> Iterator[Problem]:
        known = self._presets
        if known is None:
            return
        if row.name == _SUBAGENT:
            keys = ["agentPreset", "allowedAgentPresets"]
        else:
            keys = ["default" if self._config(row, "selectedDefault") is None else "selectedDefault"]
        for key in keys:
            value = self._config(row, key)
            for name in value if isinstance(value, list) else [value]:
                if isinstance(name, str) and name not in known:
                    message, fix = _missing(f"{key} of the row '{row.id}' is the preset", name, known)
                    problem = Problem(message, fix, self._place(row, key), "unknown-preset")
                    yield from self._unless_registered(problem, b"agentPresets")

    def _check_model(self, row: Row, *path: str) -> Iterator[Problem]:
        provider, model = self._config(row, *path, "provider"), self._config(row, *path, "model")
        if provider == "" or model == "":
            key = "provider" if provider == "" else "model"
            yield _empty(row.id, key, self._place(row, *path, key))
            return
        configured = self._configured_providers
        if not isinstance(provider, str) or configured is None or self._may_be_built_in(provider):
            return
        if provider not in configured:
            stock = packages.field(row.entry, "config", *path, "provider")
            known = [*configured, *([stock] if isinstance(stock, str) and self._may_be_built_in(stock) else [])]
            message, fix = _missing(f"the row '{row.id}' names the provider", provider, known)
            problem = Problem(message, fix, self._place(row, *path, "provider"), "unknown-model")
            # Whoever only switches the stock provider off may choose a model on the page.
            is_stock = provider == stock and not row.layer.path
            yield from self._unless_registered(lenient(problem, is_stock), b"registerAdapter")
            return
        # Without a list, the provider has the models of a catalog that only the harness knows.
        listed = packages.field(configured[provider], "models")
        models = [packages.field(each, "id") for each in listed] if isinstance(listed, list) else []
        if isinstance(model, str) and models and all(isinstance(each, str) for each in models) and model not in models:
            message = f"the row '{row.id}' names the model '{model}', which the provider '{provider}' does not list"
            fix = did_you_mean(model, models, f"it lists {', '.join(models)}")
            yield Problem(message, fix, self._place(row, *path, "model"), "unknown-model")

    @cached_property
    def _configured_providers(self) -> dict[str, Any] | None:
        """None if a `!!js` decides them."""
        each = [self._config(row, "providers") or {} for row in self._rows if row.name == _CONFIGURED_PROVIDERS]
        if not all(isinstance(providers, dict) for providers in each):
            return None
        return {name: provider for providers in each for name, provider in providers.items()}

    @cached_property
    def _model_plugins(self) -> set[str]:
        return {row.name for row in self._rows if row.name.startswith(f"{_DSH}llm-")} - {_CONFIGURED_PROVIDERS}

    def _may_be_built_in(self, provider: str) -> bool:
        """Whether one of the harness's model plugins has that name in its source, or could not be read."""
        described = map(self._profile.harness.release.plugin_keys, self._model_plugins)
        return any(keys is None or provider in keys.mentioned for keys in described)
