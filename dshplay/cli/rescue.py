"""The command `rescue`."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from dshplay.cli import FAILED
from dshplay.cli.asking import Answers, ask, gather, labelled, on_hosts, report, resume_lines

Result = dict[str, Any]


def _indented(cause: str) -> list[str]:
    headline, *details = cause.splitlines()
    return [headline, *(f"    {line}" for line in details)]


def _findings(result: Result) -> Iterator[str]:
    for fault in result["faults"]:
        culprits = [each["text"] for each in fault["culprits"]]
        yield from _indented(fault["cause"])
        yield f"  caused by {' together with '.join(culprits)}"
        yield f"  remedy: {fault['switch_off']['remedy']}"
    for fault in result["unexplained"]:
        yield from _indented(fault["cause"])
        yield "  no bundle, row or stored file causes this"
    if not (result["faults"] or result["unexplained"]):
        yield "a copy of this home works, so there is nothing to rescue; for a later crash, try --watch"


def _outcome(result: Result) -> Iterator[str]:
    yield from resume_lines(result)
    if result.get("set_aside"):
        yield f"the stored files are now in {result['set_aside']}"
    if result.get("change"):
        yield f"rescued, as change {result['change']}; `dshplay rescue --undo` takes it back"


def _undone(result: Result) -> list[str]:
    return [*resume_lines(result), f"undid the rescue, which was change {result['rescue']}"]


@click.command()
@on_hosts
@click.option("--dsh-bin", metavar="FILE", help="The harness, for a home that dshplay does not manage.")
@click.option(
    "--watch", default=0, type=click.IntRange(0, 600), metavar="SECONDS", help="How long each copy must stay up."
)
@click.option("--check", is_flag=True, help="Only name the culprits. Exit with 1 if there are any.")
@click.option("--undo", is_flag=True, help="Switch on again what the last rescue switched off.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def rescue(dsh_bin: str | None, watch: int, check: bool, undo: bool, yes: bool, **where: Any) -> None:
    """Find what stops a harness working, and switch off just that."""
    if undo:
        if check or watch:
            raise click.UsageError("--undo searches for nothing, so it takes neither --check nor --watch")
        ask("rescue", where, lambda results: labelled(results, _undone), step="undo")
        return

    found, failures = gather("rescue", where, lambda _: {"step": "find", "dsh_bin": dsh_bin, "watch": watch})
    for line in labelled(found, _findings):
        click.echo(line, err=where["as_json"])
    culprits = {host: [each["switch_off"] for each in result["faults"]] for host, result in found.items()}
    if any(culprits.values()) and not check:
        if not yes:
            click.confirm(
                "Go ahead? Nothing is deleted, and `dshplay rescue --undo` takes it back.", abort=True, err=True
            )

        def arguments(host: str) -> Result | None:
            return (
                {"step": "switch_off", "dsh_bin": dsh_bin, "culprits": culprits[host]} if culprits.get(host) else None
            )

        done = gather("rescue", where, arguments)
        found = {host: each | done.results.get(host, {}) for host, each in found.items() if host not in done.failures}
        failures |= done.failures
    report(Answers(found, failures), where, lambda results: labelled(results, _outcome))
    if any(each["unexplained"] or (check and each["faults"]) for each in found.values()):
        sys.exit(FAILED)
