"""The command that prints the patch file that a playbook would leave."""

import sys
from contextlib import ExitStack
from pathlib import Path

import click

from dshplay.cli import FAILED, options
from dshplay.errors import Problems
from dshplay.secrets import mask_shapes


@click.command()
@click.argument("playbook", type=click.Path(path_type=Path))
@click.option("--composed", is_flag=True, help="Show the final tree, and which layer set each row.")
@click.option("--out", type=click.Path(path_type=Path, file_okay=False), help="Write DIR/HOST/... instead of printing.")
@options.dsh_bin
@options.playbook_inventory
@options.extra_vars
def render(
    playbook: Path,
    composed: bool,
    out: Path | None,
    dsh_bin: Path | None,
    inventory: tuple[str, ...],
    limit: str,
    extra_vars: tuple[str, ...],
) -> None:
    """Print the patch file that a playbook would leave on a new host."""
    from dshplay.authoring.rendering import rendered
    from dshplay.lint.playbooks import offline_project
    from dshplay.lint.rehearsal import Rehearsal, plans_by_host
    from dshplay.playbook.reading import UNOPENED_VAULT
    from dshplay.system import disk

    project = offline_project(playbook, inventory, limit, extra_vars)
    rollouts = project.rollouts()
    files: dict[str, str] = {}
    for name, host in plans_by_host(rollouts).items():
        with ExitStack() as cleanup:
            rehearsal = Rehearsal(host, cleanup, dsh_bin, options.progress)
            if unchecked := [each for each in project.reader.unchecked if each.rule != UNOPENED_VAULT]:
                raise Problems(unchecked)
            if rehearsal.problems:
                text = str(Problems(rehearsal.problems))
                for stage in rehearsal.stages.values():
                    text = stage.secrets.mask(text)
                click.echo(f"error: [{name}] {mask_shapes(text)}", err=True)
                sys.exit(FAILED)
            stages = [each for each in rehearsal.stages.values() if each.profile.exists()]
            has_many_homes = len({each.layout.home for each in stages}) > 1
            for stage in stages:
                folder = "/".join([name, *stage.layout.home.resolve().parts[1:]]) if has_many_homes else name
                files |= {f"{folder}/{path}": text for path, text in rendered(stage, composed).items()}
    for warning in Problems(project.reader.unchecked).problems:
        click.echo(f"warning: {warning}", err=True)
    for name, text in files.items():
        if out:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            disk.write_atomic(out / name, text.encode(errors="surrogateescape"))
        else:
            click.echo(f"--- # {name}\n{text.rstrip()}\n" if len(files) > 1 else text, nl=False)
