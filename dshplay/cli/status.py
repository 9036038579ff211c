"""The command `status`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

from dshplay.cli.asking import Results, ask, labelled, local_time, on_hosts, table

Status = dict[str, Any]
_COLUMNS = ["HOST", "STATE", "PID", "MANAGER", "SESSIONS", "GOALS", "PENDING", "POWER", "VERSION"]


def _row(host: str, status: Status) -> list[Any]:
    sessions = status["sessions"]
    goals = sum(bool(session["goal"]) for session in sessions)
    waiting = len(status.get("pending", ())) + len(status.get("held", ()))
    process = status["state"], status["pid"], status["manager"]
    return [host, *process, len(sessions), goals, waiting, status["power"]["state"], status["version"]]


def _faults(status: Status) -> Iterator[str]:
    for each in status["findings"]:
        headline, *details = each["cause"].splitlines()
        yield f"{'degraded' if each['degrades'] else 'warning'}: {headline}"
        yield from (f"  {line}" for line in (*details, f"fix: {each['fix']}"))
    if status.get("crash_loop"):
        yield "the harness keeps crashing; see `dshplay logs`, then run `dshplay rollback`, `rescue` or `restart`"
    if undone := status.get("undone"):
        change = f"change {undone['change']}"
        if "error" in undone:
            yield f"the harness kept crashing after {change}, which could not be undone: {undone['error']}"
        else:
            yield f"{change} was undone at {local_time(undone['time'])}, because the harness kept crashing after it"
    if later := status.get("later"):
        kept = f"{later['what']} was kept for later at {local_time(later['time'])}"
        if later["error"]:
            yield f"{kept}, and has failed: {later['error']}"
        else:
            yield f"{kept}, and waits for {'; '.join(later['waits_for'])}; a newer apply or a rollback replaces it"
    if why := status.get("restart_needed"):
        yield f"a manual restart of the application is needed ({why})"
    if not status["keeper_answers"]:
        yield "the keeper does not answer; apply the playbook again"
    elif status["manager"] and status["pid"] and not status["keeper"]:
        yield "the keeper is not running; apply the playbook again"


def _work(status: Status) -> Iterator[str]:
    for each in status["sessions"]:
        queued = [f"{each['queued']} queued"] if each["queued"] else []
        yield f"session {each['session']}: {', '.join([*each['doing'], *queued])}"
    yield from (f"draining, and waiting for {each}" for each in status.get("waiting_for", ()))
    yield from (f"session {each}: about to be resumed" for each in status.get("pending", ()))
    for session, why in status.get("held", {}).items():
        yield f"session {session}: held, since {why}; `dshplay resume` delivers it"


def _past(status: Status) -> Iterator[str]:
    if bundles := status["bundles"]:
        yield "bundles: " + ", ".join(f"{name} {version or '(not installed)'}" for name, version in bundles.items())
    if change := status["last_change"]:
        source = ": ".join(filter(None, (change["playbook"], change["play"])))
        yield f"last change: number {change['id']}, {local_time(change['time'])} ({source})"
    if restart := status.get("last_restart"):
        failure = f"; it failed: {restart['error']}" if "error" in restart else ""
        yield f"last restart: {local_time(restart['time'])} ({restart['why']}){failure}"


def _show(results: Results) -> Iterator[str]:
    yield from table([_COLUMNS, *(_row(host, each) for host, each in results.items())])
    yield from labelled(results, lambda each: [*_faults(each), *_work(each), *_past(each)])


@click.command()
@on_hosts
def status(**where: Any) -> None:
    """Show what is running, whether agents can work in it, and what last changed."""
    ask("status", where, _show)
