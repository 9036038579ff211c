"""The command `status`."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import click

from dshplay.cli import FAILED, metrics
from dshplay.cli.asking import (
    Answers,
    Results,
    exit_if_failed,
    gather,
    labelled,
    local_time,
    on_hosts,
    print_answers,
    table,
)
from dshplay.protocol.troubles import Trouble

Status = dict[str, Any]
_COLUMNS = ["HOST", "STATE", "VERSION", "BUSY", "GOALS", "PENDING", "POWER", "MANAGER", "PID", "LAST CHANGE"]
_HOSTS_NAMED = 3


def _pending(status: Status) -> str:
    counts = {
        "resuming": len(status.get("pending", ())),
        "held": len(status.get("held", ())),
        "change": int(bool(status.get("later"))),
        "restart": int(bool(status.get("restart_needed"))),
    }
    return ", ".join(f"{count} {what}" for what, count in counts.items() if count) or "0"


def _row(host: str, status: Status) -> list[Any]:
    work = metrics.busy_agents(status), metrics.armed_goals(status), _pending(status)
    process = status["manager"], status["pid"]
    changed = status["last_change"] and local_time(status["last_change"]["time"])
    return [host, status["state"], status["version"], *work, status["power"]["state"], *process, changed]


def _table(answers: Answers) -> list[str]:
    rows = [_row(host, each) for host, each in answers.results.items()]
    blanks = [None] * (len(_COLUMNS) - 2)
    rows += [[host, answer.status, *blanks] for host, answer in answers.failures.items()]
    return table([_COLUMNS, *rows])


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
    if "error" in (restart := status.get("last_restart") or {}):
        yield f"last restart: {local_time(restart['time'])} ({restart['why']}); it failed: {restart['error']}"
    for session, why in status.get("held", {}).items():
        yield f"session {session}: held, since {why}; `dshplay resume` delivers it"
    if Trouble.POWER_FAILED in status["troubles"]:
        yield f"power: {status['power']['detail']}; `dshplay power cancel` clears this"
    if error := status["alerts"]["error"]:
        yield f"warning: alerts are not getting through ({status['alerts']['waiting']} waiting): {error}"
    if Trouble.NO_KEEPER in status["troubles"]:
        fault = "is not running" if status["keeper_answers"] else "does not answer"
        yield f"the keeper {fault}; apply the playbook again"
    if Trouble.NO_COMPANION in status["troubles"]:
        yield "the harness runs without its companion, so it cannot be drained or checked; apply the playbook again"


def _work(status: Status) -> Iterator[str]:
    for each in status["sessions"]:
        queued = [f"{each['queued']} queued"] if each["queued"] else []
        yield f"session {each['session']}: {', '.join([*each['doing'], *queued])}"
    yield from (f"draining, and waiting for {each}" for each in status.get("waiting_for", ()))
    yield from (f"session {each}: about to be resumed" for each in status.get("pending", ()))


def _bundles(status: Status) -> str:
    return ", ".join(f"{name} {version or '(not installed)'}" for name, version in status["bundles"].items())


def _past(status: Status) -> Iterator[str]:
    if bundles := _bundles(status):
        yield f"bundles: {bundles}"
    if change := status["last_change"]:
        source = ": ".join(filter(None, (change["playbook"], change["play"])))
        yield f"last change: number {change['id']}, {local_time(change['time'])} ({source})"
    if (restart := status.get("last_restart")) and "error" not in restart:
        yield f"last restart: {local_time(restart['time'])} ({restart['why']})"


def _bundles_by_host(results: Results) -> Iterator[str]:
    """Name each set of bundles once, the most common first, so that the hosts that differ stand out."""
    hosts: dict[str, list[str]] = defaultdict(list)
    for host, status in results.items():
        hosts[_bundles(status)].append(host)
    for bundles, names in sorted(hosts.items(), key=lambda item: -len(item[1])):
        more = f" and {len(names) - _HOSTS_NAMED} more" if len(names) > _HOSTS_NAMED else ""
        if len(hosts) > 1:
            yield f"bundles on {', '.join(names[:_HOSTS_NAMED])}{more}: {bundles or 'none'}"
        elif bundles:
            yield f"bundles: {bundles}"


def _show(answers: Answers) -> Iterator[str]:
    """One host gets its details. Of several, only what needs a person follows the table."""
    results = answers.results
    yield from _table(answers)
    if len(results) + len(answers.failures) == 1:
        yield from labelled(results, lambda each: [*_faults(each), *_work(each), *_past(each)])
        return
    yield from (f"[{host}] {line}" for host, each in results.items() for line in _faults(each))
    yield from _bundles_by_host(results)


@click.command()
@on_hosts
@click.option("--check", is_flag=True, help="Exit with 1 unless every host is well.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "json", "prometheus"], case_sensitive=False),
    help="`prometheus` prints metrics for the node exporter's text files.  [default: table]",
)
def status(check: bool, form: str | None, **where: Any) -> None:
    """Show what is running, whether agents can work in it, and what last changed."""
    if where["as_json"] and form not in (None, "json"):
        raise click.UsageError(f"--json does not go with --format {form}")
    answers = gather("status", where, lambda _: {})
    if form == "prometheus":
        text = "".join(f"{line}\n" for line in metrics.metric_lines(*answers, where["home"] or ""))
        # As bytes, since the format allows no CRLF.
        click.echo(text.encode(errors="backslashreplace"), nl=False)
        print_answers(answers, lambda _: (), as_json=False)
    else:
        print_answers(answers, lambda _: _show(answers), as_json=where["as_json"] or form == "json")
    if check and (answers.failures or not all(each["well"] for each in answers.results.values())):
        sys.exit(FAILED)
    if form != "prometheus":  # there, a host that fails is a metric, and the file must still be written
        exit_if_failed(answers)
