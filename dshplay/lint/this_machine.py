"""The checks of a home that look at this machine: the commands of MCP servers, and the stored sessions."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dshplay.change.trial_data import StoredData
from dshplay.errors import Position, Problem
from dshplay.harness import packages
from dshplay.harness.composition import Layer, Tree
from dshplay.harness.rulebook import lenient
from dshplay.profile.checks.tree import SourceMap, is_enabled
from dshplay.profile.profile import USER_LAYERS
from dshplay.profile.stage import Stage
from dshplay.store import runtime
from dshplay.system import programs

_MCP_CLIENT = "@deepseek-ai/dsh-mcp-client"
_LOG_ROW = "session-persistence-jsonl"
_LOG_NAME = r"session(?:\.v\d+)?\.jsonl(\.zstd)?"


def check_on_this_machine(stage: Stage) -> Iterator[Problem]:
    layers: list[Layer] = []
    with suppress(Problem):  # other checks report what cannot be read
        layers = [stage.profile.user_layer(kind) for kind in USER_LAYERS]
        layers = stage.profile.tree().layers
    tree = Tree(layers)
    yield from _mcp_commands(stage, tree)
    yield from _session_logs(stage, tree)


def _mcp_commands(stage: Stage, tree: Tree) -> Iterator[Problem]:
    service, places = stage.service(), SourceMap(stage.document, Position(str(stage.layout.manifest)))
    env = {**os.environ, **service.inherited, **service.env} if service else os.environ
    for row in tree.rows_with_presets():
        config = packages.section(row.values, "config")
        command, directory = config.get("command"), config.get("cwd") or (service and service.workdir)
        search_path = packages.field(config, "env", "PATH") or runtime.search_path(env.get("PATH", os.defpath))
        if row.name != _MCP_CLIENT or config.get("transport") == "streamable-http" or not is_enabled(row):
            continue
        if not isinstance(command, str) or not isinstance(search_path, str):
            continue  # a `!!js` decides
        if os.path.dirname(command) and not os.path.isabs(command) and " " not in command and command[0] != "~":
            if not isinstance(directory, str):
                continue  # it starts wherever the harness is started
            command = os.path.join(directory, command)
        if "\0" in command or not programs.which(command, Path(search_path)):
            program, _, arguments = command.partition(" ")  # its arguments may hold a secret
            fix = "put its arguments in `args`" if arguments else "install it, or give its full path"
            message = f"the row '{row.id}' has no such command on this machine: {program}{' ...' * bool(arguments)}"
            # The harness may run on another machine, or with another PATH.
            yield lenient(
                Problem(message, fix, places.of(*row.config_origin(), "config", "command"), "mcp-command-missing")
            )


def _session_logs(stage: Stage, tree: Tree) -> Iterator[Problem]:
    """One log that is not compressed as the row says keeps the harness from listing any session."""
    row = tree.find(_LOG_ROW)
    patches = [each.patch for each in tree.skipped if each.patch.get("id") == _LOG_ROW]  # without a harness
    values = row.values if row else patches[-1] if patches else {}
    compression = packages.section(values, "config").get("compression", "zstd")
    if compression not in ("zstd", "none") or values.get("disabled"):
        return
    for log in StoredData.of(stage.layout, tree).logs():
        found = re.fullmatch(_LOG_NAME, log.name)
        if found and bool(found[1]) != (compression == "zstd"):
            kind = "compressed" if found[1] else "plain"
            message = f"the harness is not set up for {kind} logs such as this one, and so lists no session"
            yield Problem(message, "move it out of the home", Position(str(log)), "sessions-unreadable")
