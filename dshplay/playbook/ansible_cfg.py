"""The settings that dshplay takes from ansible.cfg, or from the environment variables that override them."""

import os
import re
from pathlib import Path

from dshplay.errors import Position, Problem

_ROLE_PLACES = ("~/.ansible/roles", "/usr/share/ansible/roles", "/etc/ansible/roles")


def _file() -> str | None:
    # Anyone could have put a file in a directory that all may write to.
    is_trusted = os.path.isfile("ansible.cfg") and (os.name == "nt" or not os.stat(".").st_mode & 0o002)
    here = "ansible.cfg" if is_trusted else ""
    places = (os.environ.get("ANSIBLE_CONFIG", ""), here, "~/.ansible.cfg", "/etc/ansible/ansible.cfg")
    return next(filter(os.path.isfile, map(os.path.expanduser, places)), None)


def paths(name: str, separator: str) -> tuple[str, ...]:
    """The paths of one setting of `[defaults]`. In the file, a relative one starts at the file."""
    text, base = os.environ.get(f"ANSIBLE_{name.upper()}", ""), ""
    if not text and (file := _file()):
        import configparser  # start-up cost

        parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=(";",))
        try:
            parser.read(file, "utf-8-sig")
        except (configparser.Error, UnicodeError) as error:
            place = Position(file, getattr(error, "lineno", 1))
            raise Problem("this is not a valid INI file", "write [defaults], then key = value", place) from None
        text, base = parser.get("defaults", name, fallback=""), os.path.dirname(file)
    parts = filter(None, map(str.strip, text.split(separator)))
    return tuple(os.path.join(base, os.path.expanduser(os.path.expandvars(part))) for part in parts)


def inventory() -> tuple[str, ...]:
    return paths("inventory", ",")


def inventory_line() -> Position | None:
    """The line that names the inventory, unless the environment does."""
    if os.environ.get("ANSIBLE_INVENTORY") or not (file := _file()):
        return None
    lines = Path(file).read_text("utf-8-sig").splitlines()
    numbers = (number for number, line in enumerate(lines, 1) if re.match(r"(?i)\s*inventory\s*[=:]", line))
    return Position(file, next(numbers, 1))


def role_places() -> list[Path]:
    """Where roles are, apart from those beside the playbook."""
    return [*map(Path, paths("roles_path", os.pathsep) or map(os.path.expanduser, _ROLE_PLACES))]
