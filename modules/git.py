import os
import re
import shutil
from pathlib import Path

from dshplay.api import BadArgument, Host, Module, Problem, Result, arg, programs


class Git(Module):
    """Check out a repository. The new state is made in a copy and then moved in, so a failed play undoes it.

    The result has the commits `before` and `after`.

    ```yaml
    - git: {repo: "https://git.example/notes.git", dest: ~/work/notes, version: main}
    ```
    """

    repo: str = arg("The address. It must hold no password; use a key or a credential helper.", aliases=("name",))
    dest: str = arg("The directory on the host.")
    version: str = arg("A branch, a tag or a commit id.", default="HEAD")
    update: bool = arg("Move an existing checkout to `version`.", default=True)
    force: bool = arg("Discard changes to tracked files.", default=False)
    depth: int | None = arg("Fetch only this many commits.", default=None)
    recursive: bool = arg("Check out the submodules too.", default=True)

    def check(self) -> None:
        for name in (name for name in ("repo", "version") if getattr(self, name)[:1] in "-"):
            raise BadArgument(name, f"`{name}` is empty or starts with -", "check the variable that it comes from")

    def _git(self, host: Host, directory: Path, *arguments: str) -> str:
        argv = ["git", *arguments]
        host.refuse_secrets(argv, "a key or a credential helper")
        env = {
            name: value
            for name, value in os.environ.items()
            if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
        }
        env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **host.environment}
        finished = programs.run(argv, env=env, inherit=False, cwd=directory)
        if finished.rc:
            raise Problem(f"git {arguments[0]} failed: {finished.tail(3)}", "check `repo` and `version`")
        return finished.stdout.strip()

    def _wanted(self, host: Host) -> tuple[str, str | None]:
        """The commit, and its branch if `version` stands for one."""
        if re.fullmatch(r"[0-9a-f]{40}", self.version):
            return self.version, None
        listing = self._git(host, host.path("."), "ls-remote", "--symref", self._address(host)).splitlines()
        refs = {name: commit for commit, name in (line.split("\t") for line in listing if not line.startswith("ref:"))}
        default = next((line.split()[1] for line in listing if re.fullmatch(r"ref: \S+\tHEAD", line)), "HEAD")
        tag = f"refs/tags/{self.version}"
        for name in [default] if self.version == "HEAD" else [f"refs/heads/{self.version}", tag + "^{}", tag]:
            if name in refs:
                return refs[name], name.removeprefix("refs/heads/") if name.startswith("refs/heads/") else None
        if re.fullmatch(r"[0-9a-f]{4,}", self.version) and not self.depth:
            return self.version, None
        fix = "check it; with `depth`, a commit id must be whole"
        raise BadArgument("version", f"the repository has no branch or tag '{self.version}'", fix)

    def _address(self, host: Host) -> str:
        return str(host.path(self.repo)) if os.path.exists(host.path(self.repo)) else self.repo

    def run(self, host: Host) -> Result:
        dest = host.path(self.dest)
        current = host.location(dest) if host.exists(dest / ".git") else None
        if not current and host.listdir(dest):
            raise BadArgument("dest", f"{dest} is not empty, and is no checkout", "name another directory")
        before = self._git(host, current, "rev-parse", "HEAD") if current else None
        if current and not self.update:
            return {"before": before, "after": before}
        is_edited = bool(current and self._git(host, current, "status", "--porcelain", "--untracked-files=no"))
        if is_edited and not self.force:
            raise BadArgument("dest", f"{dest} has changes that are not committed", "commit them, or add `force: true`")
        commit, branch = self._wanted(host)
        commit = before if before and before.startswith(commit) else commit
        origin = current and self._git(host, current, "config", "--default=", "--get", "remote.origin.url")
        if commit != before or is_edited or origin not in (self.repo, self._address(host)):
            host.note(f"{dest}: {(before or 'nothing')[:12]} -> {commit[:12]}")
            if not host.is_check:
                commit = self._check_out(host, dest, current, commit, branch)
        return {"before": before, "after": commit}

    def _check_out(self, host: Host, dest: Path, current: Path | None, commit: str, branch: str | None) -> str:
        """Returns the whole id of the commit."""
        nearest = next(each for each in host.resolve(dest).parents if each.is_dir())
        copy = host.scratch_beside(nearest / dest.name) / "checkout"
        depth = [f"--depth={self.depth}"] if self.depth else []
        address = self._address(host)
        if current:
            shutil.copytree(current, copy, symlinks=True)
            self._git(host, copy, "remote", "set-url", "origin", address)
            self._git(host, copy, "fetch", "--quiet", "--tags", *depth, "origin")
        else:
            self._git(host, copy.parent, "clone", "--quiet", *depth, address, str(copy))
        if depth:
            self._git(host, copy, "fetch", "--quiet", *depth, "origin", commit)
        self._git(host, copy, "checkout", "--quiet", "--force", *(["-B", branch] if branch else ["--detach"]), commit)
        if self.recursive and (copy / ".gitmodules").exists():
            self._git(host, copy, "submodule", "--quiet", "sync", "--recursive")
            self._git(host, copy, "submodule", "--quiet", "update", "--init", "--recursive", "--force")
        host.mkdir(dest.parent)
        host.move_in(host.resolve(dest), copy)
        return self._git(host, copy, "rev-parse", "HEAD")
