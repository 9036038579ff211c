"""Reads a directory of a git repository at one commit, through a copy in the store."""

import hashlib
import os
from functools import cache
from pathlib import Path, PurePosixPath

from dshplay import store
from dshplay.errors import Problem, did_you_mean
from dshplay.language.plan import Upload
from dshplay.playbook.files import read_upload
from dshplay.profile import sources
from dshplay.system import disk, programs

_WAIT = 300
# The same bytes on every controller, whatever the user's settings and the repository's attributes say.
_AS_STORED = "* -text -filter -ident -working-tree-encoding\n"


def _git(directory: Path, *arguments: str) -> programs.Finished:
    # A hook that runs dshplay has variables which name its own repository.
    own = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    env = {name: value for name, value in os.environ.items() if name not in own} | {"GIT_TERMINAL_PROMPT": "0"}
    return programs.run(["git", *arguments], env=env, inherit=False, cwd=directory, timeout=_WAIT)


def _check_out(address: str, commit: str, directory: Path) -> None:
    _git(directory, "init", "--quiet", "--template=")
    (directory / ".git" / "info").mkdir(parents=True, exist_ok=True)
    (directory / ".git" / "info" / "attributes").write_text(_AS_STORED)
    finished = _git(directory, "fetch", "--quiet", "--depth=1", "--", address, commit)
    if finished.rc:  # not every server gives out a single commit
        finished = _git(directory, "fetch", "--quiet", "--tags", "--", address, "+refs/heads/*:refs/remotes/origin/*")
    if not finished.rc:
        finished = _git(directory, "checkout", "--quiet", "--detach", commit)
    if finished.rc:
        fix = "check the address; if that commit is gone, move the lock with --update"
        raise Problem(f"cannot fetch {commit[:12]} from {address}: {finished.tail(3)}", fix, rule="unavailable")
    disk.remove_tree(directory / ".git")


def commit_of(source: str) -> str:
    """Ask which commit an address with an optional `#ref` stands for now."""
    return sources.git_spec(source).rpartition("#")[2]


def checkout(address: str, commit: str) -> Path:
    key = hashlib.sha256(f"{address} {commit}".encode(errors="replace")).hexdigest()[:20]
    return store.provide(f"checkouts/{key}", lambda directory: _check_out(address, commit, directory)).resolve()


@cache
def read_directory(address: str, commit: str, path: str) -> Upload:
    root = checkout(address, commit)
    source = root / path
    if not source.exists():
        folders = (each.parent.relative_to(root).as_posix() for each in root.rglob("SKILL.md"))
        raise Problem(f"{address} has no '{path}' at {commit[:12]}", did_you_mean(path, folders, "check `path`"))
    _refuse_links_out(root, source, set())
    return read_upload(source, ())._replace(name=PurePosixPath(path or address).name)


def _refuse_links_out(root: Path, path: Path, seen: set[Path]) -> None:
    """A link out of the repository would send the controller's own files to the hosts."""
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(root):
        raise Problem(f"{path.relative_to(root)} is a link that leads out of the repository", "replace it with a file")
    if real.is_dir() and real not in seen:
        seen.add(real)
        for each in real.iterdir():
            _refuse_links_out(root, each, seen)
