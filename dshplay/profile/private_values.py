"""Keeps the secrets of a row's config in private files, which `!!js` expressions in the row read.

Unlike `.env`, such a file is read whenever the row loads, and its value is not in the environment of agents' commands.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dshplay.harness.layout import Layout
from dshplay.harness.syntax.values import Js
from dshplay.profile.profile import USER_LAYERS
from dshplay.profile.stage import Stage
from dshplay.secrets import shapes
from dshplay.secrets.names import named_items
from dshplay.system import disk

FOLDER = "secrets"
# The checks before a commit, and the trial, have to read these.
_NEVER_SECRET = ("id", "name", "serverName", "transport", "command", "cwd", "apiKeyEnv", "api", "prefix")
_OWNERS = ("mcp.", "provider.", "preset.")
# The harness reloads a row only when its text changes, so the revision counts the values that the file has had.
_READ = "process.getBuiltinModule('fs').readFileSync(dshHomePath('{}'), 'utf8') /* revision {} */"
_REFERENCE = re.escape(_READ).replace(r"\{\}", rf"({FOLDER}(?:/[\w-][\w.-]*){{3}})", 1).replace(r"\{\}", r"(\d+)")


def file_of(layout: Layout, value: Any) -> Path | None:
    """The private file that a config value stands for, if it is one of these expressions."""
    found = re.fullmatch(_REFERENCE, value.source) if isinstance(value, Js) else None
    return layout.home / found[1] if found else None


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def _file_name(text: str) -> str:
    return re.sub(r"^\.|[^\w.-]", lambda found: f"_{ord(found[0]):x}", text, flags=re.ASCII)


class PrivateValues:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._folder = stage.layout.home / FOLDER / _file_name(stage.layout.profile_name)

    def hide(self, owner: str, config: Any, current: Any) -> Any:
        """Replace each secret in `config` with an expression that reads it. `current` is what the row has now."""
        references = {file_of(self._stage.layout, each): each for each in leaves(current) if isinstance(each, Js)}

        def hidden(value: Any, name: Any, place: tuple[str, ...]) -> Any:
            if isinstance(value, dict | list):
                keys = list(value) if isinstance(value, dict) else range(len(value))
                items = [
                    hidden(item, label, (*place, str(key)))
                    for key, (label, item) in zip(keys, named_items(value), strict=True)
                ]
                return dict(zip(keys, items, strict=True)) if isinstance(value, dict) else items
            path = self._folder / _file_name(owner) / _file_name(".".join(place))
            # Whether a run knows a value for a secret can depend on its tags, so one that is private stays so.
            if isinstance(value, str) and (path in references or self._is_secret(name, value)):
                return self._store(path, value, references.get(path))
            return value

        return hidden(config, "", ())

    def _is_secret(self, name: Any, value: str) -> bool:
        secrets = self._stage.secrets
        # All of a vault's values are masked, also a user's name, and a trial needs the real paths that hold one.
        is_path = bool(re.match(r"(?:~|\.{0,2}|[A-Za-z]:)[\\/]", value))
        known = [each for each in secrets.found_in(value) if each in secrets.certain or not is_path]
        return name not in _NEVER_SECRET and bool(known or shapes.find_under(name, value))

    def _store(self, path: Path, value: str, reference: Js | None) -> Js:
        stage, content = self._stage, value.encode(errors="surrogateescape")
        is_new = stage.read(path) != content
        stage.mkdir(path.parent, 0o700, shown=False)
        if stage.write(path, content, disk.PRIVATE, shown=False):
            stage.note(f"set the secret {path.name} of {path.parent.name}")
        if reference and not is_new:
            return reference
        revision = int(re.findall(r"\d+", reference.source)[-1]) + 1 if reference else 1
        return Js(_READ.format(path.relative_to(stage.layout.home).as_posix(), revision))

    def prune(self, only: str | None = None) -> None:
        """Remove the files that no row reads any more: those of one owner, or of all."""
        stage = self._stage
        names = [_file_name(only)] if only else stage.listdir(self._folder)
        owners = [
            self._folder / name for name in names if name.startswith(_OWNERS) and stage.exists(self._folder / name)
        ]
        patches = [stage.profile.patches(kind) for kind in USER_LAYERS] if owners else []
        read = {file_of(stage.layout, each) for each in leaves(patches)}
        for owner in owners:
            for name in stage.listdir(owner):
                if owner / name not in read:
                    stage.remove(owner / name, shown=False)
            if not stage.listdir(owner):
                stage.remove(owner, shown=False)
