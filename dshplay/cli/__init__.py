"""The `dshplay` command. Each subcommand is imported only when it is used."""

import importlib
import sys
from typing import Any

from dshplay import __version__
from dshplay.errors import Problem, did_you_mean
from dshplay.lazy import lazy_patterns

with lazy_patterns("platform", "tokenize", "locale"):  # which click imports
    import click

FAILED, INVALID, DRIFT, UNREACHABLE = 1, 2, 3, 4

_COMMANDS = {
    "apply": "apply",
    "serve": "serve",
    "validate": "validate",
    "render": "render",
    "capture": "capture",
    "init": "init",
    "status": "status",
    "doc": "doc",
    "outdated": "outdated",
    "url": "hosts",
    "open": "open",
    "logs": "hosts",
    "restart": "hosts",
    "resume": "hosts",
    "power": "power",
    "history": "history",
    "rollback": "history",
    "rescue": "rescue",
    "dsh": "store",
    "clean": "store",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            if not ctx.resilient_parsing and (guess := did_you_mean(cmd_name, _COMMANDS)):
                ctx.fail(f"No such command '{cmd_name}'; {guess}")
            return None
        command: click.Command = getattr(importlib.import_module(f"dshplay.cli.{_COMMANDS[cmd_name]}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Problem as problem:
            for each in getattr(problem, "problems", [problem]):
                click.echo(f"{click.style('error:', fg='red', bold=True)} {each}", err=True)
            sys.exit(INVALID)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(f"{error.strerror}: {error.filename}") from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="dshplay")
def main() -> None:
    """Manage DeepSeek Harness hosts from playbooks."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
