"""Finds what to check under a path, and tells what kind of thing each is."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from dshplay.errors import Problem
from dshplay.harness import packages
from dshplay.harness.layout import MANIFEST, PATCH
from dshplay.harness.skills import SKILL_FILE
from dshplay.harness.syntax.source import Source, read_limited
from dshplay.system import presence

Kind = Literal[
    "playbook", "tasks", "inventory", "variables", "patch", "bundle", "plugin", "profile", "home", "skill", "unknown"
]
# Fixtures are often broken on purpose.
_SKIPPED = r"node_modules|__pycache__|site-packages|(?:.*[-_.])?_*fixtures?_*|test[-_]?data|__mocks__"
# So are the harness's files among tests. A playbook or an inventory there may be a test environment's.
_TESTS = r"_*(?:tests?|specs?|e2e)_*"
_OUR_KINDS = ("playbook", "inventory")
_YAML = (".yml", ".yaml")
_TASK = (
    r"\b(?:dsh_\w+|(?:import|include)_(?:tasks|role|vars)|block|command|copy|template|debug|assert|file"
    r"|fail|git|lineinfile|set_fact|shell|stat|uri|wait_for):"
)
_PLAY = r"""(?im)^ ?[-\[ ][-\[{ ]{0,3}["']?(?:hosts|tasks|(?:ansible\.builtin\.)?import_playbook)["']?\s*:"""
_OUR_TASK = r"""\bdsh_(?!home|bin|accept)\w+:[ \t]*(?:\{|\n|#|["']\{\{|\w+=)"""
_BRINGS_TASKS = r"\b(?:roles|dependencies|(?:import|include)_(?:tasks|role|playbook)):"
_ROW = r"""(?m)(?:^ {0,2}-\s+\{?\s*|^\s*\[\s*\{\s*)["']?(?:id|insert)["']?\s*:"""


class Subject(NamedTuple):
    """`named` is false for what was found by walking a directory."""

    kind: Kind
    path: Path
    named: bool = True


def _text(path: Path) -> str:
    """Read enough to tell the kind, even of a file that is in the wrong encoding."""
    return read_limited(path)[:200_000].replace(b"\0", b"").decode(errors="ignore").replace("\r", "\n").lstrip("\ufeff")


def _package_kind(directory: Path) -> Kind | None:
    manifest = directory / MANIFEST
    if not presence.is_file(manifest):
        return None
    with suppress(Problem):
        declared = packages.section(packages.parse_manifest(Source(str(manifest), read_limited(manifest))), "dsh")
        if "profile" in declared or "bundle" in declared:
            return "profile" if "profile" in declared else "bundle"
        return "profile" if directory.absolute().parent.name == "profiles" else "plugin" if declared else None
    is_profile = directory.absolute().parent.name == "profiles" or '"profile"' in _text(manifest)
    return "profile" if is_profile else "bundle" if (directory / PATCH).exists() else None


def _is_home(directory: Path) -> bool:
    return any(_package_kind(each) == "profile" for each in directory.glob("profiles/*/"))


def _task_files(word: str, folder: Path, role_places: list[Path]) -> Iterator[Path]:
    """The files of tasks that a word would bring, if it were the name of a file or of a role."""
    if word.lower().endswith(_YAML):
        yield folder / word
    for role in (place / word for place in role_places if os.path.isdir(place / word)):
        for part in ("tasks", "handlers", "meta"):
            yield from (each for each in (role / part).rglob("*") if each.suffix.lower() in _YAML)


def _uses_our_modules(playbook: Path) -> bool:
    """Tell our playbooks from Ansible's, by their own text and that of the roles and files which they name."""
    from dshplay.playbook import ansible_cfg  # start-up cost

    role_places = [playbook.parent / "roles", *ansible_cfg.role_places(), playbook.parent]
    waiting, seen = [playbook], {playbook.resolve()}
    while waiting:
        text = _text(path := waiting.pop())
        if re.search(_OUR_TASK, text):
            return True
        words = set(re.findall(r"[\w./-]{1,200}", text)) if re.search(_BRINGS_TASKS, text) else ()
        places = [path.parent / "roles", *role_places]
        named = (file for word in words for file in _task_files(word, path.parent, places))
        new = {file.resolve() for file in named if os.path.isfile(file)} - seen
        seen |= new
        waiting += new
    return False


def _file_kind(path: Path, named: bool) -> Kind:
    name = path.name.lower()
    if path.name == SKILL_FILE:
        return "skill"
    if name.endswith((".patch.yml", ".patch.yaml")):
        return "patch"
    text = _text(path)
    if {"group_vars", "host_vars"} & set(path.parts[-3:-1]):
        return "variables" if named else "unknown"
    is_list = re.match(r"(?:\s|#.*|---|%.*)*[-\[]", text)
    if not is_list and re.search(r"""(?im)^[\s{]*["']?all["']?\s*:|^\s+(?:hosts|children)\s*:""", text):
        return "inventory" if named or re.search(r"(?m)^all:\s+(?:hosts|children|vars):", text) else "unknown"
    if re.search(_ROW, text):
        is_patch = not name.endswith("cordis.yml") and re.search(r"""\b(?:insert|config|disabled)["']?\s*:""", text)
        return "patch" if named or is_patch else "unknown"
    if re.search(_PLAY, text):
        return "playbook" if named or _uses_our_modules(path) else "unknown"
    if is_list and re.search(_TASK, text):
        return "tasks" if named else "unknown"
    if re.match(r"(?:\s|[#;].*)*\[[\w:-]+\]\s", text) or name.endswith(".ini"):
        return "inventory" if named else "unknown"
    if not named or (not name.endswith((*_YAML, ".json")) and not is_list):
        return "unknown"
    return (
        "variables"
        if not is_list and re.search(r"(?m)^(?!id:|insert:|config:)\w+:", text) and "patch" not in name
        else "patch"
    )


def _own_files(kind: Kind) -> tuple[str, ...]:
    """The files that are checked as part of a directory of this kind."""
    return (MANIFEST,) if kind == "plugin" else (MANIFEST, PATCH)


def subjects(path: Path) -> Iterator[Subject]:
    if (path / SKILL_FILE).is_file() and not (path / MANIFEST).exists():
        yield Subject("skill", path / SKILL_FILE)
    if path.is_dir():
        yield from (each for each in _walk(path, True) if each.kind != "unknown")
    elif (kind := _package_kind(path.parent)) and path.name in _own_files(kind):
        yield Subject(kind, path.parent)
    elif path.name == PATCH and _is_home(path.parent):
        yield Subject("home", path.parent)
    else:
        yield Subject("unknown" if path.name == MANIFEST else _file_kind(path, True), path)


def _walk(directory: Path, named: bool) -> Iterator[Subject]:
    kind = _package_kind(directory) or ("home" if _is_home(directory) else None)
    # A plugin that is no bundle may be part of one, in a repository of several packages.
    if kind and (named or kind != "plugin"):
        yield Subject(kind, directory, named)
    if kind == "profile" or (kind == "home" and (directory / "storages").exists()):
        return  # a home that has been booted holds sessions, and other people's files
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        path = directory / entry.name
        if entry.name.startswith(".") and entry.name not in (".dsh", ".agents"):
            continue
        if entry.is_dir(follow_symlinks=False):
            is_checked_with_home = kind == "home" and entry.name in ("profiles", "skills")
            if not re.fullmatch(_SKIPPED, entry.name.lower()) and not is_checked_with_home:
                is_tests = re.fullmatch(_TESTS, entry.name.lower())
                yield from (each for each in _walk(path, False) if not is_tests or each.kind in _OUR_KINDS)
            continue
        is_own_file = kind and entry.name in _own_files(kind)
        is_harness_skill = entry.name == SKILL_FILE and {".dsh", ".agents"} & {*path.parts[-4:-3]}
        if (is_harness_skill or entry.name.lower().endswith(_YAML)) and entry.is_file() and not is_own_file:
            yield Subject(_file_kind(path, False), path, False)
