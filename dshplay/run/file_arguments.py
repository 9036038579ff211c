"""What `file`, `copy`, `template` and `lineinfile` share."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from dshplay.language.arguments import Arguments, BadArgument, arg
from dshplay.language.modes import Mode
from dshplay.run.host import Host, Result
from dshplay.system import programs
from dshplay.system.native import WINDOWS

_LARGEST_ID = 2**32 - 2  # the next one tells `chown` to change nothing


def as_written(host: Host, name: str) -> str:
    """A path for a result: as the task gave it, with `~` and `$NAME` replaced."""
    return os.path.expanduser(host.expand(name))


def owner_names(uid: int, gid: int) -> tuple[str, str]:
    """The names of a user and a group. One that has none goes by its number."""
    user, group = str(uid), str(gid)
    if not WINDOWS:
        import grp  # not on Windows
        import pwd

        with suppress(KeyError):
            user = pwd.getpwuid(uid).pw_name
        with suppress(KeyError):
            group = grp.getgrgid(gid).gr_name
    return user, group


def describe_file(host: Host, path: Path, follow: bool = True) -> Result:
    """The keys with which a result tells what is at a path."""
    entry = host.stat(path, follow)
    if entry.kind == "absent":
        return {"state": "absent"}
    uid, gid = entry.owner or ((0, 0) if WINDOWS else (os.geteuid(), os.getegid()))
    owner, group = owner_names(uid, gid)
    if entry.kind == "link":
        size = len(entry.target)
    elif entry.data is None and (stored := host.location(path)) and stored.exists():
        size = stored.stat().st_size
    else:
        size = len(host.read(path) or b"") if entry.kind == "file" else 0
    mode = 0o777 if entry.kind == "link" else entry.mode
    return {
        "state": entry.kind,
        "mode": f"{mode:04o}",
        "size": size,
        "uid": uid,
        "gid": gid,
        "owner": owner,
        "group": group,
    }


class Attributes(Arguments):
    mode: Mode | None = arg("Octal, or symbolic such as `u=rw,go=`. `preserve` takes that of `src`.", default=None)
    owner: str | None = arg("A user's name or number.", default=None)
    group: str | None = arg("A group's name or number.", default=None)

    def set_attributes(self, host: Host, path: Path, with_mode: bool = True) -> None:
        self._set_attributes(host, path, self.mode if with_mode else None)

    def make_directory(self, host: Host, path: Path, mode: Mode | None) -> None:
        """Make a directory and its missing parents. Those that are new get the owner, and `mode`."""
        if host.stat(path).kind != "directory" and path.name:
            self.make_directory(host, path.parent, mode)
            host.mkdir(path)
            self._set_attributes(host, path, mode)

    def _set_attributes(self, host: Host, path: Path, mode: Mode | None) -> None:
        entry = host.stat(path)
        bits = mode.applied_to(entry.mode, entry.kind == "directory") if mode else None
        host.set_attributes(path, bits, self._owner(entry.owner) if self.owner or self.group else None)

    def _owner(self, current: tuple[int, int] | None) -> tuple[int, int]:
        if WINDOWS:
            raise BadArgument("owner", "`owner` and `group` do not apply on Windows", "run icacls with `command`")
        import grp  # not on Windows
        import pwd

        uid, gid = current or (os.geteuid(), os.getegid())
        return _number("owner", self.owner, pwd.getpwnam, uid), _number("group", self.group, grp.getgrnam, gid)


def _number(argument: str, name: str | None, look_up: Callable[[str], Any], current: int) -> int:
    if name is None:
        return current
    if re.fullmatch(r"-?[0-9]+", name):
        if len(name) > len(str(_LARGEST_ID)) or not 0 <= int(name) <= _LARGEST_ID:
            raise BadArgument(argument, f"`{argument}` is not a number from 0 to {_LARGEST_ID}", "give a name instead")
        return int(name)
    try:
        return int(look_up(name)[2])
    except (KeyError, ValueError):
        raise BadArgument(argument, f"this host has no {argument} '{name}'", "create it first") from None


class Replacing(Attributes):
    """The arguments of a module that gives a file new content."""

    backup: bool = arg("Keep the old content beside the file. The result's `backup_file` names it.", default=False)
    validate: str | None = arg(
        "A command that must accept the new content, with `%s` for its file. It does not see what the play has staged.",
        default=None,
    )

    def check(self) -> None:
        if self.validate is not None and "%s" not in self.validate:
            raise BadArgument("validate", "`validate` does not say where the file goes", "put `%s` in the command")

    def replace(self, host: Host, path: Path, content: bytes) -> Result:
        old, result = host.read(path), {}
        if old != content:
            if self.validate and not host.is_check:
                self._validate(host, self.validate, path.name, content)
            if self.backup and old is not None:
                result["backup_file"] = str(self._keep(host, path, old))
        host.write(path, content)
        return result

    def _validate(self, host: Host, command: str, name: str, content: bytes) -> None:
        import shlex  # start-up cost, as is the next
        import tempfile

        try:
            words = shlex.split(command, posix=not WINDOWS)
        except ValueError:
            raise BadArgument("validate", "a quote in this command is not closed", "close it") from None
        host.refuse_secrets(words, "`environment`")
        with tempfile.TemporaryDirectory() as private:
            (candidate := Path(private, name)).write_bytes(content)
            argv = [word.replace("%s", str(candidate)) for word in words]
            finished = programs.run(argv, env=host.environment, cwd=host.path("."))
        if finished.rc:
            message = f"`validate` exited with {finished.rc}\n{finished.tail()}".strip()
            raise BadArgument("validate", message, "correct the content")

    def _keep(self, host: Host, path: Path, content: bytes) -> Path:
        # Chosen once, since a module may be run again after its result has been registered.
        stamp = vars(self).setdefault("_stamp", time.strftime("%Y-%m-%d@%H%M%S" if WINDOWS else "%Y-%m-%d@%H:%M:%S"))
        names = (path.with_name(f"{path.name}.{number}.{stamp}~") for number in count(os.getpid()))
        kept, entry = next(each for each in names if not host.exists(each)), host.stat(path)
        host.write(kept, content, entry.mode)
        if not WINDOWS and os.geteuid() == 0:
            host.set_attributes(kept, owner=entry.owner)
        return kept


class Placing(Replacing):
    dest: str = arg("The path on the host. With a closing `/`, a directory that is made if it is missing.")
    force: bool = arg("Replace a file whose content differs.", default=True)

    def new_directory_mode(self) -> Mode | None:
        return None

    def destination(self, host: Host, name: str | None) -> str:
        """Where a file of this name goes, as the task would write that."""
        path = host.path(self.dest)
        if not (self.dest.endswith("/") or host.stat(path).kind == "directory"):
            return self.dest
        if name is None:
            raise BadArgument("dest", f"{path} is a directory", "name the file")
        self.make_directory(host, path, self.new_directory_mode())
        return os.path.join(self.dest, name)

    def place(self, host: Host, path: Path, content: bytes, source_mode: int | None = None) -> Result:
        if host.exists(path) and not self.force:
            return {}
        result = self.replace(host, path, content)
        preserves = self.mode is not None and self.mode.text == "preserve"
        if preserves:
            host.set_attributes(path, source_mode)
        if (self.mode is None or preserves) and host.secrets.appear_in(content):
            host.set_attributes(path, host.stat(path).mode & 0o700)
        self.set_attributes(host, path)
        return result

    def more_to_register(self, host: Host, result: Result) -> Result:
        import hashlib  # start-up cost

        path = host.path(result["dest"])
        found = describe_file(host, path)
        return found | (
            {"checksum": hashlib.sha1(host.read(path) or b"").hexdigest()} if found["state"] == "file" else {}
        )
