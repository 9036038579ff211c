"""The command that starts a project."""

from pathlib import Path

import click

from dshplay.cli import options
from dshplay.errors import Problem


@click.command()
@click.argument("directory", default=".", type=click.Path(path_type=Path, file_okay=False))
@click.option("--refresh", is_flag=True, help="Only write again the editor's schemas and the copy of dshplay for CI.")
def init(directory: Path, refresh: bool) -> None:
    """Start a team's project. It has a provider, an MCP server, a skill, a preset and a CI workflow."""
    from dshplay.authoring import starter  # start-up cost: `--help` imports every command

    files = starter.generated_files() | ({} if refresh else starter.own_files())
    ignored = directory / ".gitignore"
    if ignored.is_file() and not refresh:  # as in most new repositories
        files[ignored.name] = ignored.read_bytes().rstrip() + b"\n" + files[ignored.name]
    taken = [str(directory / name) for name in files if (directory / name).exists() and name != ignored.name]
    if taken and not refresh:
        raise Problem(f"this would overwrite {', '.join(taken)}", "name an empty directory")
    if refresh and not (directory / ".schemas").is_dir():
        raise Problem(f"{directory} is not a project that `init` made", "name its directory, or leave out --refresh")
    for older in directory.glob(".tools/dshplay-*.whl") if refresh else ():
        older.unlink()
    for name, content in sorted(files.items()):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
        click.echo(f"wrote {directory / name}")
    try:
        (directory / ".schemas/playbook.json").write_bytes(starter.schema_with_rows(directory, options.progress))
    except Problem as problem:
        click.echo(f"warning: editors will not complete row ids until `init --refresh` works: {problem}", err=True)
    if not refresh:
        click.echo(f"\nNext: name your gateway in {directory / 'group_vars/all.yml'}, export GATEWAY_API_KEY, and run")
        click.echo(f"dshplay apply {directory / 'site.yml'} -i {directory / 'inventory.yml'} --check --diff")
