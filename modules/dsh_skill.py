import re
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from dshplay.api import (
    BadArgument,
    Claim,
    Controller,
    Host,
    Lock,
    Module,
    Problem,
    Source,
    Upload,
    arg,
    skill_name,
    skills,
    sources,
    team_rows,
)

# Neither sent nor removed: they are the host's own, or made by running the skill's scripts.
_NOT_MIRRORED = (".git", ".env", "__pycache__", ".DS_Store")


def _fetch(src: str, controller: Controller) -> str | Upload:
    if sources.is_git(src):
        return src
    return controller.upload(src, leave_out=_NOT_MIRRORED)


class DshSkill(Module):
    """Put a skill in the home, where agents of every profile find it.

    The skill's directory is mirrored, so a file that is not in `src` is removed.

    ```yaml
    - dsh_skill: {name: review, src: files/skills/review}
    ```
    """

    identity = ("name", "state")

    name: str = arg("The skill's name, as its `SKILL.md` has it.")
    src: str | Upload | None = arg(
        "A directory or one Markdown file beside the playbook, or a git address with an optional `#ref`.",
        default=None,
        fetch=_fetch,
    )
    path: str = arg("The skill's directory within the git repository.", default="")
    state: Literal["present", "absent"] = arg("`absent` removes it.", default="present")

    @classmethod
    def claims(cls, task: dict[str, Any]) -> list[Claim]:
        return [] if task.get("state") == "absent" else [Claim("skill", task.get("name"))]

    def check(self) -> None:
        if not re.fullmatch(team_rows.PLAIN_NAME, self.name):
            fix = "use lower-case letters and digits, with single hyphens between them"
            raise BadArgument("name", f"'{self.name}' cannot be a skill's name", fix)
        if self.state == "absent":
            return
        if self.src is None:
            raise BadArgument("name", "the argument 'src' is required", "add it, or `state: absent`")
        if isinstance(self.src, str) and re.match(r"(?:git\+)?https?://[^/]*@", self.src):
            raise BadArgument("src", "a password in this address would be locked with it", "use a credential helper")
        if self.path.startswith("/") or ".." in PurePosixPath(self.path).parts:
            raise BadArgument("path", "`path` leads out of the repository", "write one such as skills/review")
        if isinstance(self.src, Upload):
            if self.path:
                raise BadArgument("path", "`path` is for a git address", "add it to the end of `src`")
            self._check_front_matter(self.src)

    def _check_front_matter(self, src: Upload) -> None:
        content = _files(src).get(skills.SKILL_FILE)
        if content is None:
            fix = f"name the directory that holds {skills.SKILL_FILE}, in capitals"
            raise BadArgument("src", f"'{src.name}' has no {skills.SKILL_FILE}", fix)
        source = Source(src.name if src.content is not None else f"{src.name}/{skills.SKILL_FILE}", content)
        for fault in skills.faults(source, self.name):
            line = fault.position.line if fault.position else 1
            raise BadArgument("src", f"{source.name}:{line}: {fault.message}", fault.fix)
        if (name := skill_name(source)) != self.name:
            raise BadArgument("name", f"{source.name} calls this skill '{name}'", "use one name in both places")

    def pinned(self, lock: Lock) -> dict[str, Any]:
        if self.state == "absent" or not isinstance(self.src, str):
            return {}
        return {"src": lock.skill(self.name, self.src, self.path), "path": ""}

    def run(self, host: Host) -> None:
        folder = host.layout.skills / self.name
        if self.state == "absent":
            host.remove(folder)
        elif isinstance(self.src, Upload):
            _mirror(host, folder, self.src)
        elif not host.is_rehearsal:
            fix = "give its arguments without facts or registered results"
            raise Problem("a skill from git is fetched before the play starts", fix)
        # The same skill as one file, which would compete with the directory.
        host.remove(folder.with_suffix(".md"))


def _files(src: Upload) -> dict[str, bytes]:
    files = dict(src.files) if src.content is None else {skills.SKILL_FILE: src.content}
    if skills.SKILL_FILE in files:
        # The harness finds no front matter behind a byte-order mark.
        files[skills.SKILL_FILE] = files[skills.SKILL_FILE].removeprefix(b"\xef\xbb\xbf")
    return files


def _mirror(host: Host, folder: Path, src: Upload) -> None:
    files = {folder / name: content for name, content in _files(src).items()}
    _clear(host, folder, set(files), {parent for path in files for parent in path.parents})
    executable = {folder / name for name in src.executable}
    for path, content in files.items():
        host.mkdir(path.parent)
        host.write(path, content)
        mode = host.stat(path).mode & (0o600 if host.secrets.appear_in(content) else 0o666)
        host.set_attributes(path, mode | (mode & 0o444) >> 2 if path in executable else mode)


def _clear(host: Host, path: Path, files: set[Path], folders: set[Path]) -> None:
    """Remove what is not wanted. A link goes too, since writing through it would change files elsewhere."""
    kind = host.stat(path, follow=False).kind
    if kind == "directory" and path in folders:
        for name in host.listdir(path):
            if name not in _NOT_MIRRORED:
                _clear(host, path / name, files, folders)
    elif not (kind == "file" and path in files):
        host.remove(path)
