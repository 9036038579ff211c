"""The command `apply`."""

import json
import signal
import sys
from pathlib import Path

import click

from dshplay.cli import DRIFT, FAILED, UNREACHABLE, options


def _tags(given: tuple[str, ...]) -> frozenset[str]:
    return frozenset(tag.strip() for each in given for tag in each.split(","))


@click.command()
@click.argument("playbook", type=click.Path(path_type=Path))
@click.option("-C", "--check", is_flag=True, help="Report what would change, and change nothing.")
@click.option("-D", "--diff", is_flag=True, help="Show each change.")
@click.option("--fail-on-drift", is_flag=True, help="Exit with 3 if anything changes, or would.")
@click.option("--rollback-on-failure", is_flag=True, help="When a host fails, also roll back those already changed.")
@options.playbook_inventory
@options.connection
@click.option("-t", "--tags", multiple=True, metavar="TAGS", help="Only the tasks with one of these tags.")
@click.option("--skip-tags", multiple=True, metavar="TAGS", help="Not the tasks with one of these tags.")
@click.option(
    "--update",
    multiple=True,
    is_flag=False,
    flag_value="*",
    metavar="[NAME]",
    help="Move dshplay.lock to what is newest, for one bundle or skill or for all.",
)
@click.option("--start-at-task", default="", metavar="NAME", help="Leave out the tasks before the one of this name.")
@click.option("--syntax-check", is_flag=True, help="Only check the playbook. `validate` checks more.")
@click.option("--list-hosts", is_flag=True, help="Only list each play's hosts.")
@click.option("--list-tasks", is_flag=True, help="Only list the tasks.")
@click.option("--list-tags", is_flag=True, help="Only list the tags.")
@click.option("-v", "--verbose", count=True, help="Show each task's result.")
@options.extra_vars
@options.as_json
def apply(
    playbook: Path,
    check: bool,
    diff: bool,
    fail_on_drift: bool,
    inventory: tuple[str, ...],
    limit: str,
    forks: int,
    ssh_config: str | None,
    rollback_on_failure: bool,
    tags: tuple[str, ...],
    skip_tags: tuple[str, ...],
    update: tuple[str, ...],
    extra_vars: tuple[str, ...],
    as_json: bool,
    start_at_task: str,
    syntax_check: bool,
    list_hosts: bool,
    list_tasks: bool,
    list_tags: bool,
    verbose: int,
) -> None:
    """Bring hosts to the state that a playbook describes."""
    from dshplay.cli.display import Display
    from dshplay.fleet.rollout import Runner
    from dshplay.playbook import ansible_cfg
    from dshplay.playbook.inventory import Inventory
    from dshplay.playbook.lock import LockFile
    from dshplay.playbook.planner import Options
    from dshplay.playbook.project import Project, extra_variables
    from dshplay.playbook.reading import Reader

    only_reads = syntax_check or list_hosts or list_tasks or list_tags
    inventory = inventory or ansible_cfg.inventory()
    reader, lock = Reader(offline=only_reads), LockFile(playbook, update)
    chosen = Options(
        extra_variables(reader, extra_vars), _tags(tags), _tags(skip_tags), check, diff, lock, start_at_task, verbose
    )
    if only_reads:
        from dshplay.cli.listing import listing

        project = Project(playbook, reader, Inventory(reader, inventory), chosen._replace(lock=None), limit)
        click.echo("\n".join(listing(project, list_hosts, list_tasks, list_tags)))
        return
    rollouts = Project(playbook, reader, Inventory(reader, inventory), chosen, limit).rollouts()
    lock.check_names()
    display = Display(quiet=as_json)
    runner = Runner(display, ssh_config, forks)
    # Like Ctrl-C, so that a play in this process is rolled back.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        runner.run(rollouts)
        if rollback_on_failure and any(tally.failed or tally.unreachable for tally in runner.tallies.values()):
            runner.roll_back_changed_hosts()
    finally:
        display.rest()
    tallies = runner.tallies
    # A version that no host took would fail every later run too.
    if not check and any(tally.outcome in ("ok", "changed") for tally in tallies.values()):
        lock.save()
    for warning in dict.fromkeys(lock.warnings):
        click.echo(f"warning: {warning}", err=True)
    if as_json:
        click.echo(
            json.dumps({"check": check, "hosts": {host: vars(tally) for host, tally in tallies.items()}}, default=repr)
        )
    else:
        display.recap(tallies, check)
    if any(tally.unreachable for tally in tallies.values()):
        sys.exit(UNREACHABLE)
    if any(tally.failed or tally.outcome == "not started" for tally in tallies.values()):
        sys.exit(FAILED)
    sys.exit(DRIFT if fail_on_drift and any(tally.changed for tally in tallies.values()) else 0)
