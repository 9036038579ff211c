"""Gives a playbook its lookups, files and templates, from the machine that runs it."""

import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from dshplay.errors import Position, Problem, did_you_mean
from dshplay.harness.syntax.source import Source
from dshplay.language import arguments
from dshplay.language.expressions import lookup_key
from dshplay.language.plan import Upload
from dshplay.language.values import Expr, NeedsHost, Undefined
from dshplay.playbook.files import read_text_file, read_upload
from dshplay.playbook.reading import Reader
from dshplay.secrets import Secrets, is_secret_name
from dshplay.secrets.names import Hint, hint_of
from dshplay.system import presence, programs
from dshplay.system.native import WINDOWS

PLACEHOLDER = "placeholder"
# The lookups that read this machine, with their options. `default` of `file` is our own.
LOOKUPS = {
    "env": ("default",),
    "file": ("default", "lstrip", "rstrip"),
    "fileglob": (),
    "first_found": ("files", "paths", "skip"),
    "lines": (),
    "pipe": (),
}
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
        self.search: tuple[Path, ...] = ()  # the directories of the role and the files that the task is in
        self.folder = "files"  # where the task's `first_found` looks in each of them
        self.guards: frozenset[str] = frozenset()  # the host's values that decide whether the task runs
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
        places = (*self.search, self.directory)
        return [place / each / os.path.expanduser(path) for place in places for each in (folder, "")]

    def variables(self, names: Any) -> dict[str, Any]:
        """Read a file of variables, or the first that exists of a list."""
        choices = [*map(str, names if isinstance(names, list) and names else [names])]
        found = (path for name in choices for path in self._candidates(name, "vars") if presence.exists(path))
        return self.reader.variables(next(found, self.directory / choices[0]))

    def mode(self, path: str, folder: str) -> int:
        return self._find(path, folder).stat().st_mode & 0o7777

    def has(self, path: str, folder: str = "files") -> bool:
        return any(map(presence.exists, self._candidates(path, folder)))

    def _find(self, path: str, folder: str) -> Path:
        candidates = self._candidates(path, folder)
        for candidate in candidates:
            if presence.exists(candidate):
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
        key = self._key(args, options)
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
            if (key := self._key(args, options)) in self.answers:
                self.for_host[lookup_key(*args, **options)] = self.answers[key]

    def _key(self, args: Any, options: Any) -> str:
        return lookup_key(self.search, self.folder, *args, **options)

    def _look_up(self, kind: str, term: Any, **options: Any) -> Any:
        if kind == "include":
            neighbour = Path(options.get("beside", "/")).absolute().parent / str(term)
            return self.template(
                str(neighbour if options and not self.has(term, "templates") and presence.exists(neighbour) else term)
            )
        if kind not in LOOKUPS:
            fix = "docs/from-ansible.md lists those that it has; `pipe` can run any program"
            raise Problem(f"dshplay has no lookup '{kind}'", fix, rule="bad-template")
        if kind == "first_found":
            return self._first_found(term, **{"folder": self.folder} | options)
        for option in sorted(options.keys() - LOOKUPS[kind]):
            raise Problem(
                f"the `{kind}` lookup has no option '{option}'",
                did_you_mean(option, LOOKUPS[kind]),
                rule="bad-template",
            )
        if kind == "fileglob":
            folder, pattern = os.path.split(term)
            places = self._candidates(folder, "files")
            matches = (sorted(filter(presence.is_file, each.glob(pattern))) for each in places)
            shown = [path for path in next(filter(None, matches), []) if path.name[0] != "." or pattern[0] == "."]
            return [str(path.absolute()) for path in shown]
        if kind == "lines":
            return self._read("pipe", str(term), **options).splitlines()
        return self._read(kind, str(term), **options)

    def _first_found(self, terms: list[Any], folder: str, **options: Any) -> list[str]:
        """A term is a name, a list of them, or a mapping with the options."""
        from dshplay.language.lookups import flatten  # start-up cost

        def parts(value: Any, separators: str) -> list[str]:
            return [part for each in flatten([value]) for part in re.split(f"[{separators}]", str(each))]

        def choices(files: Any = (), paths: Any = "", skip: bool = False) -> list[str]:
            return [os.path.join(path, name) for path in parts(paths or "", ",:;") for name in parts(files, ",;")]

        terms = flatten(terms or [options.get("files")]) or [{}]
        groups = [options | (each if isinstance(each, dict) else {"files": each}) for each in terms]
        names = [name for group in groups for name in choices(**group)]
        found = [str(self._find(name, folder).absolute()) for name in names if self.has(name, folder)]
        if not (found or arguments.convert(bool, groups[-1].get("skip", False))):
            raise Problem(f"none of {', '.join(names)} exists", "add one, or `skip: true`", rule="unreadable-file")
        return found[:1]

    def _read(self, kind: str, term: str, default: Any = _NO_DEFAULT, lstrip: bool = False, rstrip: bool = True) -> Any:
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
            if self.guards:
                raise NeedsHost(self.guards)
            value = _pipe(term, self.directory)
        else:
            value = os.environ[term] if kind == "env" else self._text(term, "files").text
        if kind == "file":
            value = value.lstrip() if lstrip else value
            value = value.rstrip() if rstrip else value
        self.secrets.add_named(value, _hint_of_answer(kind, term))
        if kind == "pipe" and len(value) >= 8:
            self.secrets.add(value)  # any command may be a password manager
        return value
