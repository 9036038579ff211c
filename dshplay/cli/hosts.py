"""The commands `url`, `logs`, `restart` and `resume`."""

import os
from collections.abc import Iterator
from typing import Any

import click

from dshplay.cli import options
from dshplay.cli.asking import ask, labelled, on_hosts, resume_lines


@click.command()
@on_hosts
def url(**where: Any) -> None:
    """Print the address that logs you in to the page. It holds the token."""
    ask("url", where, lambda results: labelled(results, lambda result: [result["url"]]))


@click.command()
@on_hosts
@click.option(
    "-n", "--lines", default=100, show_default=True, type=click.IntRange(1), help="How many lines of each log."
)
def logs(lines: int, **where: Any) -> None:
    """Show the harness's and the keeper's logs, without secrets."""

    def show(result: dict[str, Any]) -> Iterator[str]:
        for name, tail in result.items():
            yield from (f"== {name}", *tail)

    ask("logs", where, lambda results: labelled(results, show), lines=lines)


_mission = options.combine(
    click.option("--session", metavar="ID", help="The session that gets the mission."),
    click.option("--mission", metavar="TEXT", help="What that session is told."),
)


@click.command()
@on_hosts
@click.option("--force", is_flag=True, help="Do not wait for running work. It is cut off, and resumed afterwards.")
@_mission
def restart(force: bool, session: str | None, mission: str | None, **where: Any) -> None:
    """Drain the harness, restart it, and resume its work."""
    session = session or (os.environ.get("DSH_SESSION_ID") if mission else None)
    if bool(session) != bool(mission):
        raise click.UsageError("--session and --mission go together")

    def show(result: dict[str, Any]) -> Iterator[str]:
        yield from resume_lines(result)
        yield (
            "the restart begins once this tool call has ended"
            if result.get("queued")
            else f"{result['state']}, as process {result['pid']}"
        )

    ask("restart", where, lambda results: labelled(results, show), force=force, session=session, mission=mission)


@click.command()
@on_hosts
@_mission
def resume(session: str | None, mission: str | None, **where: Any) -> None:
    """Deliver work that was held back, or continue one session."""
    if mission and not session:
        raise click.UsageError("--mission needs --session")
    ask(
        "resume",
        where,
        lambda results: labelled(results, lambda result: [*resume_lines(result)] or ["nothing is held"]),
        session=session,
        mission=mission,
    )
