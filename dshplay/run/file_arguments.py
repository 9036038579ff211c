"""What `file`, `copy` and `template` share."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dshplay.language.arguments import Arguments, BadArgument, arg
from dshplay.language.modes import Mode
from dshplay.run.host import Host
from dshplay.system.native import WINDOWS

_LARGEST_ID = 2**32 - 2  # the next one tells `chown` to change nothing


class Attributes(Arguments):
    mode: Mode | None = arg("Octal, or symbolic such as `u=rw,go=`. `preserve` takes that of `src`.", default=None)
    owner: str | None = arg("A user's name or number.", default=None)
    group: str | None = arg("A group's name or number.", default=None)

    def set_attributes(self, host: Host, path: Path, with_mode: bool = True) -> None:
        entry = host.stat(path)
        mode = self.mode.applied_to(entry.mode, entry.kind == "directory") if self.mode and with_mode else None
        host.set_attributes(path, mode, self._owner(entry.owner) if self.owner or self.group else None)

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


class Placing(Attributes):
    dest: str = arg("The path on the host. With a closing `/`, a directory that is made if it is missing.")
    force: bool = arg("Replace a file whose content differs.", default=True)

    def destination(self, host: Host, name: str | None) -> Path:
        path = host.path(self.dest)
        if not (self.dest.endswith("/") or host.stat(path).kind == "directory"):
            return path
        if name is None:
            raise BadArgument("dest", f"{path} is a directory", "name the file")
        host.mkdir(path)
        return path / name

    def place(self, host: Host, path: Path, content: bytes, source_mode: int | None = None) -> None:
        if self.force or not host.exists(path):
            host.write(path, content)
            preserves = self.mode is not None and self.mode.text == "preserve"
            if preserves:
                host.set_attributes(path, source_mode)
            if (self.mode is None or preserves) and host.secrets.appear_in(content):
                host.set_attributes(path, host.stat(path).mode & 0o700)
            self.set_attributes(host, path)
