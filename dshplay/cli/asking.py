"""Asking each host one thing, and printing the answers."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import click

from dshplay.cli import FAILED, UNREACHABLE, options
from dshplay.cli.effect import effect_line
from dshplay.fleet.answer import Answer

on_hosts = options.combine(options.home, options.inventory, options.connection, options.as_json)
Results = dict[str, dict[str, Any]]


class Answers(NamedTuple):
    results: Results
    failures: dict[str, Answer]


def gather(name: str, where: dict[str, Any], arguments: Callable[[str], dict[str, Any] | None]) -> Answers:
    """Ask each host, with the arguments that are given for its name. One that gets None is not asked."""
    from dshplay.cli.display import Display
    from dshplay.fleet.transport import Transport
    from dshplay.playbook.targets import targets
    from dshplay.wire.request import Request

    display = Display(quiet=True)
    requests = [
        (target, Request(name, {"home": where["home"] or home, "profile": where["profile"] or profile, **own}))
        for target, home, profile in targets(where["inventory"], where["limit"], needs_home=not where["home"])
        if (own := arguments(target.name)) is not None
    ]
    answers = Transport(display.event, where["ssh_config"], where["forks"]).ask(requests)
    display.rest()
    results = {host: answer.result for host, answer in answers.items() if answer.status == "done"}
    return Answers(results, {host: answer for host, answer in answers.items() if host not in results})


def print_answers(answers: Answers, show: Callable[[Results], Iterable[str]], *, as_json: bool) -> None:
    from dshplay.cli.display import paint

    results, failures = answers
    if as_json:
        errors = {
            host: {"error": each.message, "unreachable": each.status != "failed"} for host, each in failures.items()
        }
        click.echo(json.dumps({"hosts": results | errors}))
    else:
        for line in show(results):
            click.echo(line)
        for host, answer in failures.items():
            click.echo(paint(f"{answer.status}: [{host}] {answer.message}", "red"), err=True)


def exit_if_failed(answers: Answers) -> None:
    if answers.failures:
        sys.exit(FAILED if all(answer.status == "failed" for answer in answers.failures.values()) else UNREACHABLE)


def report(answers: Answers, where: dict[str, Any], show: Callable[[Results], Iterable[str]]) -> None:
    """Print the answers, and exit if a host has failed."""
    print_answers(answers, show, as_json=where["as_json"])
    exit_if_failed(answers)


def ask(name: str, where: dict[str, Any], show: Callable[[Results], Iterable[str]], **arguments: Any) -> Results:
    answers = gather(name, where, lambda _: arguments)
    report(answers, where, show)
    return answers.results


def table(rows: list[list[Any]]) -> list[str]:
    cells = [["-" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells]


def labelled(results: Results, lines: Callable[[dict[str, Any]], Iterable[str]]) -> Iterable[str]:
    return (
        f"[{host}] {line}" if len(results) > 1 else line for host, result in results.items() for line in lines(result)
    )


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def resume_lines(result: dict[str, Any]) -> Iterator[str]:
    yield from (f"warning: {text}" for text in result.get("warnings", ()))
    yield from (f"{session}: {each['outcome']}: {each['why']}" for session, each in result.get("resumed", {}).items())
    if effect := result.get("harness"):
        yield effect_line(effect)
