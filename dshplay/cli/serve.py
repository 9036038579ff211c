"""The command `serve`."""

import signal
import sys
from pathlib import Path

import click

from dshplay.cli import options
from dshplay.errors import Problem

_SHORTEST_STOP = 8


def _stop_time(_context: click.Context, _option: click.Parameter, text: str) -> float:
    from dshplay.language.arguments import BadArgument, Duration, convert  # start-up cost

    try:
        seconds: float = convert(Duration, text)
    except BadArgument as problem:
        raise click.BadParameter(problem.message) from None
    if seconds < _SHORTEST_STOP:
        raise click.BadParameter(f"the harness needs time to write its sessions out; give {_SHORTEST_STOP}s or more")
    return seconds


@click.command()
@click.argument("playbook", required=False, type=click.Path(path_type=Path, exists=True, dir_okay=False))
@click.option("--home", metavar="DIR", help="The harness's home.  [default: $DSH_HOME, else ~/.dsh]")
@click.option(
    "--stop-within",
    default="25s",
    show_default=True,
    callback=_stop_time,
    envvar="DSHPLAY_STOP_WITHIN",
    show_envvar=True,
    metavar="DURATION",
    help="The longest time from SIGTERM to the exit, the drain included.",
)
@options.extra_vars
def serve(playbook: Path | None, home: str | None, stop_within: float, extra_vars: tuple[str, ...]) -> None:
    """Run the harness as a container's first process. A PLAYBOOK is applied first."""
    if sys.platform != "linux":
        raise Problem("`serve` is for Linux", "use `apply`, which runs the harness under this system's manager")
    if extra_vars and not playbook:
        raise click.UsageError("-e needs a playbook")
    # Process 1 loses a signal that it has no handler for yet, unless that is blocked.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    from dshplay.harness.layout import Layout
    from dshplay.keeper.foreground.server import Server

    as_started = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]  # our script, or `-m dshplay`
    apply = [sys.executable, *as_started, "apply", *(f"--extra-vars={each}" for each in extra_vars)]
    sys.exit(Server(Layout.chosen(home, None), stop_within).run([*apply, "--", str(playbook)] if playbook else None))
