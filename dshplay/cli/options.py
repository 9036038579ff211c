"""Options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


def combine(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object, and nothing else, to stdout.")
inventory = combine(
    click.option(
        "-i",
        "--inventory",
        multiple=True,
        type=click.Path(readable=False),
        metavar="FILE",
        help="An inventory, or a comma list of hosts.",
    ),
    click.option("-l", "--limit", default="", metavar="PATTERN", help="Only the hosts that match."),
)
connection = combine(
    click.option(
        "-f", "--forks", default=25, show_default=True, type=click.IntRange(1), help="How many hosts at once."
    ),
    click.option("--ssh-config", type=click.Path(exists=True, dir_okay=False), help="In place of ~/.ssh/config."),
)
extra_vars = click.option(
    "-e", "--extra-vars", multiple=True, metavar="VARS", help="key=value, @file or a JSON mapping."
)
home = combine(
    click.option(
        "--home",
        type=click.Path(readable=False),
        metavar="DIR",
        help="The harness's home.  [default: $DSH_HOME, else ~/.dsh]",
    ),
    click.option("--profile", metavar="NAME", help="The profile.  [default: web]"),
)
dsh_bin = click.option(
    "--dsh-bin", type=click.Path(path_type=Path, exists=True, dir_okay=False), help="The harness to ask."
)


def complete_rules(_context: click.Context, _option: click.Parameter, typed: str) -> list[str]:
    from dshplay.harness.rulebook import RULES

    return [name for name in RULES if name.startswith(typed)]


def progress(text: str) -> None:
    click.echo(f"... {text}", err=True)
