"""Options that several commands share."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from dshplay.errors import Problem


def combine(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _inventory_option(text: str, **settings: Any) -> Callable[[Any], Any]:
    kind = click.Path(readable=False)
    return click.option("-i", "--inventory", multiple=True, type=kind, metavar="FILE", help=text, **settings)


def _configured_inventory(context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    """A command without a playbook is for this machine, and takes ansible.cfg's inventory only if -l names hosts."""
    from dshplay.playbook import ansible_cfg  # start-up cost

    if given or context.resilient_parsing:
        return given
    if context.params.get("limit"):
        return ansible_cfg.inventory()
    with suppress(Problem):  # a broken ansible.cfg must not stop a rollback here
        if ansible_cfg.inventory():
            note = "note: this is only for this machine; `-l all` takes the hosts of ansible.cfg's inventory"
            click.echo(note, err=True)
    return ()


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object, and nothing else, to stdout.")
# Eager, so that the callback of -i finds it.
_limit = click.option("-l", "--limit", default="", is_eager=True, metavar="PATTERN", help="Only the hosts that match.")
_INVENTORY = "An inventory, or a comma list of hosts."
playbook_inventory = combine(_inventory_option(f"{_INVENTORY}  [default: ansible.cfg's]"), _limit)
inventory = combine(
    _inventory_option(f"{_INVENTORY}  [default: this machine; with -l, ansible.cfg's]", callback=_configured_inventory),
    _limit,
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
