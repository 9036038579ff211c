"""Hosts, groups and their variables, in Ansible's forms and with Ansible's precedence."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dshplay.errors import Position, Problem, did_you_mean
from dshplay.harness.syntax.document import Node
from dshplay.harness.syntax.source import Source, read_limited
from dshplay.playbook import ansible_cfg
from dshplay.playbook.reading import File, Reader
from dshplay.system import presence

LOCAL_NAMES = ("localhost", "127.0.0.1", "::1")
SSH_ARGUMENTS = ("ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args")
CONNECTION_VARIABLES = SSH_ARGUMENTS + tuple(
    f"ansible_{name}"
    for name in (
        "host",
        "user",
        "port",
        "ssh_private_key_file",
        "ssh_executable",
        "python_interpreter",
        "connection",
        "become",
        "become_user",
    )
)
_OLD_NAMES = {f"ansible_ssh_{name}": f"ansible_{name}" for name in ("host", "user", "port")} | {
    "ansible_private_key_file": "ansible_ssh_private_key_file"
}
_UNSUPPORTED = r"ansible_(?:(?:ssh_|become_|sudo_)?pass(?:word)?|become_(?:method|exe|flags))"
_NO_INVENTORY = r"^\.|^(?:group_vars|host_vars|vars_plugins)$|~$|\.(?:bak|cfg|md|orig|py[co]|retry|rpm|rst|swp|txt)$"
_RULE = "bad-inventory"
_MAX_HOSTS = 100_000


class Connection(NamedTuple):
    """What the inventory tells ssh about a host. The user's ssh config says the rest."""

    host: str
    user: str | None = None
    port: int | None = None
    key_file: str | None = None
    options: tuple[str, ...] = ()
    program: str = "ssh"


class Group:
    def __init__(self, name: str) -> None:
        self.name = name
        self.own: dict[str, Any] = {}
        self.parents: set[Group] = set()
        self.children: dict[Group, None] = {}  # in the order of the inventory, as are its hosts
        self.hosts: dict[str, None] = {}

    def lineage(self, below: tuple[Group, ...] = ()) -> set[Group]:
        if self in below:
            raise Problem(f"the group '{self.name}' is its own ancestor", "remove it from `children`", rule=_RULE)
        return {self}.union(*(parent.lineage((*below, self)) for parent in self.parents))

    def depth(self) -> int:
        return 1 + max(parent.depth() for parent in self.parents) if self.parents else int(self.name != "all")


class Host:
    def __init__(self, name: str, inventory: Inventory) -> None:
        self.name = name
        self.inventory = inventory
        self.own: dict[str, Any] = {}
        self.parents: set[Group] = set()

    def groups(self) -> list[Group]:
        """From the weakest to the strongest."""
        named = self.parents - {self.inventory.group("all")} or {self.inventory.group("ungrouped")}
        groups = {self.inventory.group("all")}.union(*(group.lineage() for group in named))
        return sorted(
            groups, key=lambda group: (group.depth(), int(group.own.get("ansible_group_priority", 1)), group.name)
        )

    def variables(self, playbook_directory: Path | None = None) -> dict[str, Any]:
        inventory = self.inventory
        places = [*inventory.directories, *filter(None, [playbook_directory])]
        everyone, *groups = self.groups()
        layers = [everyone.own, *(group.own for group in groups)]
        layers += [inventory.beside(place, "group_vars", "all") for place in places]
        layers += [inventory.beside(place, "group_vars", group.name) for place in places for group in groups]
        layers += [self.own, *(inventory.beside(place, "host_vars", self.name) for place in places)]
        merged = {_OLD_NAMES.get(name, name): value for layer in layers for name, value in layer.items()}
        for name in merged:
            if name.startswith("ansible_") and name not in CONNECTION_VARIABLES:
                self._refuse(name)
        return merged | {
            "inventory_hostname": self.name,
            "inventory_hostname_short": self.name.partition(".")[0],
            "group_names": sorted(group.name for group in groups),
            "groups": inventory.members(),
            **({"inventory_dir": str(inventory.directories[0].absolute())} if inventory.directories else {}),
        }

    def _refuse(self, name: str) -> None:
        """A connection setting that is ignored could send a change to the wrong machine."""
        from difflib import get_close_matches

        place = self.inventory.place_of(name)
        if re.fullmatch(_UNSUPPORTED, name):
            raise Problem(
                f"dshplay does not use '{name}'", "use keys, ssh_config and sudo without a password", place, _RULE
            )
        if re.fullmatch(r"ansible_(?:scp|sftp)_\w+", name):
            return  # for programs that dshplay does not run
        if near := get_close_matches(name, CONNECTION_VARIABLES, 1, 0.9):
            raise Problem(f"'{name}' is not a connection variable", f"did you mean '{near[0]}'?", place, _RULE)

    @property
    def is_this_machine(self) -> bool:
        return self.name in LOCAL_NAMES and not self.variables().keys() & {
            "ansible_host",
            "ansible_port",
            "ansible_user",
        }


def _no_inventory(source: str) -> Problem:
    message = f"there is no inventory '{source}'"
    with suppress(Problem):  # a broken ansible.cfg has not named it
        if source in ansible_cfg.inventory():
            has_extras = any(mark in source for mark in "\"'#")
            fix = "leave out quotes, and begin a comment with `;`" if has_extras else "correct it, or pass -i"
            return Problem(message, fix, ansible_cfg.inventory_line(), _RULE)
    return Problem(message, f"for a single host, write '{source},'", rule=_RULE)


class Inventory:
    def __init__(self, reader: Reader, sources: tuple[str, ...] = ()) -> None:
        self.reader = reader
        self.hosts: dict[str, Host] = {}
        self.groups: dict[str, Group] = {}
        self.directories: list[Path] = []
        self._members: dict[str, list[str]] | None = None
        self._has_folder: dict[Path, bool] = {}
        for source in sources:
            self._read(source)

    def group(self, name: str) -> Group:
        return self.groups.get(name) or self.groups.setdefault(name, Group(name))

    def members(self) -> dict[str, list[str]]:
        if self._members is None:
            self._members = {name: self._hosts_of(self.group(name)) for name in ("all", "ungrouped", *self.groups)}
        return self._members

    def _hosts_of(self, group: Group) -> list[str]:
        """A group's own hosts, then those of its children, generation by generation."""
        ungrouped = (
            [name for name, host in self.hosts.items() if {each.name for each in host.parents} <= {"all", "ungrouped"}]
            if group.name in ("all", "ungrouped")
            else []
        )
        family = [group]
        if group.name == "all":
            family = [*dict.fromkeys([*group.children, *(each for each in self.groups.values() if not each.parents)])]
            family = [each for each in family if each is not group]
        for each in family:
            family += [child for child in each.children if child not in family]
        return [*dict.fromkeys([*ungrouped, *(name for each in family for name in each.hosts)])]

    def place_of(self, word: str) -> Position | None:
        found = (file.source for file in self.reader.files.values() if word in file.text)
        return next((source.position(source.text.index(word)) for source in found), None)

    def beside(self, directory: Path, folder: str, name: str) -> dict[str, Any]:
        place = directory / folder
        if place not in self._has_folder:
            self._has_folder[place] = presence.is_dir(place)
        variables: dict[str, Any] = {}
        for file in files_named(place, name) if self._has_folder[place] else ():
            variables |= self.reader.variables(file, _RULE)
        return variables

    def _read(self, source: str) -> None:
        path = Path(source)
        if "," in source and not os.path.exists(source):
            for name in filter(None, map(str.strip, source.split(","))):
                self._add_hosts(name, self.group("all"), {})
            return
        if not presence.exists(path):
            raise _no_inventory(source)
        # Also where Ansible reads the variables beside it, since its list does not say which came from a vault.
        self.directories.append(path if presence.is_dir(path) else path.parent)
        if not is_yaml_inventory(path):
            self._read_with_ansible(path)
            return
        files = [self.reader.file(each, _RULE) for each in _inventory_files(path)]
        for file in [each for each in files if each.value] or files:  # only some may be empty
            self._read_yaml(file)

    def _read_yaml(self, file: File) -> None:
        if not file.value:
            raise file.problem(file.root, "the inventory is empty", "start it with `all:` and `hosts:`")
        for name, (_, node) in file.pairs(file.root, "an inventory").items():
            self._read_group(file, name, node)
        try:
            for group in list(self.groups.values()):
                group.lineage()
        except Problem as problem:
            raise file.problem(file.root, problem.message, problem.fix) from None

    def _read_group(self, file: File, name: str, node: Node) -> Group:
        if name != "all" and name.strip().lower() == "all":
            raise file.problem(node, f"the names of groups are case-sensitive: '{name}'", "write all")
        group, pairs = self.group(name), file.pairs(node, f"the group '{name}'")
        file.refuse_unknown(pairs, ("hosts", "children", "vars"), "a group")
        nodes = {key: item for key, (_, item) in pairs.items()}
        group.own |= file.variables(nodes.get("vars"))
        for key, item in file.pairs(nodes.get("hosts"), "`hosts`").values():
            try:
                self._add_hosts(file.word(key, "a host's name"), group, file.variables(item, "a host's variables"))
            except Problem as problem:
                problem.position = problem.position or file.position(key)
                raise
        for child, (_, item) in file.pairs(nodes.get("children"), "`children`").items():
            group.children[self.group(child)] = None
            self._read_group(file, child, item).parents.update([group] if name != "all" else [])
        return group

    def _add_hosts(self, pattern: str, group: Group, variables: dict[str, Any]) -> None:
        if not re.fullmatch(r"[\w.@:%\[\]][\w.@:%\[\]-]*", pattern):
            raise Problem(f"'{pattern}' is not a host's name", "check it for spaces", rule=_RULE)
        if ":" in pattern and (with_port := re.fullmatch(r"((?:[^:\[]|\[[^\]]*\])+):(\d+)", pattern)):
            pattern, variables = with_port[1], {"ansible_port": int(with_port[2]), **variables}
        for name in _expand(pattern):
            host = self.hosts.get(name) or self.hosts.setdefault(name, Host(name, self))
            host.parents.add(group)
            group.hosts[name] = None
            host.own |= variables
            if len(self.hosts) > _MAX_HOSTS:
                raise Problem(f"the inventory has more than {_MAX_HOSTS:,} hosts", "split it", rule="too-large")

    def _read_with_ansible(self, path: Path) -> None:
        from dshplay.system import programs

        if not programs.which("ansible-inventory"):
            fix = "install ansible-core, or write the inventory as YAML"
            raise Problem("this kind of inventory needs ansible-inventory", fix, Position(str(path)), _RULE)
        env = {"ANSIBLE_INVENTORY_UNPARSED_FAILED": "true"}
        # What it prints by itself has each secret replaced by a placeholder. What it writes to a file has the values.
        argv = ["ansible-inventory", "--list", "--output", "/dev/stdout", "-i", str(path)]
        finished = programs.run(argv, env=env, timeout=300)
        if finished.rc:
            raise Problem(
                f"ansible-inventory failed:\n{finished.stderr.strip()[-600:]}", "", Position(str(path)), _RULE
            )
        listing = json.loads(finished.stdout)
        of_host = listing.pop("_meta")["hostvars"]
        for name, group in listing.items():
            for host in group.get("hosts", ()):
                self._add_hosts(host, self.group(name), self._listed(path, of_host.get(host, {})))
            for child in group.get("children", ()) if name != "all" else ():
                self.group(child).parents.add(self.group(name))
                self.group(name).children[self.group(child)] = None

    def _listed(self, path: Path, variables: dict[str, Any]) -> dict[str, Any]:
        """ansible-inventory leaves templates unrendered and marks vaults and unsafe text with these keys."""
        text = json.dumps(variables)
        text = re.sub(r'\{"__ansible_(vault|unsafe)": ("(?:[^"\\]|\\.)*")\}', r"!\1 \2", text)
        file = File(Source(str(path), text.encode(), private=True), self.reader, _RULE)
        return file.variables(file.root)

    def select(self, pattern: str) -> list[Host]:
        """Ansible's patterns: `a:b` or `a,b`, then `&c` narrows and `!d` takes away."""
        terms = [term.strip() for term in re.split(r",|:(?![^\[]*\])", pattern) if term.strip()]
        terms = [pattern] if pattern in (*self.hosts, *LOCAL_NAMES) else terms
        plain = [term for term in terms if term[0] not in "&!"] or ["all"]
        names = dict.fromkeys(name for term in plain for name in self._match(term))
        for term in terms:
            if term[0] in "&!":
                matched = set(self._match(term[1:]))
                names = {name: None for name in names if (name in matched) == (term[0] == "&")}
        return [self.hosts.get(name) or Host(name, self) for name in names]

    def _match(self, term: str) -> list[str]:
        from fnmatch import translate

        if "[" in term and (part := re.fullmatch(r"([^~].*)\[(-?\d+)?(:)?(\d+)?\]", term)):
            start, names = int(part[2] or 0), self._match(part[1])
            return names[start : int(part[4]) + 1 if part[4] else None] if part[3] else names[start:][:1]
        members = self.members()
        if term in members or term in self.hosts or term in LOCAL_NAMES:
            return members.get(term, [term])
        if not re.search(r"^~|[*?\[]", term):
            fix = did_you_mean(term, [*members, *self.hosts, "localhost"], "name an inventory with -i")
            raise UnknownHost(f"no host or group is called '{term}'", fix, rule=_RULE)
        try:
            matches = re.compile(term[1:] if term[0] == "~" else translate(term)).match
        except re.error as error:
            raise Problem(f"'{term}' is not a valid pattern: {error}", rule=_RULE) from None
        return [*(name for group in filter(matches, members) for name in members[group]), *filter(matches, self.hosts)]


class UnknownHost(Problem):
    pass


def files_named(folder: Path, name: str, may_be_directory: bool = True) -> list[Path]:
    """The first of `name`, `name.yml` and the like. A directory stands for its files, but no editor's backups."""
    suffixes = ("", ".yml", ".yaml", ".json")
    for path in (folder / f"{name}{suffix}" for suffix in (*suffixes, *map(str.upper, suffixes[1:]))):
        if presence.is_file(path):
            return [path]
        if presence.is_dir(path) and may_be_directory:
            inside = presence.files_under(path)
            return [each for each in inside if each.suffix.lower() in suffixes and not each.name.endswith("~")]
    return []


def _inventory_files(path: Path) -> list[Path]:
    """The file itself, or those of a directory that are not variables, notes or backups."""
    if not presence.is_dir(path):
        return [path] if presence.is_file(path) else []
    kept = (each for each in sorted(path.iterdir()) if not re.search(_NO_INVENTORY, each.name))
    return [file for each in kept for file in _inventory_files(each)]


def is_yaml_inventory(path: Path) -> bool:
    """Whether a file, or each one in a directory, is plain YAML: no script, INI file or dynamic inventory."""
    files = _inventory_files(path)
    return bool(files) and all(map(_is_plain_yaml, files))


def _is_plain_yaml(path: Path) -> bool:
    head = read_limited(path)[:4096].removeprefix(b"\xef\xbb\xbf")
    if head.startswith(b"#!") or re.search(rb"(?m)^plugin:", head):
        return False
    return path.suffix.lower() in (".yml", ".yaml", ".json") or bool(re.search(rb"(?m)^\s+(?:hosts|children):", head))


def _expand(pattern: str) -> Iterator[str]:
    """`web[01:03]` and `db-[a:c]`."""
    found = "[" in pattern and re.fullmatch(r"(.*?)\[(\d+|[a-z]):(\d+|[a-z])(?::([1-9]\d*))?\](.*)", pattern)
    if not found or found[2].isdigit() != found[3].isdigit():
        yield pattern.strip("[]")
        return
    head, first, last, step, tail = found.groups()
    code = int if first.isdigit() else ord
    for number in range(code(first), code(last) + 1, int(step or 1)):
        yield from _expand(head + (str(number).zfill(len(first)) if first.isdigit() else chr(number)) + tail)
