"""The commands that ask something of each host."""

from __future__ import annotations

import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import click

from dshplay.cli import FAILED, UNREACHABLE, options

on_hosts = options.combine(options.home, options.inventory, options.connection, options.as_json)
Results = dict[str, dict[str, Any]]


def ask(name: str, where: dict[str, Any], show: Callable[[Results], Iterable[str]], **arguments: Any) -> Results:
    from dshplay.cli.display import Display, paint
    from dshplay.fleet.transport import Transport
    from dshplay.playbook.targets import targets
    from dshplay.wire.request import Request

    display = Display(quiet=True)
    requests = [
        (target, Request(name, {"home": where["home"] or home, "profile": where["profile"] or profile, **arguments}))
        for target, home, profile in targets(where["inventory"], where["limit"])
    ]
    answers = Transport(display.event, where["ssh_config"], where["forks"]).ask(requests)
    display.rest()
    results = {host: answer.result for host, answer in answers.items() if answer.status == "done"}
    failures = {host: answer for host, answer in answers.items() if host not in results}
    if where["as_json"]:
        errors = {
            host: {"error": each.message, "unreachable": each.status != "failed"} for host, each in failures.items()
        }
        click.echo(json.dumps({"hosts": results | errors}))
    else:
        for line in show(results):
            click.echo(line)
        for host, answer in failures.items():
            click.echo(paint(f"{answer.status}: [{host}] {answer.message}", "red"), err=True)
    if failures:
        sys.exit(FAILED if all(answer.status == "failed" for answer in failures.values()) else UNREACHABLE)
    return results


def table(rows: list[list[Any]]) -> list[str]:
    cells = [["-" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells]


def labelled(results: Results, lines: Callable[[dict[str, Any]], Iterable[str]]) -> Iterable[str]:
    return (
        f"[{host}] {line}" if len(results) > 1 else line for host, result in results.items() for line in lines(result)
    )


def _when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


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
        yield f"last restart: {_when(last['time'])} ({last['why']})" + (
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


def _resumed(result: dict[str, Any]) -> Iterator[str]:
    yield from (f"warning: {text}" for text in result.get("warnings", ()))
    yield from (f"{session}: {each['outcome']}: {each['why']}" for session, each in result.get("resumed", {}).items())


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
        yield from _resumed(result)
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
        lambda results: labelled(results, lambda result: [*_resumed(result)] or ["nothing is held"]),
        session=session,
        mission=mission,
    )


@click.command()
@on_hosts
def history(**where: Any) -> None:
    """List the changes that can be rolled back."""

    def show(result: dict[str, Any]) -> list[str]:
        def row(each: dict[str, Any]) -> list[Any]:
            own = ("service.json", "policy.json", "runtime.json")
            shown = (
                path for path in each["paths"] if not re.search(r"\.dshplay|node_modules.", path) or path.endswith(own)
            )
            names = [re.split(r"[/\\]", path)[-1] for path in shown]
            return [
                each["id"],
                _when(each["time"]),
                each["playbook"],
                each["play"],
                ", ".join(names[:4]) + ", ..." * (len(names) > 4),
            ]

        return table([["ID", "TIME", "PLAYBOOK", "PLAY", "CHANGED"], *map(row, result["history"])])

    ask("history", where, lambda results: labelled(results, show))


@click.command()
@click.argument("to", required=False, type=click.IntRange(0))
@on_hosts
def rollback(to: int | None, **where: Any) -> None:
    """Undo the last change, or every change after number TO. Later edits by others are kept."""
    ask(
        "rollback",
        where,
        lambda results: labelled(
            results, lambda result: [*_resumed(result), f"undid {', '.join(map(str, result['undone']))}"]
        ),
        to=to,
    )
