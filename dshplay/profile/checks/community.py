"""Checks the settings of community plugins that would ignore a wrong one without a word."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from dshplay.errors import Problem
from dshplay.harness import packages
from dshplay.harness.composition import Row
from dshplay.harness.syntax.values import Js
from dshplay.language import arguments
from dshplay.language.arguments import Arguments, BadArgument, arg
from dshplay.profile.checks.tree import SourceMap


class PowerAfterTask(Arguments):
    defaultAction: Literal["shutdown", "sleep", "restart"] = arg("`restart` reboots.", default="shutdown")
    graceSeconds: int = arg("The countdown; at most 3600.", default=45)

    def check(self) -> None:
        if not 0 <= self.graceSeconds <= 3600:
            raise BadArgument("graceSeconds", "graceSeconds is not between 0 and 3600", "shorten it")


# The row's config. Nothing is known of the other plugins' settings, or they read none from there.
CONFIGS = {"dsh-power-after-task": PowerAfterTask}


def check_config(plugin: str, row: Row, places: SourceMap) -> Iterator[Problem]:
    for key, value in packages.section(row.values, "config").items() if plugin in CONFIGS else ():
        if key not in arguments.parameters(CONFIGS[plugin]) or isinstance(value, Js):
            continue  # a later version may have the key, and only the harness knows an expression's value
        try:
            if (read := getattr(arguments.build(CONFIGS[plugin], {key: value}), key)) != value:
                raise BadArgument(key, f"{key} is not spelled as it must be", f"write {read}")
        except BadArgument as problem:
            layer, patch = row.config_origin()
            message = f"{plugin} would use its default instead: {problem.message}"
            yield Problem(message, problem.fix, places.of(layer, patch, "config", key), "bad-config")
