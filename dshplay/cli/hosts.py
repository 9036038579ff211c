"""The commands that ask something of each host."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterable
from typing import Any

import click

from dshplay.cli import FAILED, UNREACHABLE, options

on_hosts = options.combine(options.home, options.inventory, options.as_json)
Results = dict[str, dict[str, Any]]


def ask(name: str, where: dict[str, Any], show: Callable[[Results], Iterable[str]], **arguments: Any) -> None:
    from dshplay.cli.display import Display, paint
    from dshplay.fleet.transport import Transport
    from dshplay.host.requests import Request
    from dshplay.playbook.targets import targets

    display = Display(quiet=True)
    requests = [
        (target, Request(name, {"home": where["home"] or home, "profile": where["profile"] or profile, **arguments}))
        for target, home, profile in targets(where["inventory"], where["limit"])
    ]
    answers = Transport(display.event).ask(requests)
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


def table(rows: list[list[Any]]) -> list[str]:
    cells = [["-" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells]


def labelled(results: Results, lines: Callable[[dict[str, Any]], Iterable[str]]) -> Iterable[str]:
    return (
        f"[{host}] {line}" if len(results) > 1 else line for host, result in results.items() for line in lines(result)
    )


@click.command()
@on_hosts
def status(**where: Any) -> None:
    """Show what is running."""
    ask(
        "status",
        where,
        lambda results: table(
            [["HOST", "STATE", "PID"], *([host, each["state"], each["pid"]] for host, each in results.items())]
        ),
    )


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
    """Show the logs, without secrets."""
    ask("logs", where, lambda results: labelled(results, lambda result: result["harness"]), lines=lines)
