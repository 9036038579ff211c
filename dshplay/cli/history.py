"""The commands `history` and `rollback`."""

import re
from collections.abc import Iterator
from typing import Any

import click

from dshplay.cli.asking import ask, labelled, local_time, on_hosts, resume_lines, table
from dshplay.cli.display import leftover_line

_NAMES = 4


def _is_shown(path: str) -> bool:
    """False for dshplay's own bookkeeping."""
    own = ("service.json", "policy.json", "runtime.json")
    return not re.search(r"\.dshplay|node_modules.", path) or path.endswith(own)


def _did(entry: dict[str, Any]) -> Iterator[str]:
    if entry["damaged"]:
        yield "this entry is damaged"
    if entry["undid"]:
        yield f"undid {', '.join(map(str, entry['undid']))}" + (f", because {entry['why']}" if entry["why"] else "")
        return
    for verb in ("changed", "created", "removed"):
        paths = [path for path, did in entry["did"].items() if did == verb and _is_shown(path)]
        if names := [re.split(r"[/\\]", path)[-1] for path in paths]:
            more = f" and {len(names) - _NAMES} more" if len(names) > _NAMES else ""
            yield f"{verb} {', '.join(names[:_NAMES])}{more}"
    yield from (f"ran tasks as {user}" for user in entry["users"])


def _history(result: dict[str, Any]) -> Iterator[str]:
    def row(entry: dict[str, Any]) -> list[Any]:
        did = "; ".join(_did(entry)) + (f" (undone by {entry['undone_by']})" if entry["undone_by"] else "")
        paused = f"{entry['harness']['paused']:g} s" if entry.get("harness") else "-"
        return [entry["id"], entry["time"] and local_time(entry["time"]), entry["playbook"], entry["play"], paused, did]

    yield from table([["ID", "TIME", "PLAYBOOK", "PLAY", "PAUSED", "DID"], *map(row, result["history"])])
    yield from (f"kept: {leftover_line(each)}" for each in result["kept"])


@click.command()
@on_hosts
def history(**where: Any) -> None:
    """List the changes that can be rolled back. It also names what an undo had to keep."""
    ask("history", where, lambda results: labelled(results, _history))


@click.command()
@click.argument("to", required=False, type=click.IntRange(0))
@on_hosts
def rollback(to: int | None, **where: Any) -> None:
    """Undo the last change that stands, or all after number TO. Later edits by others are kept."""

    def show(result: dict[str, Any]) -> Iterator[str]:
        yield from resume_lines(result)
        if not result.get("postponed"):
            yield f"undid {', '.join(map(str, result['undone'])) or 'nothing: the home is in that state already'}"

    ask("rollback_or_postpone", where, lambda results: labelled(results, show), to=to)
