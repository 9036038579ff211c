"""Finds the rows that hold a profile's providers, default model, MCP servers and presets."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from dshplay.harness import packages
from dshplay.harness.composition import Patch, Row, Tree, walk_entries

PROVIDERS_ROW = "llm-pi-ai"
MODEL_ROW = "agent-default-model"
PRESET_REGISTRY_ROW = "agent-preset-registry"
MCP_PLUGIN = "@deepseek-ai/dsh-mcp-client"
PERSONA_PLUGIN = "@deepseek-ai/dsh-persona"
# What the harness allows in a skill's name. It also suits a provider and a preset.
PLAIN_NAME = r"[a-z0-9]+(?:-[a-z0-9]+)*"
SERVER_NAME = r"[A-Za-z0-9_-]{1,32}"


class Server(NamedTuple):
    """An MCP server's row. `holder` is that row itself, or the preset that it is in."""

    name: str
    preset: str | None
    entry: Patch
    holder: Row


def config_of(row: Row | None) -> dict[str, Any]:
    return packages.section(row.values, "config") if row else {}


def layer_of(row: Row | None) -> Literal["profile", "home"]:
    """Choose the patch file in which a change to the row's config takes effect."""
    history = row.history() if row else []
    return (
        "home" if any(layer.kind == "home" and {"config", "name"} & {*each} for layer, each in history) else "profile"
    )


def key_name(provider: str) -> str:
    """Name a provider's credential as the harness's page does."""
    return f"{provider.upper().replace('-', '_')}_API_KEY"


def providers(tree: Tree) -> dict[str, Any]:
    return packages.section(config_of(tree.find(PROVIDERS_ROW)), "providers")


def presets(tree: Tree) -> dict[str, Row]:
    return {str(row.preset_names()[0]): row for row in tree.rows() if row.preset_entries() is not None}


def servers(tree: Tree) -> Iterator[Server]:
    for row in tree.rows():
        inside = row.preset_entries()
        preset = None if inside is None else str(row.preset_names()[0])
        for entry in [row.values] if inside is None else walk_entries(inside):
            if entry.get("name") == MCP_PLUGIN and isinstance(entry.get("id"), str):
                yield Server(str(packages.field(entry, "config", "serverName")), preset, entry, row)
