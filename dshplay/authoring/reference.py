"""The reference pages, made from the declarations of modules and rules."""

import inspect
import typing
from collections.abc import Iterator
from typing import Any

from dshplay.harness.rulebook import RULES
from dshplay.harness.syntax import writer
from dshplay.harness.syntax.merge import ABSENT
from dshplay.language import arguments
from dshplay.language.arguments import Duration, Parameter
from dshplay.language.plan import ModuleRef
from dshplay.lint.fixes import FIXABLE
from dshplay.run import module

_FIXED = {*FIXABLE, "renamed"}
_GENERATED = "<!-- Made by `make docs`. Change the declarations, not this page. -->"


def modules() -> dict[str, type[module.Module]]:
    return {name: module.load(ModuleRef(name)) for name in module.built_in_names()}


def _flattened(cls: Any, prefix: str = "") -> Iterator[Parameter]:
    for each in sorted(arguments.parameters(cls).values(), key=lambda each: each.default is not arguments.REQUIRED):
        yield each._replace(name=prefix + each.name)
        for part in (part for kind in arguments.alternatives(each.type) for part in (kind, *typing.get_args(kind))):
            if arguments.is_arguments(part):
                yield from _flattened(part, f"{prefix}{each.name}.")


def _default(parameter: Parameter) -> str:
    if parameter.default is arguments.REQUIRED:
        return "required"
    if parameter.default is None or parameter.default is ABSENT or parameter.default in ([], {}):
        return ""
    return (
        arguments.duration_text(parameter.default)
        if Duration in arguments.alternatives(parameter.type)
        else writer.inline(parameter.default)
    )


def _about(parameter: Parameter) -> str:
    return parameter.doc + "".join(f" Also `{alias}`." for alias in parameter.aliases)


def _type(parameter: Parameter) -> str:
    return arguments.describe(parameter.type).partition(" such as")[0] or "text"


def module_text(name: str, cls: type[module.Module]) -> str:
    lines = [
        name,
        "",
        inspect.cleandoc(cls.__doc__ or "").replace("```yaml\n", "").replace("\n```", ""),
        "",
        "Arguments:",
    ]
    for each in _flattened(cls):
        default = _default(each)
        lines += [f"  {each.name}: {_type(each)}" + (f" ({default})" if default else ""), f"      {_about(each)}"]
    return "\n".join(lines)


def modules_page() -> str:
    lines = ["# Modules", "", _GENERATED, "", "`dshplay doc MODULE` prints the same at a terminal."]
    for name, cls in sorted(modules().items(), key=lambda item: not item[0].startswith("dsh_")):
        lines += [
            "",
            f"## {name}",
            "",
            inspect.cleandoc(cls.__doc__ or ""),
            "",
            "| argument | type | default | meaning |",
            "|---|---|---|---|",
        ]
        lines += [f"| `{each.name}` | {_type(each)} | {_default(each)} | {_about(each)} |" for each in _flattened(cls)]
    return "\n".join([*lines, ""])


def rules_page() -> str:
    lines = [
        "# Rules",
        "",
        _GENERATED,
        "",
        "[Validation](validate.md) says how to run these, and when an error is only a warning.",
        "",
    ]
    lines += ["| rule | severity | `--fix` | what it finds |", "|---|---|---|---|"]
    lines += [
        f"| `{name}` | {rule.severity} | {'yes' * (name in _FIXED)} | {rule.about} |" for name, rule in RULES.items()
    ]
    return "\n".join([*lines, ""])
