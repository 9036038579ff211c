"""The command `validate`."""

import sys
from pathlib import Path
from typing import Any

import click

from dshplay.cli import FAILED, options
from dshplay.errors import Problem, did_you_mean


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, exists=True))
@click.option(
    "--format", "form", type=click.Choice(["text", "json", "github", "sarif"]), default="text", show_default=True
)
@options.as_json
@click.option("--strict", is_flag=True, help="Also fail on warnings, and on what could not be checked.")
@click.option(
    "--ignore",
    multiple=True,
    metavar="RULE",
    shell_complete=options.complete_rules,
    help="Leave out this rule's warnings.",
)
@click.option("--fix", is_flag=True, help="Make the unambiguous repairs, and show them.")
@click.option("--boot", is_flag=True, help="Also boot a throw-away copy. This runs plugin code.")
@options.dsh_bin
@click.option("--profile", metavar="NAME", help="Only this profile of a home; the stock profile for a bundle or patch.")
@options.playbook_inventory
@options.extra_vars
def validate(
    paths: tuple[Path, ...], form: str, as_json: bool, strict: bool, ignore: tuple[str, ...], **settings: Any
) -> None:
    """Find what would break a boot, or be silently ignored.

    PATHS are playbooks, inventories, patch files, bundles, skills, profiles, homes or whole repositories.
    """
    # Start-up cost: `dshplay --help` loads this file.
    from dshplay.cli.display import painted_diff
    from dshplay.harness.rulebook import RULES, severity
    from dshplay.lint import validator
    from dshplay.lint.formats import FORMATS
    from dshplay.lint.validation import Settings

    ignored = frozenset(rule.strip() for each in ignore for rule in each.split(","))
    for rule in ignored - RULES.keys():
        raise Problem(f"there is no rule '{rule}'", did_you_mean(rule, RULES))
    form = "json" if as_json else form
    settings["ignored"] = ignored
    problems, checked, diffs = validator.validate(paths or (Path(),), Settings(**settings), options.progress)
    for diff in diffs:
        click.echo("\n".join(painted_diff(diff)), err=form != "text")
    for text in FORMATS[form](problems):
        click.echo(text)
    errors = sum(severity(problem) == "error" for problem in problems)
    if form == "text":
        click.echo(f"{checked} checked: errors={errors} warnings={len(problems) - errors}")
    # CI has no vault's password, and nothing in the files could change that.
    warned = any(problem.rule != "unopened-vault" for problem in problems)
    sys.exit(FAILED if errors or (strict and warned) else 0)
