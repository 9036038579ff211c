"""The command that shows the reference of a module, a rule or a row. Imports are local, for start-up cost."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dshplay import resources
from dshplay.cli import options
from dshplay.cli.asking import table
from dshplay.errors import Problem, did_you_mean

if TYPE_CHECKING:
    from dshplay.authoring.row_reference import RowReference, Subject
    from dshplay.run.module import Module

_KEY_COLUMN = 44
_NO_HARNESS = "rows need a harness: apply a playbook with dsh_runtime, or name one with --dsh-bin"


def _module_names() -> list[str]:
    from dshplay.run.module import names_in

    return sorted({*names_in(resources.MODULES), *names_in(Path("modules"))})


def _module(name: str) -> type[Module]:
    from dshplay.language.plan import ModuleRef
    from dshplay.playbook.task_loader import find_module
    from dshplay.run import module

    return module.load(find_module(name, Path()) or ModuleRef(name))


def _module_lines(word: str = "") -> Iterator[str]:
    for name in _module_names():
        about = (_module(name).__doc__ or "").strip()
        if word.lower() in f"{name} {about}".lower():
            yield f"{name:<18}{about.splitlines()[0] if about else ''}"


def _complete_name(context: click.Context, argument: click.Parameter, typed: str) -> list[str]:
    modules = [name for name in _module_names() if name.startswith(typed)]
    return modules + options.complete_rules(context, argument, typed)


def _row_lines(reference: RowReference, subject: Subject) -> Iterator[str]:
    from dshplay.authoring.row_reference import default_text, shortened
    from dshplay.harness.syntax.writer import inline

    reference.read_schemas([subject])
    yield from reference.summary(subject)
    yield ""
    if keys := reference.keys(subject.plugin):
        # Not a table, in which one long key would push every line off the screen.
        line = f"{{:<{min(max(len(key.name) for key in keys), _KEY_COLUMN)}}}  {{:<8}}  {{:<7}}  {{}}".format
        yield line("KEY", "DEFAULT", "RESTART", "TYPE")
        for key in keys:
            yield line(key.name, default_text(key), "no" if key.live else "maybe", f"{key.type}  {key.about}".strip())
    else:
        yield "Its plugin declares no config keys."
    if values := [[key, shortened(inline(value)), setter] for key, value, setter in reference.in_force(subject)]:
        yield from ("", *table([["IN FORCE", "VALUE", "SET BY"], *values]))
    yield from ("", "A task to start from:", reference.task(subject))


def _found_lines(reference: RowReference | None, word: str) -> list[str]:
    from dshplay.authoring.row_reference import shortened

    found = [[name, shortened(", ".join(keys))] for name, keys in reference.search(word)] if reference else []
    lines = [*_module_lines(word), *(table([["ROW OR PLUGIN", "KEYS"], *found]) if found else ())]
    if not lines:
        raise Problem(f"no module, row or key has '{word}'", "try a shorter word" if reference else _NO_HARNESS)
    return lines


@click.command()
@click.argument("name", required=False, shell_complete=_complete_name)
@click.option("-s", "--search", metavar="WORD", help="List the modules, rows and config keys that have this word.")
@click.option("--schema", is_flag=True, help="Print the playbook's JSON Schema, with the profile's rows and keys.")
@options.home
@options.dsh_bin
def doc(
    name: str | None, search: str | None, schema: bool, home: str | None, profile: str | None, dsh_bin: Path | None
) -> None:
    """Show the reference of a module, a rule, a row or a plugin. Without a name, list the modules."""
    from dshplay.authoring.homes import home_or_stock
    from dshplay.authoring.row_reference import RowReference
    from dshplay.authoring.row_schema import playbook_schema
    from dshplay.harness.layout import Layout
    from dshplay.harness.rulebook import RULES

    if bool(name) + bool(search) + schema > 1:
        raise click.UsageError("give one of NAME, --search and --schema")
    if not (name or search or schema):
        return click.echo("\n".join(_module_lines()))
    if name in RULES:
        return click.echo(f"{name} ({RULES[name].severity}): {RULES[name].about}")
    if name in _module_names():
        from dshplay.authoring.reference import module_text

        return click.echo(module_text(name, _module(name)))
    with home_or_stock(Layout.chosen(home, profile), dsh_bin, options.progress) as stage:
        reference = RowReference(stage) if stage else None
        if search:
            return click.echo("\n".join(_found_lines(reference, search)))
        if reference and schema:
            return click.echo(playbook_schema(reference), nl=False)
        if reference and (subject := reference.find(str(name))):
            return click.echo("\n".join(_row_lines(reference, subject)))
        known = [*_module_names(), *RULES, *(reference.subjects if reference else ())]
    if schema:
        raise Problem("there is no harness to ask", _NO_HARNESS)
    fix = did_you_mean(name, known, "try `dshplay doc --search WORD`" if reference else _NO_HARNESS)
    raise Problem(f"there is no module, rule or row '{name}'", fix)
