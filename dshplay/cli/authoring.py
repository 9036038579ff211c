"""The commands that help to write playbooks."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from pathlib import Path

import click

from dshplay import resources
from dshplay.cli import FAILED, options
from dshplay.errors import Problem, Problems, did_you_mean
from dshplay.secrets import mask_shapes


@click.command()
@click.argument("playbook", type=click.Path(path_type=Path))
@click.option("--composed", is_flag=True, help="Show the final tree, and which layer set each row.")
@click.option("--out", type=click.Path(path_type=Path, file_okay=False), help="Write DIR/HOST/... instead of printing.")
@options.dsh_bin
@options.inventory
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
    if unchecked := [each for each in project.reader.unchecked if each.rule != UNOPENED_VAULT]:
        raise Problems(unchecked)
    for warning in Problems(project.reader.unchecked).problems:
        click.echo(f"warning: {warning}", err=True)
    files: dict[str, str] = {}
    for host, plans in plans_by_host(rollouts).items():
        with ExitStack() as cleanup:
            rehearsal = Rehearsal(plans, cleanup, dsh_bin, options.progress)
            if rehearsal.problems:
                text = str(Problems(rehearsal.problems))
                for stage in rehearsal.stages.values():
                    text = stage.secrets.mask(text)
                click.echo(f"error: [{host}] {mask_shapes(text)}", err=True)
                sys.exit(FAILED)
            for stage in (each for each in rehearsal.stages.values() if each.profile.exists()):
                files |= {f"{host}/{name}": text for name, text in rendered(stage, composed).items()}
    for name, text in files.items():
        if out:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            disk.write_atomic(out / name, text.encode(errors="surrogateescape"))
        else:
            click.echo(f"--- # {name}\n{text.rstrip()}\n" if len(files) > 1 else text, nl=False)


@click.command()
@options.home
@options.dsh_bin
def capture(home: str | None, profile: str | None, dsh_bin: Path | None) -> None:
    """Print a playbook that reproduces an existing home."""
    from dshplay.authoring.capture import Capture
    from dshplay.harness.layout import Layout
    from dshplay.profile.stage import Stage
    from dshplay.stage.context import RunContext

    stage = Stage(Layout.chosen(home, profile), RunContext(dsh_bin and dsh_bin.absolute()))
    if not stage.harness.find():
        raise Problem("capturing needs the home's harness, to tell what its rows inherit", "name it with --dsh-bin")
    captured = Capture(stage)
    click.echo(captured.playbook(), nl=False)
    for name, why in captured.left_out:
        click.echo(f"warning: the row {name} is only a comment, since {why}", err=True)


@click.command()
@click.argument("directory", default=".", type=click.Path(path_type=Path, file_okay=False))
def init(directory: Path) -> None:
    """Start a project, with a playbook and a CI workflow."""
    starter = resources.TEMPLATES / "project"
    files = {
        directory / str(path.relative_to(starter)).replace("dot-", "."): path
        for path in starter.rglob("*")
        if path.is_file()
    }
    files |= {directory / ".schemas" / path.name: path for path in resources.SCHEMAS.glob("*.json")}
    if taken := [str(path) for path in files if path.exists()]:
        raise Problem(f"this would overwrite {', '.join(taken)}", "name an empty directory")
    for path, source in sorted(files.items()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(source.read_bytes())
        click.echo(f"created {path}")
    click.echo(f"\nNext: dshplay apply {directory / 'site.yml'} -i {directory / 'inventory.yml'} --check --diff")


def _module_names() -> list[str]:
    from dshplay.run.module import names_in

    return sorted({*names_in(resources.MODULES), *names_in(Path("modules"))})


def _complete_name(context: click.Context, argument: click.Parameter, typed: str) -> list[str]:
    modules = [name for name in _module_names() if name.startswith(typed)]
    return modules + options.complete_rules(context, argument, typed)


@click.command()
@click.argument("name", required=False, shell_complete=_complete_name)
def doc(name: str | None) -> None:
    """Show a module's reference, or what a rule means. Without a name, list the modules."""
    from dshplay.authoring.reference import module_text
    from dshplay.harness.rulebook import RULES
    from dshplay.playbook.loader import find_module
    from dshplay.run import module

    names = _module_names()
    refs = {each: ref for each in names if (ref := find_module(each, Path()))}
    if name is None:
        for each, ref in refs.items():
            click.echo(f"{each:<18}{(module.load(ref).__doc__ or '').strip().partition(chr(10))[0]}")
    elif name in refs:
        click.echo(module_text(name, module.load(refs[name])))
    elif name in RULES:
        click.echo(f"{name} ({RULES[name].severity}): {RULES[name].about}")
    else:
        raise Problem(
            f"there is no module or rule '{name}'",
            did_you_mean(name, [*names, *RULES], "`dshplay doc` lists the modules"),
        )
