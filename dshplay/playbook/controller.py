"""What a playbook can take from the machine that runs it: lookups, files and templates."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path
from typing import Any

from dshplay.errors import Position, Problem, did_you_mean
from dshplay.harness.syntax.source import Source, read_limited
from dshplay.language.expressions import lookup_key
from dshplay.language.plan import Upload
from dshplay.language.values import Expr, Undefined
from dshplay.playbook.reading import Reader
from dshplay.secrets import is_literal_secret, is_secret_name
from dshplay.system import programs
from dshplay.system.native import WINDOWS

PLACEHOLDER = "placeholder"
_MAX_UPLOAD = 512 * 1024 * 1024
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


@cache
def _upload(path: Path, leave_out: tuple[str, ...]) -> Upload:
    files = {"": path} if path.is_file() else {}
    for directory, folders, names in os.walk(path, followlinks=True):
        folders[:] = [name for name in folders if name not in leave_out]
        files |= {
            Path(directory, name).relative_to(path).as_posix(): Path(directory, name)
            for name in names
            if name not in leave_out
        }
    try:
        if sum(each.stat().st_size for each in files.values()) > _MAX_UPLOAD:
            raise Problem(
                f"{path} is larger than {_MAX_UPLOAD >> 20} MiB",
                "fetch it on the host with `command`",
                rule="too-large",
            )
        contents = {name: each.read_bytes() for name, each in sorted(files.items())}
    except OSError as error:
        raise Problem(f"cannot read {error.filename}: {error.strerror}", "check it", rule="unreadable-file") from None
    return Upload(
        path.resolve().name, contents, frozenset(name for name, each in files.items() if each.stat().st_mode & 0o100)
    )


class LocalController:
    """For one plan: `answers` has each lookup's result, `for_host` those it needs, `secrets` those that look secret."""

    def __init__(self, playbook: Path, reader: Reader) -> None:
        self.directory = playbook.parent
        self.reader = reader
        self.answers: dict[str, Any] = {}
        self.for_host: dict[str, Any] = {}
        self.secrets: set[str] = set()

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
            return upload._replace(files={"": content})
        return upload

    def package(self, spec: str, npmrc: tuple[tuple[str, str], ...], builds: bool) -> tuple[bytes, Upload]:
        from dshplay.playbook import offline_downloads

        return offline_downloads.package(spec, npmrc, builds)

    def _text(self, path: str, folder: str) -> Source:
        found = self._find(path, folder)
        source = Source(str(found), read_limited(found), private=True)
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
        name = term if kind == "env" else "_" + os.path.basename(term).replace(".", "_").removesuffix("_txt")
        # What a password manager prints has no name to judge it by.
        if is_secret_name(name) or is_literal_secret("", value) or (kind == "pipe" and len(value) >= 8):
            self.secrets.add(value)
        return value
