"""The command that writes a playbook for an existing home."""

from pathlib import Path

import click

from dshplay.cli import options
from dshplay.errors import Problem


@click.command()
@options.home
@options.dsh_bin
@click.option("--out", type=click.Path(path_type=Path, file_okay=False), help="Write a project, with its files, here.")
def capture(home: str | None, profile: str | None, dsh_bin: Path | None, out: Path | None) -> None:
    """Print a playbook that reproduces an existing home. It takes every profile, unless --profile names one."""
    # Start-up cost: `--help` imports every command.
    from dshplay.authoring.capture.home import Capture
    from dshplay.harness.layout import Layout
    from dshplay.profile.stage import Stage
    from dshplay.stage.context import RunContext

    stage = Stage(Layout.chosen(home, profile), RunContext(dsh_bin and dsh_bin.absolute()))
    if not stage.harness.find():
        raise Problem("capturing needs the home's harness, to tell what its rows inherit", "name it with --dsh-bin")
    if taken := [str(path) for path in ((out / "site.yml", out / "files") if out else ()) if path.exists()]:
        raise Problem(f"this would overwrite {', '.join(taken)}", "name an empty directory")
    captured = Capture(stage, every_profile=profile is None, copies=out is not None)
    playbook = captured.playbook()
    if out:
        out.mkdir(parents=True, exist_ok=True)
        captured.files.write(out)
        (out / "site.yml").write_bytes(playbook.encode(errors="surrogateescape"))
        click.echo(f"created {out / 'site.yml'}")
    else:
        click.echo(playbook, nl=False)
    for text in dict.fromkeys(captured.out.left_out):
        click.echo(f"warning: {stage.secrets.redact(text)}", err=True)
