"""The commands `history` and `rollback`."""

from __future__ import annotations

import re
from typing import Any

import click

from dshplay.cli.asking import ask, labelled, local_time, on_hosts, resume_lines, table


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
                local_time(each["time"]),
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
            results, lambda result: [*resume_lines(result), f"undid {', '.join(map(str, result['undone']))}"]
        ),
        to=to,
    )
