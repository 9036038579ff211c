"""The command that shows what is newer than `dshplay.lock`."""

import json
from pathlib import Path

import click

from dshplay.cli import options


@click.command()
@click.argument("playbook", type=click.Path(path_type=Path))
@options.playbook_inventory
@options.extra_vars
@options.as_json
def outdated(
    playbook: Path, inventory: tuple[str, ...], limit: str, extra_vars: tuple[str, ...], as_json: bool
) -> None:
    """Show the locked bundles and skills that have something newer. No host is contacted."""
    # Start-up cost: `--help` imports every command.
    from dshplay.authoring.outdated import compare
    from dshplay.cli.asking import table
    from dshplay.playbook import ansible_cfg
    from dshplay.playbook.inventory import Inventory
    from dshplay.playbook.lock import EVERYTHING, LockFile
    from dshplay.playbook.planner import Options
    from dshplay.playbook.project import Project, extra_variables
    from dshplay.playbook.reading import Reader

    inventory = inventory or ansible_cfg.inventory()
    reader, lock = Reader(), LockFile(playbook, [EVERYTHING])
    chosen = Options(extra_variables(reader, extra_vars), check=True, lock=lock)
    rows = list(compare(lock, Project(playbook, reader, Inventory(reader, inventory), chosen, limit).rollouts()))
    if as_json:
        click.echo(json.dumps({"outdated": [row._asdict() for row in rows]}))
    elif rows:
        heads = ["NAME", "LOCKED", "UPDATE", "LATEST", "FITS THE HARNESS"]
        click.echo("\n".join(table([heads, *map(list, rows)])))
    else:
        click.echo("Nothing is newer than the lock.")
