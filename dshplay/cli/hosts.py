"""The commands that ask something of each host."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import click

from dshplay.cli import options
from dshplay.cli.asking import Results, ask, labelled, local_time, on_hosts, resume_lines, table
from dshplay.cli.history import history, rollback

__all__ = ["Results", "ask", "history", "labelled", "on_hosts", "rollback", "table"]


def _details(status: dict[str, Any]) -> Iterator[str]:
    for each in status["sessions"]:
        queued = [f"{each['queued']} queued"] if each["queued"] else []
        yield f"session {each['session']}: {', '.join([*each['doing'], *queued])}"
    yield from (f"draining, and waiting for {each}" for each in status.get("waiting_for", ()))
    yield from (f"session {each}: about to be resumed" for each in status.get("pending", ()))
    yield from (
        f"session {each}: held, since {why}; `dshplay resume` delivers it"
        for each, why in status.get("held", {}).items()
    )
    if last := status.get("last_restart"):
        yield f"last restart: {local_time(last['time'])} ({last['why']})" + (
            f"; it failed: {last['error']}" if "error" in last else ""
        )
    if why := status.get("restart_needed"):
        yield f"a manual restart of the application is needed ({why})"
    if status.get("crash_loop"):
        yield "the harness keeps crashing; see `dshplay logs`, then run `dshplay restart`"
    if status["manager"] and status["pid"] and not status["keeper"]:
        yield "the keeper is not running; apply the playbook again"


def _status(results: Results) -> Iterator[str]:
    def row(host: str, each: dict[str, Any]) -> list[Any]:
        goals = sum(bool(session["goal"]) for session in each["sessions"])
        waiting = len(each.get("pending", ())) + len(each.get("held", ()))
        return [
            host,
            each["state"],
            each["pid"],
            each["manager"],
            len(each["sessions"]),
            goals,
            waiting,
            each["power"]["state"],
        ]

    yield from table(
        [
            ["HOST", "STATE", "PID", "MANAGER", "SESSIONS", "GOALS", "PENDING", "POWER"],
            *(row(*item) for item in results.items()),
        ]
    )
    yield from labelled(results, _details)


@click.command()
@on_hosts
def status(**where: Any) -> None:
    """Show what is running, what is pending, and the last restart."""
    ask("status", where, _status)


@click.command()
@on_hosts
def url(**where: Any) -> None:
    """Print the login address, which holds the token."""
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
