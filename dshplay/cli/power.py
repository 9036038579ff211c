"""The `power` commands."""

import sys
import time
from collections.abc import Iterator
from typing import Any

import click

from dshplay.cli import options
from dshplay.cli.asking import Results, ask, labelled, on_hosts
from dshplay.protocol.status import missed_text


def _seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    from dshplay.language.arguments import BadArgument, Duration, convert  # start-up cost

    try:
        return None if text is None else convert(Duration, text)
    except BadArgument as problem:
        raise click.BadParameter(problem.message) from None


_action = click.option("--action", type=click.Choice(["shutdown", "sleep", "reboot"]), help="The policy's by default.")
_no_watch = click.option("--no-watch", is_flag=True, help="At a terminal, do not stay to show the countdown.")
_arming = options.combine(
    _action,
    click.option("--grace", callback=_seconds, metavar="DURATION", help="The countdown; the policy's by default."),
    click.option("--session", metavar="ID", help="Wait for this session's task, and then for everything else."),
    click.option("--even-if-idle", is_flag=True, help="Count down without first having seen work."),
    click.option(
        "--deadline", callback=_seconds, metavar="DURATION", help="After this long, drain and act regardless."
    ),
)


def _line(result: dict[str, Any]) -> str:
    power = result["power"]
    if power["state"] == "counting":
        minutes, seconds = divmod(round(power["seconds_left"]), 60)
        return f"counting: {power['action']} in {minutes}:{seconds:02}"
    upcoming = power.get("next") if power["state"] == "off" else None
    later = upcoming and time.strftime(
        f"the next scheduled {upcoming['action']} is at %Y-%m-%d %H:%M", time.localtime(upcoming["time"])
    )
    return "; ".join(filter(None, [": ".join(filter(None, [power["state"], power.get("detail")])), later]))


def _lines(result: dict[str, Any]) -> Iterator[str]:
    yield _line(result)
    yield from (f"warning: {missed_text(task)}" for task in result["power"].get("misses", ()))


def _show(results: Results) -> Iterator[str]:
    yield from labelled(results, _lines)


def _watch(results: Results, where: dict[str, Any], no_watch: bool) -> None:
    if no_watch or where["as_json"] or where["inventory"] or not sys.stdout.isatty():
        return
    (result,) = results.values()
    if result["power"]["state"] not in ("waiting", "counting"):
        return
    click.echo("Ctrl-C stops watching and leaves it armed; `dshplay power cancel` disarms.")
    try:
        while result["power"]["state"] in ("waiting", "counting"):
            time.sleep(0.25)
            (result,) = ask("power", where, lambda _: (), verb="status").values()
            click.echo(f"\r\x1b[K{_line(result)[:110]}", nl=False)
    except KeyboardInterrupt:
        pass
    click.echo()


@click.group()
def power() -> None:
    """Sleep, shut down or reboot when the agents have finished."""


@power.command()
@on_hosts
@_arming
@_no_watch
def arm(
    action: str | None,
    grace: float | None,
    session: str | None,
    even_if_idle: bool,
    deadline: float | None,
    no_watch: bool,
    **where: Any,
) -> None:
    """Act once all work has finished, and stayed so for the grace."""
    settings = {
        "action": action,
        "grace": grace,
        "session": session,
        "even_if_idle": even_if_idle,
        "deadline": deadline,
    }
    _watch(ask("power", where, _show, verb="arm", **settings), where, no_watch)


@power.command()
@on_hosts
def cancel(**where: Any) -> None:
    """Disarm, or clear a failure."""
    ask("power", where, _show, verb="cancel")


@power.command()
@on_hosts
@_no_watch
def status(no_watch: bool, **where: Any) -> None:
    """Show the arm, and what it waits for."""
    _watch(ask("power", where, _show, verb="status"), where, no_watch)


@power.command()
@on_hosts
@_action
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def now(action: str | None, yes: bool, **where: Any) -> None:
    """Drain, then act at once. The work resumes afterwards."""
    hosts = f"every host in {where['limit'] or ', '.join(where['inventory'])}" if where["inventory"] else "this machine"
    if not yes:
        click.confirm(f"Carry out {action or 'the default power action'} on {hosts} now?", abort=True, err=True)
    ask("power", where, _show, verb="now", action=action)
