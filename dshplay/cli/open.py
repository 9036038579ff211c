"""The command `open`."""

import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from dshplay.cli import options
from dshplay.cli.asking import Answers, report
from dshplay.errors import Problem
from dshplay.fleet.answer import Answer


def _show(address: str, prints_only: bool) -> Callable[[], object]:
    """Open the address in a browser, or else print it. Returns what waits until the browser has it."""
    from dshplay.cli.browser import open_privately

    if not prints_only and (wait := open_privately(address)):
        return wait
    click.echo(address)
    return lambda: None


@click.command("open")
@click.argument("host", required=False)
@options.home
@options.inventory
@options.connection
@click.option("--port", type=click.IntRange(1, 65535), help="This machine's end of the tunnel.")
@click.option("--print", "prints_only", is_flag=True, help="Print the login address, and start no browser.")
def open(host: str | None, port: int | None, prints_only: bool, **where: Any) -> None:
    """Open a harness's page in the browser, through an ssh tunnel if it is on another host.

    HOST is a host of the inventory or, without one, any name that ssh knows.
    """
    from dshplay.fleet.transport import Transport
    from dshplay.fleet.tunnel import keep_tunnel
    from dshplay.playbook.targets import targets
    from dshplay.wire.request import Request

    if host and where["limit"]:
        raise click.UsageError("give HOST or --limit, not both")
    sources = where["inventory"] or ((f"{host},",) if host else ())
    (target, home, profile), *others = targets(
        sources, (host or where["limit"]) if where["inventory"] or not host else ""
    )
    if others:
        raise Problem(
            f"{len(others) + 1} hosts match, and a page belongs to one", f"name it: dshplay open {target.name}"
        )

    def exit_if_failed(answer: Answer) -> None:
        if answer.status != "done":
            report(Answers({}, {target.name: answer}), {"as_json": False}, lambda _: ())

    def show_tunnel(address: str) -> None:
        _show(address, prints_only)
        click.echo(f"The tunnel to {target.name} stays open until you press Ctrl-C.", err=True)

    request = Request("url", {"home": where["home"] or home, "profile": where["profile"] or profile})
    answer = Transport(lambda *_: None, where["ssh_config"], 1).ask([(target, request)])[target.name]
    exit_if_failed(answer)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        if target.connection is None:
            _show(answer.result["local_url"], prints_only)()
        else:
            exit_if_failed(keep_tunnel(target, where["ssh_config"], answer.result["local_url"], port, show_tunnel))
