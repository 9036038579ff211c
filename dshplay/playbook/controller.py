"""Gives a playbook its lookups, files and templates, from the machine that runs it."""

from __future__ import annotations

import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from dshplay.errors import Position, Problem, did_you_mean
from dshplay.harness.syntax.source import Source
from dshplay.language.expressions import lookup_key
from dshplay.language.plan import Upload
from dshplay.language.values import Expr, Undefined
from dshplay.playbook.files import read_text_file, read_upload
from dshplay.playbook.reading import Reader
from dshplay.secrets import Secrets, is_secret_name
from dshplay.secrets.names import Hint, hint_of
from dshplay.system import programs
from dshplay.system.native import WINDOWS

PLACEHOLDER = "placeholder"
_PASSWORD_MANAGERS = ("pass", "gopass", "op", "bw", "secret-tool", "keyring")
_NO_DEFAULT = object()


@cache
def _pipe(command: str, directory: Path) -> str:
    # Through a variable: it may hold a secret, and no quoting leaves cmd the line as it was written.
    shell = ["cmd", "/d", "/c", "%DSHPLAY_PIPE%"] if WINDOWS else ["sh", "-c", 'eval "$DSHPLAY_PIPE"']
    finished = programs.run(shell, env={"DSHPLAY_PIPE": command}, cwd=directory, timeout=300)
    if finished.rc:
        raise Problem(
            f"the `pipe` lookup exited with {finished.rc}: {finished.stderr.strip()[-300:]}", rule="bad-template"
        )
    return finished.stdout.rstrip()


_upload = cache(read_upload)


def _hint_of_answer(kind: str, term: str) -> Hint:
    """What the name of an environment variable or a file, or the words of a command, say of a lookup's answer."""
    if kind == "env":
        return hint_of(term)
    if kind == "file":
        return hint_of(os.path.basename(term).replace(".", "_").removesuffix("_txt"))
    words = re.findall(r"[\w-]+", term)
    return Hint.LIKELY if any(word in _PASSWORD_MANAGERS or is_secret_name(word) for word in words) else Hint.NONE


class LocalController:
    """Serves one plan. `answers` has each lookup's result, `for_host` those that the host needs."""

    def __init__(self, playbook: Path, reader: Reader) -> None:
        self.directory = playbook.parent
        self.reader = reader
        self.answers: dict[str, Any] = {}
        self.for_host: dict[str, Any] = {}
        self.secrets = Secrets()

    def mask(self, problem: Problem) -> None:
        """Hide the secrets that a problem quotes, such as a value that an argument does not take."""
        self.secrets.update(self.reader.secrets)
        problem.message, problem.fix = self.secrets.redact([problem.message, problem.fix])
        if place := problem.position:
            for value in self.secrets.found_in(place.text):
                place = place._replace(text=place.text.replace(value, "*" * len(value)))
            problem.position = place

    def _candidates(self, path: str, folder: str) -> list[Path]:
        return [self.directory / each / os.path.expanduser(path) for each in (folder, "")]

    def has(self, path: str, folder: str = "files") -> bool:
        return any(map(os.path.exists, self._candidates(path, folder)))

    def _find(self, path: str, folder: str) -> Path:
        candidates = self._candidates(path, folder)
        for candidate in candidates:
            if os.path.exists(candidate):
                return candidate
        near = [name for each in candidates if each.parent.is_dir() for name in os.listdir(each.parent)]
        fix = did_you_mean(Path(path).name, near, f"a relative path starts at {self.directory.absolute()}")
        raise Problem(f"there is no file '{path}'", fix, rule="unreadable-file")

    def upload(self, path: str, leave_out: tuple[str, ...] = ()) -> Upload:
        upload = _upload(self._find(path, "files"), leave_out)
        if upload.content and upload.content.startswith(b"$ANSIBLE_VAULT;"):
            content = self.reader.decrypt(upload.content, Position(path))
            self.secrets.update(self.reader.secrets)
            return upload._replace(files={"": content})
        return upload

    def package(self, spec: str, npmrc: tuple[tuple[str, str], ...], builds: bool) -> tuple[bytes, Upload]:
        from dshplay.playbook import offline_downloads

        return offline_downloads.package(spec, npmrc, builds)

    def _text(self, path: str, folder: str) -> Source:
        found = self._find(path, folder)
        source = Source(str(found), read_text_file(found), private=True)
        if problem := source.undecodable():
            raise problem
        return source

    def template(self, path: str) -> Expr:
        source = self._text(path, "templates")
        return Expr(source.text, Position(source.name), "file")

    def lookup(self, *args: Any, **options: Any) -> Any:
        key = lookup_key(*args, **options)
        if key not in self.answers:
            try:
                self.answers[key] = self._look_up(*args, **options)
            except Undefined as problem:
                self.answers[key] = problem
        if isinstance(answer := self.answers[key], Problem):
            raise type(answer)(answer.message, answer.fix, rule=answer.rule)
        return answer

    def lookup_for_host(self, *args: Any, **options: Any) -> Any:
        try:
            return self.lookup(*args, **options)
        finally:
            if (key := lookup_key(*args, **options)) in self.answers:
                self.for_host[key] = self.answers[key]

    def _look_up(self, kind: str, term: Any, default: Any = _NO_DEFAULT) -> Any:
        kind, term = kind.removeprefix("ansible.builtin."), str(term)
        if kind == "include":
            return self.template(term)
        if kind not in ("env", "file", "pipe"):
            raise Problem(f"there is no lookup '{kind}'", "use env, file or pipe", rule="bad-template")
        missing = term not in os.environ if kind == "env" else kind == "file" and not self.has(term)
        if missing and default is not _NO_DEFAULT:
            return default
        if self.reader.offline and (missing or kind == "pipe" or (kind == "env" and is_secret_name(term))):
            return PLACEHOLDER
        if kind == "env" and missing:
            fix = (
                did_you_mean(term, os.environ)
                if term.upper() in os.environ
                else "export it, or add `default=` to the lookup"
            )
            raise Undefined(f"the environment variable {term} is not set", fix, rule="undefined-variable")
        if kind == "pipe":
            value = _pipe(term, self.directory)
        else:
            value = os.environ[term] if kind == "env" else self._text(term, "files").text.rstrip()
        self.secrets.add_named(value, _hint_of_answer(kind, term))
        if kind == "pipe" and len(value) >= 8:
            self.secrets.add(value)  # any command may be a password manager
        return value
