"""The commands for the harness that dshplay has installed: running it, and freeing the store."""

import os
import sys
from collections.abc import Iterator
from typing import Any

import click

from dshplay.cli import options
from dshplay.cli.asking import ask, labelled, on_hosts
from dshplay.errors import Problem


@click.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.option("--home", metavar="DIR", help="The harness's home.  [default: $DSH_HOME, else ~/.dsh]")
@click.option("--which", is_flag=True, help="Print the path of the harness, and run nothing.")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="-- ARGS")
def dsh(home: str | None, which: bool, arguments: tuple[str, ...]) -> None:
    """Run the home's own harness on this machine. It gets its service's environment."""
    # Start-up cost: `--help` imports every command.
    import subprocess

    from dshplay.harness.layout import Layout
    from dshplay.profile.stage import Stage
    from dshplay.stage.context import RunContext
    from dshplay.store import runtime
    from dshplay.system.native import WINDOWS

    stage = Stage(Layout.chosen(home, None), RunContext(progress=options.progress))
    release, service = stage.harness.find(), stage.service()
    if release is None:
        raise Problem(f"{stage.layout.home} has no harness", "apply a playbook with dsh_runtime, or check --home")
    if which:
        click.echo(release.executable)
        return
    if "plugin" in arguments:
        runtime.pnpm(options.progress)
    env = {**os.environ, **(service.inherited if service else {}), **(service.env if service else {})}
    env |= {"DSH_HOME": str(stage.layout.home), "PATH": runtime.search_path(env.get("PATH", os.defpath))}
    argv = [str(release.executable), *arguments]
    if WINDOWS:  # which cannot replace a process
        sys.exit(subprocess.call(argv, env=env))
    os.execve(argv[0], argv, env)


@click.command()
@on_hosts
@click.option("-C", "--check", is_flag=True, help="Say what would be removed, and remove nothing.")
@click.option("--unrecorded", is_flag=True, help="Also releases that a home may use of which the store has no record.")
def clean(check: bool, unrecorded: bool, **where: Any) -> None:
    """Free disk space. This removes the harness releases and copies of dshplay that no home or history needs."""

    def show(result: dict[str, Any]) -> Iterator[str]:
        for item in result["removed"]:
            yield f"{'would remove' if check else 'removed'} {item['name']} ({item['size'] / 1e6:.0f} MB)"
        for item in result["kept"]:
            unknown = "it is older than the store's records of homes; if no other home uses it, add --unrecorded"
            yield f"kept {item['name']}: " + (f"{item['user']} needs it" if item["user"] else unknown)
        if not result["removed"]:
            yield "nothing to remove"

    ask("clean", where, lambda results: labelled(results, show), check=check, unrecorded=unrecorded)
