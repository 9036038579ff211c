"""Writes captured tasks as YAML, with a lookup in place of each secret."""

import re
from typing import Any

from dshplay.harness.composition import Patch
from dshplay.harness.literal_secrets import holds_secret
from dshplay.harness.syntax import writer
from dshplay.harness.syntax.values import Js
from dshplay.profile.private_values import leaves
from dshplay.secrets import Secrets, is_secret_name, mask_shapes, shapes
from dshplay.secrets.names import Secrecy, named_items
from dshplay.secrets.shapes import Found

_ONE_LINE = 100


class _Unsafe(writer.Tagged):
    tag = "!unsafe"


class Template(str):
    """Text whose braces we wrote, and which is therefore meant to be rendered."""


class TaskWriter:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self.lines: list[str] = []
        self.wanted_variables: list[str] = []
        self.left_out: list[str] = []  # each thing, and why
        self._variable_for: dict[str, str] = {}

    def take_lines(self) -> list[str]:
        lines, self.lines = self.lines, []
        return lines

    def variable(self, name: str) -> Template:
        """The expression that reads a secret which already has a name."""
        self.wanted_variables += [name] * (name not in self.wanted_variables)
        return Template(f"{{{{ lookup('env', {name!r}) }}}}")

    def secret(self, value: str, name: str) -> Template:
        """The expression for a value that is secret whatever it looks like. Its name says so to the next run."""
        scheme = "Bearer " if value.startswith("Bearer ") else ""
        name = name if is_secret_name(name) else f"{name}_secret"
        return Template(scheme + self._lookup(value.removeprefix(scheme), name))

    def holds_secret(self, value: Any) -> bool:
        trial = TaskWriter(self._secrets)
        trial.quoted(value, "any")
        return bool(trial.wanted_variables)

    def _lookup(self, secret: str, name: str, conversion: str = "") -> str:
        """The expression that reads a secret from the environment. One that is used twice is asked for once."""
        if secret not in self._variable_for:
            name = re.sub(r"\W+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name), flags=re.ASCII).upper()
            while name in self.wanted_variables:
                name += "_"
            self.wanted_variables.append(name)
            self._variable_for[secret] = name
        return f"{{{{ lookup('env', '{self._variable_for[secret]}'){conversion} }}}}"

    def _secrets_in(self, key: str, text: str) -> list[Found]:
        """By name and shape, or as a value that the home keeps secret elsewhere."""
        found = shapes.find_under(key, text)
        for value in self._secrets.certain.intersection(self._secrets.found_in(text)):
            spans = (match.span() for match in re.finditer(re.escape(value), text))
            found += [Found(*span, "secret", Secrecy.CERTAIN) for span in spans]
        return shapes.merged(found)

    def quoted(self, value: Any, owner: str = "", key: str = "") -> Any:
        """Write a value for a playbook: braces stay the harness's, and secrets become lookups."""
        if isinstance(value, dict):
            items = (self.quoted(item, owner, name) for name, item in named_items(value))
            return dict(zip(map(self.quoted, value), items, strict=True))
        if isinstance(value, list):
            return [self.quoted(item, owner, name or key) for name, item in named_items(value)]
        if type(value) is int and owner and self._secrets_in(key, str(value)):
            return Template(self._lookup(str(value), f"{owner}_{key.lstrip('-')}", " | int"))
        if not isinstance(value, str) or isinstance(value, Template):
            return value
        has_braces = "{{" in value or "{%" in value
        if not (found := self._secrets_in(key, value) if owner else []):
            return _Unsafe(value) if has_braces else value
        if "{" in value:  # which would not survive beside ours
            found = [found[0]._replace(start=0, end=len(value))]
        return Template(
            shapes.replace(
                value, found, lambda each: self._lookup(value[each.start : each.end], f"{owner}_{each.name}")
            )
        )

    def task(self, module: str, arguments: dict[str, Any]) -> None:
        owner = str(arguments.get("id") or arguments.get("name") or module)
        if any(isinstance(each, Js) and holds_secret(each) for each in leaves(arguments)):
            why = "a `!!js` expression in it holds a secret; move that to .env"
            self.comment(f"This is left out, since {why}", {module: arguments})
            self.left_out.append(f"the row {owner} is only a comment, since {why}")
            return
        arguments = self.quoted(arguments, owner)
        line = f"- {module}: {writer.inline(arguments)}"
        self.lines += [line] if len(line) <= _ONE_LINE else writer.block([{module: arguments}])

    def comment(self, why: str, patch: Patch) -> None:
        secrets = self._secrets
        secrets.add_named(patch)
        lines = [mask_shapes(secrets.mask(line)) for line in writer.block([secrets.mask(patch)])]
        self.lines += [f"# {line}".rstrip() for line in (f"{why}:", *lines)]
